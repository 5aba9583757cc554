"""What describes one horse's run: its placing, margin, times, weight and gear."""

import re

from horse_pipeline.notation.dates import without_day_zero
from horse_pipeline.notation.numbers import truth, zero_as_blank
from horse_pipeline.notation.text import NoRow, is_blank, is_chinese, squeezed, tidy, upper, words

FINISHED = "FINISHED"
LOSING_STATUSES = ("PU", "UR", "FE", "DNF", "TNP", "DISQ")
WITHDRAWN_STATUSES = ("W", "WV", "WV-A", "WX", "WX-A", "WXNR", "WR")
VOID = "VOID"
STATUSES = (FINISHED, *LOSING_STATUSES, *WITHDRAWN_STATUSES, VOID)
NO_GEAR = "--"

STATUS_WORDS = {squeezed(status): status for status in STATUSES}
STATUS_WORDS |= dict.fromkeys(
    ("SCR", "SCRATCH", "SCRATCHED", "WITHDRAWN", "WD", "NONRUNNER", "退", "退出", "已退出"), "W"
)
STATUS_WORDS |= dict.fromkeys(("DQ", "DSQ", "DISQUALIFIED", "取消資格"), "DISQ")
STATUS_WORDS |= {"PULLEDUP": "PU", "UNSEATED": "UR", "FELL": "FE", "DIDNOTFINISH": "DNF", "無效": VOID}
DECLARED_WORDS = ("DECLARED", "RUNNER", "RUNNING", "STARTER", "ACTIVE", "RAN", "出賽", "正選")
RESERVE_WORDS = ("STANDBY", "STANDBYSTARTER", "RESERVE", "後備", "後備馬", "後備馬匹")
SHORT_MARGINS = {
    word: lengths
    for lengths, spellings in {
        0.0: "DH|DEADHEAT|平頭馬|平頭",
        0.05: "NOSE|NSE|NS|鼻位|鼻",
        0.1: "SH|SHD|SHORTHEAD|短馬頭位|短頭位|短馬頭|短頭",
        0.2: "HD|HEAD|頭位|馬頭位|頭",
        0.3: "N|NK|NECK|頸位|頸",
    }.items()
    for word in spellings.split("|")
}
LONG_MARGINS = ("ML", "TO", "DIST", "多個馬位", "大距離", "未能完成賽事")
TRIAL_RESULTS = {"PASSED": "Passed", "PASS": "Passed", "及格": "Passed", "合格": "Passed"}
TRIAL_RESULTS |= {"FAILED": "Failed", "FAIL": "Failed", "不及格": "Failed", "不合格": "Failed"}


def placing(text: str) -> tuple[str, int | None]:
    """The status and place: `3 DH` and `3 平頭馬` are (FINISHED, 3), and `WV-A` is (WV-A, None)."""
    word = re.sub("平頭馬?", "DH", words(text)).removesuffix(".")
    if found := re.fullmatch(r"(?:= ?|DH ?)?(\d{1,2})(?:[.,]0*|ST|ND|RD|TH)? ?(?:DH|\(DH\)|=)?", word):
        return FINISHED, int(found[1])
    if squeezed(word) in STATUS_WORDS:
        return STATUS_WORDS[squeezed(word)], None
    raise ValueError(f"expected a place such as 3 or 3 DH, or one of {', '.join(STATUSES)}")


def standing(text: str) -> tuple[str | None, int | None]:
    """As `placing`, for a column that may be a card's: a declared horse has no status yet."""
    if squeezed(text) in RESERVE_WORDS:
        raise NoRow("of stand-by starters")
    return (None, None) if squeezed(text) in DECLARED_WORDS else placing(text)


def withdrawal(text: str) -> str | None:
    """The code of a withdrawal that stands in place of a value, or in brackets after it: `FIRST LIGHT (Scratched)`."""
    status = STATUS_WORDS.get(squeezed(words(text).rpartition("(")[2]))
    return status if status in WITHDRAWN_STATUSES else None


def flagged_withdrawal(text: str) -> str | None:
    """Reads a column such as `Scratched`, which holds a yes or a withdrawal's code."""
    return withdrawal(text) or ("W" if words(text) in ("X", "是") or truth(text) else None)


def no_price(text: str) -> None:
    """Reads what stands in place of odds: 0, or a withdrawal's code."""
    if not withdrawal(text):
        zero_as_blank(text)


def margin(text: str) -> float | None:
    """Lengths behind the winner: `3-1/4` and `3-1/4L` are 3.25, and `SH` is 0.1.

    None for a dash, which only the place can interpret, and for margins too long to be measured (`ML`, `TO`).
    A horse placed behind one that it beat to the line (`+SH`, `-SH`) is 0 behind.
    """
    word = words(text)
    if is_blank(word) or word in LONG_MARGINS:
        return None
    word = _fraction_in_date(word) or re.sub(r"(?<=\d) ?(L|LENGTHS?|個?馬位)$", "", word)
    size = word.lstrip("+-")
    if squeezed(size) in SHORT_MARGINS:
        lengths = SHORT_MARGINS[squeezed(size)]
    elif found := re.fullmatch(r"(?:(\d{1,3})[- ]+)?([1-7])/([248])", size):
        lengths = int(found[1] or 0) + int(found[2]) / int(found[3])
    elif re.fullmatch(r"\d{1,3}([.,]\d+)?(E[-+]0\d)?|[.,]\d+", size):
        lengths = float(size.replace(",", "."))
    else:
        raise ValueError("expected lengths such as 2.5, 3-1/4, NOSE, SH, HD or N")
    return lengths if size == word else 0.0


