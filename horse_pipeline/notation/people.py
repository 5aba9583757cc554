"""Jockeys' and trainers' names. The Club writes initials and a surname: `C Y Ho`."""

import re
import unicodedata

from horse_pipeline.notation.horses import identifier
from horse_pipeline.notation.text import both_languages, is_blank, squeezed, tidy

PARTICLES = ("DE", "DA", "DU", "DI", "VAN", "VON", "LE", "LA", "BIN")


def person(text: str) -> str:
    """The name without full stops after its initials: `C.Y. Ho` is `C Y Ho`."""
    return tidy(re.sub(r"\b([A-Za-z])\.", r"\1 ", identifier((both_languages(text) or [text])[0])))


def rider(text: str) -> tuple[str, int | None]:
    """The name and the apprentice's claim: `C L Chau (-2)` is (C L Chau, 2)."""
    if (found := re.fullmatch(r"(.+?) ?(?:\( ?[-Aa]?| -) ?(\d{1,2}) ?\)?", tidy(text))) and not is_blank(found[1]):
        return person(found[1]), int(found[2])
    return person(text), None


def spelling_key(name: str) -> str:
    """The same for names that differ only in case, accents, spaces and punctuation: `CH Yip`, `C. H. YIP`."""
    surname, comma, given = name.partition(",")
    return squeezed(unicodedata.normalize("NFKD", f"{given} {surname}" if comma else name))


def initials_and_surname(name: str) -> tuple[str, str]:
    """`Zac Purton` and `Z Purton` are both (Z, PURTON), and `CH Yip` is (CH, YIP)."""
    surname, comma, given = person(name).partition(",")
    parts = f"{given} {surname}".split() if comma else surname.split()
    at = next((at for at, part in enumerate(parts) if at and part.upper() in PARTICLES), len(parts) - 1)
    is_shouted = name.isupper()
    initials = (part if part.isupper() and len(part) <= 3 - is_shouted else part[0] for part in parts[:at])
    return squeezed("".join(initials)), spelling_key("".join(parts[at:]))


def has_given_name(name: str) -> bool:
    """Whether it is written out, as in `Zac Purton`, and not in the Club's way."""
    parts = person(name).replace(",", " ").split()
    return len(parts) > 1 and all(len(part) > 1 for part in parts) and name.isascii()
