"""The one place where racing's many spellings become the warehouse's one.

Each function takes one cell's text, in any letter case and spacing, and raises ValueError saying what it expected.
"""

import re
import unicodedata
from datetime import time

from horse_pipeline.warehouse.schema import FINISHED, LOSING_STATUSES, POOLS, VOID, WITHDRAWN_STATUSES

BLANKS = ("", "-", "--", "---", "NA", "N/A", "#N/A", "NAN", "NULL", "NONE", "\\N")
NO_GEAR = "--"

VENUES = {"SHATIN": "ST", "沙田": "ST", "HAPPYVALLEY": "HV", "跑馬地": "HV", "CONGHUA": "CH", "從化": "CH"}
SURFACES = {"TURF": "TURF", "GRASS": "TURF", "AWT": "AWT", "AW": "AWT", "ALLWEATHER": "AWT", "DIRT": "AWT"}
GOINGS = {
    "G": "GOOD",
    "GF": "GOOD TO FIRM",
    "FM": "FIRM",
    "GY": "GOOD TO YIELDING",
    "Y": "YIELDING",
    "YS": "YIELDING TO SOFT",
    "S": "SOFT",
    "H": "HEAVY",
    "FT": "FAST",
    "SL": "SLOW",
    "WF": "WET FAST",
    "WS": "WET SLOW",
    "SE": "SEALED",
    "RA": "RAIN AFFECTED",
    "NW": "NORMAL WATERING",
}
POOL_ALIASES = {"PLA": "PLACE", "QIN": "QUINELLA", "QPL": "QUINELLA PLACE", "FCT": "FORECAST", "TRI": "TRIO"}
POOL_ALIASES |= {"TCE": "TIERCE", "FF": "FIRST 4", "FIRSTFOUR": "FIRST 4", "QTT": "QUARTET"}
UNORDERED_POOLS = ("QUINELLA", "QUINELLA PLACE", "TRIO", "FIRST 4")
STATUSES = (FINISHED, *LOSING_STATUSES, *WITHDRAWN_STATUSES, VOID)
STATUS_ALIASES = {"SCR": "W", "SCRATCHED": "W", "WITHDRAWN": "W", "WD": "W", "DQ": "DISQ", "DISQUALIFIED": "DISQ"}
SHORT_MARGINS = {"NOSE": 0.05, "NSE": 0.05, "SH": 0.1, "HD": 0.2, "N": 0.3, "NK": 0.3, "DH": 0.0}
TYPOGRAPHY = str.maketrans(
    {"¼": " 1/4", "½": " 1/2", "¾": " 3/4"}
    | dict.fromkeys("\N{LEFT SINGLE QUOTATION MARK}\N{RIGHT SINGLE QUOTATION MARK}", "'")
    | dict.fromkeys("\N{LEFT DOUBLE QUOTATION MARK}\N{RIGHT DOUBLE QUOTATION MARK}", '"')
    | dict.fromkeys("\N{EN DASH}\N{EM DASH}\N{MINUS SIGN}", "-")
    | dict.fromkeys("\N{ZERO WIDTH SPACE}\N{ZERO WIDTH NO-BREAK SPACE}\N{LEFT-TO-RIGHT MARK}\N{SOFT HYPHEN}", "")
)


