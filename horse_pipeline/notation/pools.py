"""Pools, combinations and dividends."""

import re

from horse_pipeline.notation.numbers import amount
from horse_pipeline.notation.races import RACE_TITLE
from horse_pipeline.notation.text import UnknownWord, closed_list, if_any, squeezed, words

POOL_SIZES = {"WIN": 1, "PLACE": 1, "QUINELLA": 2, "QUINELLA PLACE": 2, "FORECAST": 2}
POOL_SIZES |= {"TRIO": 3, "TIERCE": 3, "FIRST 4": 4, "QUARTET": 4}
POOLS = tuple(POOL_SIZES)
UNORDERED_POOLS = ("QUINELLA", "QUINELLA PLACE", "TRIO", "FIRST 4")
UNPAID = (
    "REFUND",
    "REFUNDED",
    "NOTWIN",
    "NOWINNER",
    "DETAIL",
    "DETAILS",
    "退款",
    "詳情",
    "未能勝出",
    "未有勝出",
    "無人中",
)
UNIT_BET_HKD = 10

_single_race_pool = closed_list(
    "a pool",
    {
        "WIN": "W|獨贏",
        "PLACE": "P|PLA|位置",
        "QUINELLA": "Q|QIN|連贏",
        "QUINELLA PLACE": "QP|QPL|位置Q|位置連贏",
        "FORECAST": "FCT|二重彩",
        "TRIO": "TRI|單T",
        "TIERCE": "TCE|三重彩",
        "FIRST 4": "FF|FIRST FOUR|四連環",
        "QUARTET": "QTT|四重彩",
    },
)
OTHER_POOL_WORDS = {
    "孖寶": "DOUBLE",
    "孖T": "DOUBLE TRIO",
    "三寶": "TREBLE",
    "三T": "TRIPLE TRIO",
    "六環彩": "SIX UP",
    "六寶獎": "SIX WIN BONUS",
    "騎師王": "JOCKEY CHALLENGE",
    "練馬師王": "TRAINER CHALLENGE",
    "安慰獎": "CONSOLATION",
    "3揀1": "3 PICK 1",
    "組合獨贏": "COMPOSITE WIN",
    "勝出練馬師": "WINNING TRAINER",
    "勝出地區": "WINNING REGION",
    "特別項目": "SPECIAL ITEM",
}
"""The pools over several races and the novelty pools, which are stored but not bet on here."""
ORDINALS = dict(
    zip(
        (*"一二三四五六七八九十", "十一", "十二"),
        ("1ST", "2ND", "3RD", *(f"{number}TH" for number in range(4, 13))),
        strict=True,
    )
)


def pool(text: str) -> str:
    """`Quinella Place`, `QPL` and `位置Q` are QUINELLA PLACE; `第一口孖寶` is 1ST DOUBLE."""
    if single := if_any(_single_race_pool)(text):
        return single
    name = re.sub("第(.+?)口 ?", lambda found: ORDINALS.get(found[1], found[0]) + " ", words(text))
    name = re.sub("|".join(OTHER_POOL_WORDS), lambda found: OTHER_POOL_WORDS[found[0]], name)
    rest = re.sub("|".join(sorted(OTHER_POOL_WORDS.values(), key=len, reverse=True)), "", name)
    if rest == name or re.sub(r"\d+(ST|ND|RD|TH)?|\W", "", rest):
        raise UnknownWord("expected a pool such as WIN, QUINELLA or 1ST DOUBLE")
    return re.sub(r"(?<=1)\(", " (", name.replace("TRIO (", "TRIO("))


def in_title(text: str) -> str | None:
    """The single-race pool that a title or a header names: `Quinella`, `Race 2 - Place odds`, `位置Q賠率`."""
    return if_any(_single_race_pool)(re.sub("ODDS|賠率", "", RACE_TITLE.sub("", words(text[:100]))))


def combination(pool: str, text: str) -> str:
    """Horse numbers with spaces between them, ascending in the pools where order does not matter."""
    word = words(text).replace("、", ",")
    if pool not in POOLS:
        return re.sub(" ?, ?", " ", word.replace("任何組合", "ANY COMBINATION").replace("任何馬匹", "ANY RUNNER"))
    parts = re.split(r"[ ,;/>+-]+", re.sub(r"^(\d+)[.,]0+$", r"\1", word).strip("[]()"))
    # The Club prints F for any runner and M for any order.
    if not all(re.fullmatch(r"[0-9]{1,2}|[FM]", part) for part in parts):
        raise ValueError("expected horse numbers such as 3 7 11")
    parts = [part.lstrip("0") or "0" for part in parts]
    if pool in UNORDERED_POOLS:
        parts.sort(key=lambda part: (part.isalpha(), len(part), part))
    return " ".join(parts)


def dividend(text: str) -> float | None:
    """HK$ paid for HK$10, or None for a refund or a loser. A very large one is quoted for HK$1: `226,778.10/$1.0`."""
    if squeezed(text) in UNPAID:
        return None
    paid, _, unit = text.partition("/")
    if not (stake := amount(unit) if unit else UNIT_BET_HKD):
        raise ValueError("expected a stake above nothing")
    return round(amount(paid) * UNIT_BET_HKD / stake, 2)
