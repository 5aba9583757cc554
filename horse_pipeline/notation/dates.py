"""Dates and times of day. What one cell leaves open, its column or the racing calendar may settle."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date, datetime, time, timedelta

from horse_pipeline.notation.text import tidy, upper
from horse_pipeline.seasons import HONG_KONG

YEARS = range(1880, 2100)
NUMERIC_DATE = re.compile(r"([0-9]{1,2})([/.-])([0-9]{1,2})\2([0-9]{4}|[0-9]{2})")
DATE_FORMATS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y", "%Y年%m月%d日")
SPREADSHEET_DAY_ZERO = date(1899, 12, 30)
SUMMER_BREAK = ((7, 21), (8, 24))
"""The first and last days of the year on which no season has ever had a meeting."""
USUAL_WEEKDAYS = (2, 5, 6)
"""Wednesday, Saturday and Sunday. Meetings on other days are on public holidays, or were moved."""
CLOCK = r"[0-9]{1,2}:[0-9]{2}(?::[0-9.]+)?(?: ?[AP]M)?"


def date_reader(column: Iterable[str], is_race_day: bool = False) -> Callable[[str], date]:
    """Reads a column's dates. `03/07/2024` needs another, such as `14/07/2024`, or the racing calendar to settle it."""
    readings = [found for text in column if (found := _numeric_dates(text))]
    orders = {next(iter(found)) for found in readings if len(found) == 1}
    if is_race_day and readings and not orders:
        orders = _order_by_calendar(readings)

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


def _order_by_calendar(readings: list[dict[str, date]]) -> set[str]:
    """The only order that puts no date in the summer break, or else the only one that gives usual race days."""
    days = {order: [found[order] for found in readings] for order in readings[0]}
    in_season = {
        order for order in days if not any(SUMMER_BREAK[0] <= (d.month, d.day) <= SUMMER_BREAK[1] for d in days[order])
    }
    if len(in_season) == 1:
        return in_season
    # A holiday meeting can fall on any weekday, so weekdays only ever confirm Hong Kong's own order, day first.
    usual = {order for order in in_season if all(d.weekday() in USUAL_WEEKDAYS for d in days[order])}
    return usual if usual == {"%d %m"} else set()


def only_likely(text: str, is_likely: Callable[[date], bool]) -> str:
    """A date such as `1/10/2024` written out, if only one of its readings is likely. Any other text stays."""
    likely = set(filter(is_likely, _numeric_dates(text).values()))
    return str(*likely) if len(likely) == 1 else text


def day(text: str) -> date:
    """One race day, in any spelling that leaves no doubt."""
    return date_reader([text], is_race_day=True)(text)


def day_first(text: str) -> date:
    """A date as the Club prints it: `03/07/2024` is 3 July."""
    return _numeric_dates(text).get("%d %m") or _other_date(text)


def post_time(text: str) -> time:
    """`13:00`, `1:00 pm`, `下午1:00` and `13:00:00`."""
    word = re.sub("^(下午|晚上) ?(.*)", r"\2 PM", upper(without_day_zero(text))).removeprefix("上午").strip()
    found = re.fullmatch(r"(\d{1,2})[:.]([0-5]\d)(?::00(?:\.0+)?)? ?([AP]M)?", word)
    if not found or int(found[1]) > (12 if found[3] else 23):
        raise ValueError("expected a time of day such as 13:00")
    hour = int(found[1]) % 12 + 12 * (found[3] == "PM") if found[3] else int(found[1])
    return time(hour, int(found[2]))


def race_time(text: str) -> time:
    """As `post_time`, but no race starts before ten in the morning, so `1:00` is 13:00."""
    found = post_time(text)
    return found.replace(hour=found.hour + 12) if 0 < found.hour < 10 and "AM" not in upper(text) else found


def moment_reader(column: Iterable[str]) -> Callable[[str], datetime]:
    """Reads a column's dates with times, as Hong Kong time. A time with a zone is converted."""
    read_date = date_reader(column, is_race_day=True)

    def read(text: str) -> datetime:
        word = upper(text)
        if serial := re.fullmatch(r"[3-5][0-9]{4}[.,]([0-9]+)", word):
            return datetime.combine(read_date(word[:5]), time()) + timedelta(
                seconds=round(float(f".{serial[1]}") * 86400)
            )
        if not (clock := re.search(CLOCK, word)):
            raise ValueError("expected a date and time such as 2024-07-14 12:55")
        with suppress(ValueError, OverflowError):
            found = datetime.fromisoformat(word)
            return found.astimezone(HONG_KONG).replace(tzinfo=None) if found.tzinfo else found
        if not _without_time(f" {word}").strip() or word == clock[0]:
            raise ValueError("expected a date beside the time, as in 2024-07-14 12:55")
        seconds = re.search(r":[0-9]{2}(:([0-5][0-9])[.0-9]*)", clock[0])
        minute = post_time(clock[0].replace(seconds[0], seconds[0][:3]) if seconds else clock[0])
        return datetime.combine(read_date(word), minute.replace(second=int(seconds[2]) if seconds else 0))

    return read


def moment(text: str) -> datetime:
    return moment_reader([text])(text)


def without_day_zero(text: str) -> str:
    """A spreadsheet keeps a time as a moment of its day zero."""
    return re.sub(r"^(1899-12-3[01]|1904-01-01) ", "", text.strip())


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
    # JSON often has a date as milliseconds since 1970.
    if re.fullmatch(r"1?[0-9]{9}000", tidy(text)):
        return datetime.fromtimestamp(int(tidy(text)) / 1000, HONG_KONG).date()
    with suppress(ValueError, OverflowError):
        instant = datetime.fromisoformat(upper(text))
        return (instant.astimezone(HONG_KONG) if instant.tzinfo else instant).date()
    words = re.sub(
        r"\(?星期.\)?|^(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*|(?<=[0-9])(ST|ND|RD|TH)\b", "", _without_time(text)
    )
    words = tidy(re.sub("[-/.,]", " ", words)).replace("SEPT ", "SEP ")
    words = re.sub(" ?([年月日]) ?", r"\1", words)
    for layout in DATE_FORMATS:
        with suppress(ValueError):
            return datetime.strptime(words, layout).date()
    raise ValueError("expected a date such as 2024-07-14 or 14/07/2024")