def tidy(text: str) -> str:
    """The text as a plain keyboard types it, with single spaces and none at its ends."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text.translate(TYPOGRAPHY))
    return " ".join(text.split())


def upper(text: str) -> str:
    return tidy(text).upper()


def is_blank(text: str) -> bool:
    return upper(text) in BLANKS


def squeezed(text: str) -> str:
    """Only the letters and digits, in capitals: what is left to tell two labels apart."""
    return re.sub(r"[\W_]", "", upper(text))


def venue(text: str) -> str:
    """`Sha Tin` is ST."""
    code = VENUES.get(squeezed(text).removesuffix("RACECOURSE"), squeezed(text))
    if code not in VENUES.values():
        raise ValueError("expected ST, HV, CH, Sha Tin, Happy Valley or Conghua")
    return code


def race_class(text: str) -> str:
    """`Hong Kong Group Three` is Group 3, and `Class 4 (Restricted)` Class 4. A class not known here is kept."""
    words = upper(text)
    for digit, word in enumerate(("ONE", "TWO", "THREE", "FOUR", "FIVE"), start=1):
        words = re.sub(rf"\b{word}\b", str(digit), words)
    if found := re.search(r"\b(?:GROUP|(?:HK)?G) ?([1-3])\b", words):
        return f"Group {found[1]}"
    if found := re.search(r"(?:\bCLASS ?|^C)([1-6])\b", words) or re.fullmatch(r"([1-6])(?:[.,]0+)?", words):
        return f"Class {found[1]}"
    if re.search(r"\b4[ -]?(YEAR|YO\b)", words):
        return "4 Year Olds"
    return next((name for name in ("Griffin", "Restricted") if name.upper() in words), words.title())


def rating_band(text: str) -> str:
    """`(060 - 040)` is 60-40."""
    band = re.sub(r"[ ()]", "", tidy(text))
    if not re.fullmatch(r"\d{1,3}(-\d{1,3}|\+)", band):
        raise ValueError("expected a band such as 60-40 or 95+")
    return re.sub(r"\b0+(?=\d)", "", band)


def surface(text: str) -> str:
    """TURF or AWT, from a word or from a whole line such as `TURF - "B+2" Course`."""
    for word, code in SURFACES.items():
        if squeezed(text) == word or (len(word) > 2 and squeezed(text).startswith(word)):
            return code
    raise ValueError("expected TURF or AWT (all-weather track)")


def course(text: str) -> str | None:
    """The rail, from `c+3` or from a whole line such as `TURF - "C+3" Course`. The all-weather track has none."""
    if found := re.search(r"\b([A-D](?: ?\+ ?\d)?)(?![\w+])", upper(text)):
        return found[1].replace(" ", "")
    if squeezed(text).removesuffix("TRACK") in SURFACES:
        return None
    raise ValueError("expected a rail position such as A or C+3")


def going(text: str) -> str:
    """`Good to Firm` and `G/F` are GOOD TO FIRM. A going not known here is kept."""
    return GOINGS.get(squeezed(text), upper(re.sub("[-_.]", " ", tidy(text))))


def placing(text: str) -> tuple[str, int | None]:
    """The status and place: `3 DH` is (FINISHED, 3) and `WV-A` is (WV-A, None)."""
    word = upper(text).removesuffix(".")
    if found := re.fullmatch(r"(?:= ?|DH ?)?(\d{1,2})(?:[.,]0*|ST|ND|RD|TH)? ?(?:DH|\(DH\)|=)?", word):
        return FINISHED, int(found[1])
    if (code := STATUS_ALIASES.get(word, word)) in STATUSES:
        return code, None
    raise ValueError(f"expected a place such as 3 or 3 DH, or one of {', '.join(STATUSES)}")


def margin(text: str) -> float | None:
    """Lengths behind the winner: `3-1/4` is 3.25 and `SH` 0.1.

    None for a dash, which only the place can interpret, and for margins too long to be measured (`ML`, `TO`).
    A horse placed behind one that it beat to the line (`+SH`, `-SH`) is 0 behind.
    """
    word = upper(text)
    if is_blank(word) or word in ("ML", "TO"):
        return None
    size = word.lstrip("+-")
    if size in SHORT_MARGINS:
        lengths = SHORT_MARGINS[size]
    elif found := re.fullmatch(r"(?:(\d{1,3})[- ]+)?([1-7])/([248])", size):
        lengths = int(found[1] or 0) + int(found[2]) / int(found[3])
    elif re.fullmatch(r"\d{1,3}([.,]\d+)?|[.,]\d+", size):
        lengths = float(size.replace(",", "."))
    else:
        raise ValueError("expected lengths such as 2.5, 3-1/4, NOSE, SH, HD or N")
    return lengths if size == word else 0.0


def seconds(text: str) -> float:
    """`1:09.85`, `1.09.85` and `69.85` are all 69.85."""
    word = tidy(text).replace(",", ".")
    if found := re.fullmatch(r"(?:0?0:)?(\d{1,2}):([0-5]\d(?:\.\d+)?)|(\d{1,2})[.:]([0-5]\d[.:]\d{1,3})", word):
        return round(60 * int(found[1] or found[3]) + float((found[2] or found[4]).replace(":", ".")), 3)
    if re.fullmatch(r"\d{1,3}(\.\d+)?", word):
        return round(float(word), 3)
    raise ValueError("expected a time such as 69.85, 1:09.85 or 1.09.85")


def sectional_times(text: str) -> str:
    """Seconds to two decimals, with a space between sections."""
    return " ".join(f"{seconds(part):.2f}" for part in re.split(r",? |[;/|]", tidy(text)) if part)


def running_positions(text: str) -> str:
    """`6-4-6-10` is `6 4 6 10`."""
    text = re.sub(r"\.0\b", "", tidy(text))
    if not re.fullmatch(r"\d{1,2}([ ,;/-]+\d{1,2})*", text):
        raise ValueError("expected positions such as 6 4 6 10")
    return " ".join(str(int(position)) for position in re.findall(r"\d+", text))


def post_time(text: str) -> time:
    """`13:00`, `1:00 pm` and `13:00:00`."""
    found = re.fullmatch(r"(\d{1,2})[:.]([0-5]\d)(?::00(?:\.0+)?)? ?([AP]M)?", upper(text))
    if not found or int(found[1]) > (12 if found[3] else 23):
        raise ValueError("expected a time of day such as 13:00")
    hour = int(found[1]) % 12 + 12 * (found[3] == "PM") if found[3] else int(found[1])
    return time(hour, int(found[2]))


def rider(text: str) -> tuple[str, int | None]:
    """The name and the apprentice's claim: `C L Chau (-2)` is (C L Chau, 2)."""
    if found := re.fullmatch(r"(.+?) ?\(-(\d{1,2})\)", tidy(text)):
        return found[1], int(found[2])
    return tidy(text), None


def gear(text: str) -> str:
    """`b / tt1` is B/TT1, and any run of dashes is no gear."""
    return NO_GEAR if set(tidy(text)) == {"-"} else re.sub(" ?/ ?", "/", upper(text))


def pool(text: str) -> str:
    """`Quinella Place` and `QPL` are QUINELLA PLACE. Multi-race pools keep their names."""
    return ({squeezed(name): name for name in POOLS} | POOL_ALIASES).get(squeezed(text), upper(text))


def combination(pool: str, text: str) -> str:
    """Horse numbers with spaces between them, ascending in the pools where order does not matter."""
    if pool not in POOLS:
        return upper(text)
    parts = re.split(r"[ ,;/>+-]+", re.sub(r"^(\d+)[.,]0+$", r"\1", upper(text)))
    # The Club prints F for any runner and M for any order.
    if not all(re.fullmatch(r"[0-9]{1,2}|[FM]", part) for part in parts):
        raise ValueError("expected horse numbers such as 3 7 11")
    parts = [part.lstrip("0") or "0" for part in parts]
    if pool in UNORDERED_POOLS:
        parts.sort(key=lambda part: (part.isalpha(), len(part), part))
    return " ".join(parts)
