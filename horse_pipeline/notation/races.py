"""What describes a race: its number, venue, track, class, distance and going."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from horse_pipeline.notation import dates
from horse_pipeline.notation.numbers import amount
from horse_pipeline.notation.text import NoRow, UnknownWord, closed_list, if_any, squeezed, tidy, upper, words

VENUES = {"ST": "SHA ?TIN|沙田", "HV": "HAPPY ?VALLEY|跑馬地|快活谷|谷(?=草)", "CH": "CONG ?HUA|從化"}
SURFACES = {"TURF": "GRASS|草地|草", "AWT": "AW|ALL[ -]?WEATHER|DIRT|全天候|泥地"}
TRACK_FILLER = r"\b(RACE ?COURSE|COURSE|TRACK|RAIL)\b|賽道|跑道|馬場|[\W_]"
NUMERALS = dict(zip(("ONE", "TWO", "THREE", "FOUR", "FIVE", *"一二三四五六"), "12345123456", strict=True))
RACE_TITLE = re.compile(
    r"^\W*(?:RACE ?(?:NO\.? ?)?:? ?|R|第 ?)(\d{1,2})(?![\d/班]|[.,]\d)(?: ?場)?(?: ?\((\d{1,5})\))?"
)
"""`RACE 1 (46)` or `第 1 場 (46)` at the start of a line: the race's number in its day, and in its season."""

_going = closed_list(
    "a going",
    {
        "GOOD": "G|GD|好",
        "GOOD TO FIRM": "GF|GOOD/FIRM|GTF|好快",
        "FIRM": "FM",
        "GOOD TO YIELDING": "GY|GOOD/YIELDING|GTY|好黏",
        "YIELDING": "Y|黏",
        "YIELDING TO SOFT": "YS|YIELDING/SOFT|黏軟",
        "SOFT": "S|軟",
        "HEAVY": "H|大爛|爛",
        "FAST": "FT|快",
        "SLOW": "SL|慢",
        "WET FAST": "WF|濕快",
        "WET SLOW": "WS|濕慢",
        "SEALED": "SE|封",
        "RAIN AFFECTED": "RA|受天雨影響",
        "NORMAL WATERING": "NW|例常灑水",
    },
)


class Track(NamedTuple):
    venue: str | None
    surface: str | None
    course: str | None


def track(text: str) -> Track:
    """Whichever of the three a text names: `ST / Turf / "B+2"`, `ST_AWT`, `草地 - "A" 賽道`."""
    rest, found = words(text).replace("_", " "), []
    for spellings in (VENUES, SURFACES):
        patterns = {code: rf"(?<![A-Z])(?:{code}|{others})(?![A-Z])" for code, others in spellings.items()}
        code = next((code for code, pattern in patterns.items() if re.search(pattern, rest)), None)
        rest = re.sub(patterns[code], " ", rest) if code else rest
        found.append(code)
    rail = re.search(r"(?<![A-Z0-9])[A-D](?: ?\+ ?\d)?(?![A-Z0-9+])", rest)
    if re.sub(TRACK_FILLER, "", rest.replace(rail[0], " ", 1) if rail else rest) or not (rail or any(found)):
        raise ValueError('expected a track such as ST, TURF - "A" Course or ALL WEATHER TRACK')
    return Track(found[0], found[1], rail[0].replace(" ", "") if rail and found[1] != "AWT" else None)


def venue(text: str) -> str:
    """`Sha Tin` and `沙田` are ST."""
    if re.fullmatch(r"S\d", upper(text)):
        raise NoRow("of races overseas")
    if not ((found := if_any(track)(text)) and found.venue):
        raise ValueError("expected ST, HV, CH, Sha Tin, Happy Valley or Conghua")
    return found.venue


def surface(text: str) -> str:
    """TURF or AWT, from a word or from a whole line such as `TURF - "B+2" Course`."""
    if not ((found := if_any(track)(text)) and found.surface):
        raise ValueError("expected TURF or AWT (all-weather track)")
    return found.surface


def course(text: str) -> str | None:
    """The rail, from `c+3` or from a whole line such as `TURF - "C+3" Course`. The all-weather track has none."""
    if not (found := if_any(track)(text)):
        raise ValueError("expected a rail position such as A or C+3")
    return found.course


def going(text: str) -> str:
    """`Good to Firm`, `G/F` and `好地至快地` are GOOD TO FIRM."""
    return _going(re.sub("[地至]", "", text))


def race_number(text: str) -> int:
    """`1`, `R1`, `RACE 1 (46)` and `第 1 場` are 1."""
    return int(_race_numbers(text)[1])


def season_race_number(text: str) -> int | None:
    """The number in brackets: `RACE 1 (46)` is the season's 46th."""
    return int(_race_numbers(text)[2] or 0) or None


def _race_numbers(text: str) -> re.Match[str]:
    word = words(text)
    if not (
        found := re.fullmatch(r"#?(\d{1,9})(?:[.,]0+)? ?場?(?: ?\((\d{1,5})\))?", word) or RACE_TITLE.fullmatch(word)
    ):
        raise ValueError("expected a whole number, or a title such as Race 1")
    return found