def _fraction_in_date(word: str) -> str | None:
    """Excel takes `3/4` for a day of this year and saves `3-Apr` or `4-Mar`. It takes `2-1/4` for `2/1/2004`."""
    if found := re.fullmatch(r"(\d\d?)/([13])/200([24])", word):
        return "{}-{}/{}".format(*found.groups())
    word = re.sub("JAN|FEB|MAR|APR", lambda found: f"{('JAN', 'FEB', 'MAR', 'APR').index(found[0]) + 1}月", word)
    if "月" in word and (found := re.fullmatch(r"0?([1-4])(?:月?-|月)0?([1-4])[月日]?", word)):
        return (
            "/".join(sorted(found.groups())) if sorted(found.groups()) in (["1", "2"], ["1", "4"], ["3", "4"]) else None
        )
    return None


def seconds(text: str) -> float:
    """`1:09.85`, `1.09.85` and `69.85` are all 69.85."""
    word = tidy(without_day_zero(text)).replace(",", ".").removesuffix("s")
    if re.fullmatch(r"0\.00\d{5,}|\d\.\d+[Ee]-0?[34]", word):
        # A spreadsheet's time that has lost its format is a share of a day.
        return round(float(word) * 86400, 2)
    if found := re.fullmatch(r"(?:0?0:)?(\d{1,2}):([0-5]\d(?:\.\d+)?)|(\d{1,2})[.:]([0-5]\d[.:]\d{1,3})", word):
        return round(60 * int(found[1] or found[3]) + float((found[2] or found[4]).replace(":", ".")), 3)
    if re.fullmatch(r"\d{1,3}(\.\d+)?([Ee]\+0\d)?", word):
        return round(float(word), 3)
    raise ValueError("expected a time such as 69.85, 1:09.85 or 1.09.85")


def sectional_times(text: str) -> str:
    """Seconds to two decimals, with a space between sections."""
    return " ".join(f"{seconds(part):.2f}" for part in re.split(r",? |[;/|]", _unbracketed(text)) if part)


def _unbracketed(text: str) -> str:
    """Programs write a list as `['6', '4']`."""
    return re.sub(r"[][()'\"]", "", tidy(text))


def running_positions(text: str) -> str:
    """`6-4-6-10` is `6 4 6 10`."""
    text = re.sub(r"\.0\b", "", _unbracketed(text))
    # Some pages run the positions together: `552`, `1111`, `6 1010`.
    is_of_digits = re.fullmatch("[1-9]{3}|1111|([2-9]|1(?![1-4])){4,6}", text)
    text = " ".join(text) if is_of_digits else re.sub(r"\b(1[0-4])(1[0-4])\b", r"\1 \2", text)
    if not re.fullmatch(r"\d{1,2}([ ,;/-]+\d{1,2})*", text):
        raise ValueError("expected positions such as 6 4 6 10")
    return " ".join(str(int(position)) for position in re.findall(r"\d+", text))


def section_time(text: str) -> float:
    """One section's seconds. The Club may print its two halves after it: `22.74 11.35 11.39`."""
    return seconds(tidy(text).split(" ")[0])


def gear(text: str) -> str:
    """`b / tt1` is B/TT1, and any run of dashes is no gear."""
    return NO_GEAR if set(tidy(text)) == {"-"} else re.sub(" ?/ ?", "/", upper(text))


def carried_weight(printed: int, claim: int | None, overweight: int | None) -> int:
    """A card prints the weight before the rider's claim and overweight; a result prints the weight carried."""
    return printed - (claim or 0) + (overweight or 0)


def trial_result(text: str) -> str:
    """Passed, Failed, or the stewards' own words."""
    return TRIAL_RESULTS.get(squeezed(text), tidy(text))


def comment(text: str) -> str | None:
    """The text, or None where the Club says that it has none."""
    is_absent = re.match(r"NO COMMENTS ON RUNNING|(此馬|這匹馬)?(沒有|暫無|並無|無).{0,6}走勢評述", words(text[:40]))
    return None if is_absent else " ".join(text.split()) if is_chinese(text) else tidy(text)


def batch_number(text: str) -> int:
    """A barrier trial's number: `Batch 3` and `第 3 組` are 3."""
    if not (found := re.fullmatch(r"(?:BATCH|TRIAL|第) ?(\d{1,2}) ?組?", words(text))):
        raise ValueError("expected a batch such as Batch 3")
    return int(found[1])
