"""Numbers and dates as people write them. What one cell leaves open, the rest of its column may settle."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date, datetime, timedelta

from horse_pipeline.notation.names import tidy, upper
from horse_pipeline.seasons import HONG_KONG

YEARS = range(1880, 2100)
PLAIN_NUMBER = re.compile(r"[0-9]+(\.[0-9]{1,2})?")
NUMBER_BY_DECIMAL_MARK = {
    ".": re.compile(r"[-+]?([0-9]*|[1-9][0-9]{0,2}([, '][0-9]{3})+)(\.[0-9]*)?(E[-+]?[0-9]{1,2})?"),
    ",": re.compile(r"[-+]?([0-9]*|[1-9][0-9]{0,2}([. '][0-9]{3})+)(,[0-9]*)?(E[-+]?[0-9]{1,2})?"),
}
UNITS = re.compile(r"^(HK\$|\$|HKD|RACE|R|NO\.?|#) ?(?=[0-9])| ?(M|LBS?|HKD|%)$")
NUMERIC_DATE = re.compile(r"([0-9]{1,2})([/.-])([0-9]{1,2})\2([0-9]{4}|[0-9]{2})")
DATE_FORMATS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y", "%Y年%m月%d日")
SPREADSHEET_DAY_ZERO = date(1899, 12, 30)
TRUTHS = dict.fromkeys(("TRUE", "T", "YES", "Y", "1", "1.0"), True)
TRUTHS |= dict.fromkeys(("FALSE", "F", "NO", "N", "0", "0.0"), False)


def number_reader(column: Iterable[str], is_whole: bool, bounds: tuple[float, float] | None) -> Callable[[str], float]:
    """Reads a column's numbers. `1,020` is 1020 or 1.02 by the decimal mark of the others, or by what can be meant."""
    marks = {next(iter(found)) for text in column if len(found := _numbers(text)) == 1}
    low, high = bounds or (-1e15, 1e15)

    def read(text: str) -> float:
        found = _numbers(text)
        if not found:
            raise ValueError("expected a number")
        whole = {mark: value for mark, value in found.items() if value.is_integer() or not is_whole}
        if not whole:
            raise ValueError("expected a whole number")
        possible = {mark: value for mark, value in whole.items() if low <= value <= high}
        if not possible:
            raise ValueError(f"expected {low:,.0f} to {high:,.0f}")
        if len(set(possible.values())) > 1 and len(marks) != 1:
            raise ValueError("it could be {:g} or {:g}; write it with no thousands separator".format(*found.values()))
        value = next(value for mark, value in possible.items() if len(possible) == 1 or mark in (marks or ".,"))
        return int(value) if is_whole else value

    return read


def _numbers(text: str) -> dict[str, float]:
    """The text's value under each decimal mark that fits it."""
    if PLAIN_NUMBER.fullmatch(text):
        return dict.fromkeys("." if "." in text else ".,", float(text))
    word = UNITS.sub("", upper(text))
    found = {}
    for mark, pattern in NUMBER_BY_DECIMAL_MARK.items():
        if pattern.fullmatch(word):
            with suppress(ValueError):
                found[mark] = float(re.sub(f"[^-+0-9E{mark}]", "", word).replace(",", "."))
    return found


def date_reader(column: Iterable[str]) -> Callable[[str], date]:
    """Reads a column's dates. `03/07/2024` needs another, such as `14/07/2024`, to tell day from month."""
    orders = {next(iter(found)) for text in column if len(found := _numeric_dates(text)) == 1}

    def read(text: str) -> date:
        found = _numeric_dates(text)
        if len(orders) > 1 and found:
            raise ValueError("the column has both day-first and month-first dates; write them as 2024-07-14")
        if len(set(found.values())) > 1 and not orders:
            raise ValueError("it could be {} or {}; write it in one of these ways".format(*found.values()))
        day = next((day for order, day in found.items() if not orders or order in orders), None) or _other_date(text)
        if day.year not in YEARS:
            raise ValueError(f"expected a year from {YEARS[0]} to {YEARS[-1]}")
        return day

    return read


def _without_time(text: str) -> str:
    return re.sub(r",? [0-9]{1,2}:[0-9:.]+( ?[AP]M)?$", "", upper(text))


def _numeric_dates(text: str) -> dict[str, date]:
    found = {}
    if parts := NUMERIC_DATE.fullmatch(_without_time(text)):
        year = "%Y" if len(parts[4]) == 4 else "%y"
        for order in ("%d %m", "%m %d"):
            with suppress(ValueError):
                found[order] = datetime.strptime(f"{parts[1]} {parts[3]} {parts[4]}", f"{order} {year}").date()
    return found


def _other_date(text: str) -> date:
    # A spreadsheet's date that has lost its format. Only those from 1982 to 2064 are believed to be one.
    if serial := re.fullmatch(r"([3-5][0-9]{4})([.,]0+)?", tidy(text)):
        return SPREADSHEET_DAY_ZERO + timedelta(days=int(serial[1]))
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(upper(text))
        return (moment.astimezone(HONG_KONG) if moment.tzinfo else moment).date()
    words = re.sub(r"^(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*|(?<=[0-9])(ST|ND|RD|TH)\b", "", _without_time(text))
    words = tidy(re.sub("[-/.,]", " ", words)).replace("SEPT ", "SEP ")
    for layout in DATE_FORMATS:
        with suppress(ValueError):
            return datetime.strptime(words, layout).date()
    raise ValueError("expected a date such as 2024-07-14 or 14/07/2024")


def truth(text: str) -> bool:
    if upper(text) not in TRUTHS:
        raise ValueError("expected true or false")
    return TRUTHS[upper(text)]