def race_class(text: str) -> str:
    """`Hong Kong Group Three` and `三級賽` are Group 3; `Class 4 (Restricted)` and `第四班` are Class 4."""
    word = re.sub(r"\b(?:ONE|TWO|THREE|FOUR|FIVE)\b|[一二三四五六]", lambda found: NUMERALS[found[0]], words(text))
    if found := re.search(r"\b(?:GROUP|(?:HK)?G) ?([1-3])\b|([1-3]) ?級賽", word):
        return f"Group {found[1] or found[2]}"
    if found := re.search(r"(?:\bCLASS ?|^CL?)([1-6])\b|([1-6]) ?班|^([1-6])(?:[.,]0+| ?[RS])?$", word):
        return f"Class {found[1] or found[2] or found[3]}"
    for name, pattern in (
        ("4 Year Olds", r"\b4[ -]?(YEAR|YO\b)|4歲"),
        ("Griffin", r"GRIFFIN|^GRIF$|新馬"),
        ("Restricted", r"RESTRICTED|^R$|限制"),
    ):
        if re.search(pattern, word):
            return name
    raise UnknownWord("expected a class such as Class 4, Group 1 or Griffin")


def rating_band(text: str) -> str:
    """`(060 - 040)` is 60-40."""
    band = re.sub(r"[ ()分]", "", tidy(text))
    if not re.fullmatch(r"\d{1,3}(-\d{1,3}|\+)", band):
        raise ValueError("expected a band such as 60-40 or 95+")
    return re.sub(r"\b0+(?=\d)", "", band)


def distance(text: str) -> int:
    """The metres in a line such as `Class 5 - 1200M` or `1200米`."""
    if not (found := re.search(r"(?<![\d,$])(\d,?\d{3}|\d{3}) ?(?:M\b|米)", words(text))):
        raise ValueError("expected a distance such as 1200M")
    return int(found[1].replace(",", ""))


def conditions(text: str) -> dict[str, Any]:
    """Whichever of race_class, distance_m and rating_band a line such as `Class 5 - 1200M - (40-0)` states."""
    band = re.search(r"(?:\(|RATING ?: ?|評分 ?: ?)(\d{1,3} ?(?:- ?\d{1,3}|\+))", words(text))
    found = {
        "race_class": if_any(race_class)(text),
        "distance_m": if_any(distance)(text),
        "rating_band": band and rating_band(band[1]),
    }
    return {name: value for name, value in found.items() if value}


def heading(lines: Iterable[str]) -> dict[str, Any]:
    """The columns of `races` that the lines above a card, a result or the tote's table state."""
    found: dict[str, Any] = {}
    for line in map(_unlabelled, lines):
        if within := re.search(r"(?<=[\w,|-] )(?:RACE ?|R|第 ?)(\d{1,2})(?: ?場|(?![\w/.:]))", words(line)):
            is_of_meeting = _date_in(words(line)) and not RACE_TITLE.match(words(line))
            line = f"{within[0]}, {words(line).replace(within[0], ',', 1)}" if is_of_meeting else line
        if title := RACE_TITLE.match(words(line)):
            name = re.fullmatch(r" ?- ?([^,\t]*[^\W\d][^,\t]*)", upper(line)[title.end() :])
            has_name = name and not if_any(distance)(name[1]) and not _date_in(name[1])
            found = {"race_no": int(title[1]), "season_race_no": int(title[2] or 0) or None} | found
            if name and has_name:
                found["race_name"] = name[1]
                continue
            line = line[title.end() :]
        found = {name: value for name, value in _facts(words(line)).items() if value} | found
    return {name: value for name, value in found.items() if value}


def _unlabelled(line: str) -> str:
    """`Race, 1`, `Class: 4`, `Distance: 1200` and `Surface: Turf` in the words that the Club's titles have."""
    for label, plain in (
        ("RACE(?: NO\\.?| NUMBER)?|場次", "RACE {}"),
        ("CLASS|班次", "CLASS {}"),
        ("DISTANCE|途程|路程", "{}M"),
        ("SURFACE|TRACK|RACECOURSE|馬場", "{}"),
    ):
        if found := re.fullmatch(rf"(?:{label}) ?[:,] ?({'.+' if plain == '{}' else '[0-9]+'})", words(line)):
            return plain.format(found[1])
    return tidy(line)


def _date_in(line: str) -> re.Match[str] | None:
    month = "(?:JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)[A-Z]*"
    return re.search(
        rf"\b\d\d?/\d\d?/\d{{4}}|\d{{4}}[-/]\d\d?[-/]\d\d?|\d{{4}} ?年 ?\d\d? ?月 ?\d\d? ?日|\b{month} \d\d?,? \d{{4}}"
        rf"|\b\d\d? {month},? \d{{4}}",
        line,
    )


def _facts(line: str) -> dict[str, Any]:
    found = conditions(line) if not line.isdigit() and len(line) > 2 else {}
    if when := _date_in(line):
        found["date"] = if_any(dates.day_first)(when[0])
        line = line.replace(when[0], ",")
    if prize := re.search(r"\$ ?[\d,]*\d", line):
        found["prize_hkd"] = int(if_any(amount)(prize[0]) or 0)
    # A label such as `Going :` starts a part, as a comma does.
    for part in re.split(r"[,;|]|(?:GOING|COURSE|VENUE|場地狀況|賽道) ?:|\d{3,4} ?(?:M\b|米)", line):
        if len(squeezed(part)) < 2:
            continue
        stated = {"post_time": ":" in part and if_any(dates.race_time)(part), "going": if_any(going)(part)}
        stated |= place._asdict() if (place := if_any(track)(part)) else {}
        found = {name: value for name, value in stated.items() if value} | found
    return found
