"""Today's real pages are Chinese, on the same templates as the English ones. This gives them the English labels."""

import re

WORDS = {
    # The results page.
    "賽事日期": "Race Meeting",
    "沙田": "Sha Tin",
    "跑馬地": "Happy Valley",
    "場地狀況": "Going",
    "分段時間": "Sectional Time",
    "時間 :": "Time :",
    "賽道": "Course",
    "草地": "TURF",
    "全天候跑道": "ALL WEATHER TRACK",
    "好地至快地": "GOOD TO FIRM",
    "好地至黏地": "GOOD TO YIELDING",
    "好地": "GOOD",
    "黏地": "YIELDING",
    "軟地": "SOFT",
    "第二班": "Class 2",
    "第三班": "Class 3",
    "第四班": "Class 4",
    "第五班": "Class 5",
    "新馬賽": "Griffin Race",
    "一級賽": "Group One",
    "三級賽": "Group Three",
    "米": "M",
    "名次": "Pla.",
    "馬號": "Horse No.",
    "馬名": "Horse",
    "騎師": "Jockey",
    "練馬師": "Trainer",
    "實際負磅": "Act. Wt.",
    "排位體重": "Declar. Horse Wt.",
    "檔位": "Dr.",
    "頭馬距離": "LBW",
    "沿途走位": "Running Position",
    "完成時間": "Finish Time",
    "獨贏賠率": "Win Odds",
    "鼻位": "NOSE",
    "短馬頭位": "SH",
    "頭位": "HD",
    "頸位": "N",
    "彩池": "Pool",
    "勝出組合": "Winning Combination",
    "派彩": "Dividend",
    "獨贏": "WIN",
    "位置Q": "QUINELLA PLACE",
    "位置": "PLACE",
    "連贏": "QUINELLA",
    "二重彩": "FORECAST",
    "三重彩": "TIERCE",
    "單T": "TRIO",
    "四連環": "FIRST 4",
    "四重彩": "QUARTET",
    "詳情": "Details",
    # The horse's page.
    "出生地": "Country of Origin",
    "馬齡": "Age",
    "毛色": "Colour",
    "性別": "Sex",
    "進口類別": "Import Type",
    "同父系馬": "Same Sire",
    "父系": "Sire",
    "母系": "Dam",
    "外祖父": "Dam's Sire",
    "場次": "Race Index",
    "評分": "Rtg.",
    "配備": "Gear",
    "閹": "Gelding",
    # The calendar.
    "二0二六年一月": "1/2026",
}
_WORD = re.compile("|".join(sorted(WORDS, key=len, reverse=True)))


def in_english(path):
    html = re.sub(r"(?<=[一-鿿])<br ?/?>(?=[一-鿿])", "", path.read_text(encoding="utf-8"))
    html = re.sub(r"第 (\d+) 場", r"RACE \1", html)
    return _WORD.sub(lambda found: WORDS[found[0]], html).encode()
