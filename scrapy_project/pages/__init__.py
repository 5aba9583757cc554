"""One module for each kind of page. Adding a module that declares a `PageKind` registers it."""

import importlib
import pkgutil
import re

from scrapy_project.errors import AnotherPage
from scrapy_project.kinds import Content, PageId, PageKind, Site


def _declared() -> dict[str, PageKind]:
    modules = (importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__))
    kinds = (value for module in modules for value in vars(module).values() if isinstance(value, PageKind))
    return {kind.name: kind for kind in sorted(kinds, key=lambda kind: (kind.rank, kind.name))}


KINDS = _declared()


def page_named(name: str) -> PageId | None:
    kind, _, key = name.partition("/")
    return PageId(kind, key) if kind in KINDS and re.fullmatch(KINDS[kind].key, key) else None


def address_of(page: PageId, site: Site) -> str:
    return KINDS[page.kind].address(page, site)


def kind_shown(body: bytes) -> PageKind | None:
    return next((kind for kind in KINDS.values() if kind.marker and re.search(kind.marker, body)), None)


def parse_page(asked: PageId, body: bytes) -> Content:
    """The page's content, if it is the page that was asked for."""
    if asked.kind != "result" and b'"localResults commContent' in body:
        raise AnotherPage("the site shows a results page instead")
    content = KINDS[asked.kind].parse(body, asked)
    if content.page != asked:
        raise AnotherPage(f"the site shows {content.page} instead")
    return content
