"""Why a reply is not the page that was asked for."""


class PageError(Exception):
    pass


class Garbled(PageError):
    """Not a whole page of the site: a failed request, a notice from a proxy, or a reply that was cut off."""


class Unreachable(Garbled):
    """The site was busy or did not reply, however often it was asked."""


class Missing(PageError):
    """The site answered, but not with the page."""


class NoInformation(Missing):
    """The site says that it has no such page."""


class AnotherPage(Missing):
    """The site shows a page other than the one asked for."""


class LayoutError(PageError):
    """A page of the site with a field that cannot be read."""

    def __init__(self, field: str, cause: str) -> None:
        super().__init__(f"{field}: {cause}")
