"""Rows as pages with the structure of the Club's. Nothing here uses the crawler, so that the two check each other."""

import calendar
import json
from fractions import Fraction
from html import escape
from itertools import groupby

BASE = "/en-us/local/information"
VENUES = {"ST": "Sha Tin", "HV": "Happy Valley", "CH": "Conghua"}
MARGINS = {None: "ML", 0.05: "NOSE", 0.1: "SH", 0.2: "HD", 0.3: "N"}
CLASSES = {"Group 1": "Group One", "Group 2": "Group Two", "Group 3": "Group Three", "Griffin": "Griffin Race"}
WEATHER_CODES = {"Clear": 0, "Cloudy": 3, "Rain": 63}
WEATHER = {
    "temperature_2m": ("temperature_c", "°C"),
    "relative_humidity_2m": ("humidity_pct", "%"),
    "precipitation": ("rain_mm", "mm"),
    "pressure_msl": ("pressure_hpa", "hPa"),
    "wind_speed_10m": ("wind_speed_kmh", "km/h"),
    "wind_direction_10m": ("wind_direction_deg", "°"),
    "weather_code": ("condition", "wmo code"),
}


def page(content, kind=""):
    """The inline style names the results' classes on every page, as the Club's does."""
    return (
        '<html lang="en"><head><meta charset="utf-8" /><style>.localResults .race_tab, .performance {}</style></head>'
        f'<body><div class="menuNav"><a href="{BASE}/fixture">Fixtures</a></div>'
        f'<div class="{kind} commContent">{content}</div><footer>Simulated races.</footer></body></html>\n'
    )


CARD_NOT_AVAILABLE = page("<p>The Race Card is not available!</p>", "raceCard")
NO_INFORMATION = page('<div class="errorout"><div id="errorContainer">No information.</div></div>')


def shown(value, blank="---"):
    return blank if value is None else escape(str(value))


def row(*cells):
    return "<tr>" + "".join(f"<td>\n{cell}  </td>" for cell in cells) + "</tr>"


def table(kind, records):
    """Each record maps a header to a cell."""
    body = "".join(row(*record.values()) for record in records)
    return f'<table class="{kind}"><thead>{row(*records[0])}</thead><tbody>{body}</tbody></table>'


def horse_link(run, with_brand=True):
    brand = f"&nbsp;({run['horse_id'][-4:]})" if with_brand else ""
    return f'<a href="{BASE}/horse?horseid={run["horse_id"]}">{shown(run["name"])}</a>{brand}'


def race_link(route, race, venue, race_no):
    return f"{BASE}/{route}?racedate={race['date']:%Y/%m/%d}&Racecourse={venue}&RaceNo={race_no}"


def clock(seconds):
    return "---" if seconds is None else f"{int(seconds // 60)}:{seconds % 60:05.2f}"


def strip(route, race, last_race):
    """The race on show has no link. Weekends have a second row, for a dozen races overseas."""

    def tabs(venue, last):
        for race_no in range(1, last + 1):
            if (venue, race_no) == (race["venue"], race["race_no"]):
                yield f'<img src="/racecard_rt_{race_no}_o.gif" />'
            else:
                yield f'<a href="{race_link(route, race, venue, race_no)}"><img src="/racecard_rt_{race_no}.gif" /></a>'

    local = row(VENUES[race["venue"]], *tabs(race["venue"], max(last_race, race["race_no"])))
    overseas = row("S1", *tabs("S1", 12)) if race["date"].weekday() >= 5 else ""
    return f'<div class="top_races"><table class="f_fs12 js_racecard">{local}{overseas}</table></div>'


def calendar_page(month, meetings):
    def cell(day):
        if day.month != month.month or day not in meetings:
            return f'<td class="font_wb">{day.day}</td>'
        marks = (meetings[day]["venue"], "N" if meetings[day]["is_night"] else "D", "turf")
        pictures = "".join(f'<img alt="{mark}" />' for mark in marks)
        return f'<td class="calendar"><p><span class="f_fl">{day.day}</span><span>{pictures}</span></p></td>'

    weeks = calendar.Calendar(calendar.SUNDAY).monthdatescalendar(month.year, month.month)
    body = "".join(f"<tr>{''.join(map(cell, week))}</tr>" for week in weeks)
    head = f'<tr><td colspan="7">{month.month}/{month.year}</td></tr>'
    return page(f'<div class="fixture_tab"><table><thead>{head}</thead><tbody>{body}</tbody></table></div>', "fixture")


def result_page(race, runs, dividends, last_race):
    label = f"Race Meeting:&nbsp; {race['date']:%d/%m/%Y}&nbsp;&nbsp; {VENUES[race['venue']]}"
    parts = [strip("localresults", race, last_race)]
    parts.append(f'<div class="raceMeeting_select"><p><span class="f_fl f_fs13">{label}</span></p></div>')
    if race["cancellation"]:
        parts.append(f"<div>This race is declared {race['cancellation'].lower()}. Bets are returned.</div>")
    if race["cancellation"] != "ABANDONED":
        places = [run["place"] for run in runs]
        records = [_result_record(run, places, race) for run in sorted(runs, key=lambda run: run["place"] or 99)]
        parts += [_result_header(race), f'<div class="performance">{table("table_bd draggable", records)}</div>']
        parts.append(_stewards_report(runs))
    if dividends or race["cancellation"]:
        parts.append(_dividend_table(race, dividends))
    return page("".join(parts), "localResults")


def _stewards_report(runs):
    """A row for each runner, or else prose, as before October 2023."""
    records = [
        {"Pla.": shown(run["place"]), "Horse": horse_link(run), "Incident": shown(run["incident"])}
        for run in runs
        if run["incident"]
    ]
    report = table("table_bd", records) if records else '<p class="info_p">Nothing of note.</p>'
    return f'<div class="race_incident_report performance"><p>Racing Incident Report</p>{report}</div>'


def _class_name(race):
    return shown(CLASSES.get(race["race_class"], race["race_class"]), "")


def _result_header(race):
    band = f" - ({race['rating_band']})" if race["rating_band"] else ""
    track = f'TURF - "{race["course"]}" Course' if race["surface"] == "TURF" else "ALL WEATHER TRACK"
    title = row(f"RACE {race['race_no']} ({race['season_race_no'] or 0})", "", "")
    lines = (
        row("", "", "")
        + row(f"{_class_name(race)} - {race['distance_m']}M{band}", "Going :", shown(race["going"], ""))
        + row(shown(race["race_name"], ""), "Course :", track)
        + row(f"HK$ {race['prize_hkd'] or 0:,}", "Time :", "")
    )
    return f'<div class="race_tab"><table><thead>{title}</thead><tbody>{lines}</tbody></table></div>'


def _result_record(run, places, race):
    place, odds = run["place"], run["win_odds"]
    positions = "".join(f"<div>{position}</div>" for position in (run["running_positions"] or "---").split())
    record = {
        "Pla.": f"{place}{' DH' * (places.count(place) > 1)}" if place else run["status"],
        "Horse No.": shown(run["horse_no"], ""),
        "Horse": horse_link(run),
        "Jockey": f'<a href="{BASE}/jockeyprofile">{shown(run["jockey"])}</a>',
        "Trainer": shown(run["trainer"]),
        "Act. Wt.": shown(run["carried_weight_lb"]),
        "Declar. Horse Wt.": shown(run["body_weight_lb"]),
        "Dr.": shown(run["draw"]),
        "LBW": _margin(run["lengths_behind"]) if place and place > 1 else "---",
        "Running<br />Position": f"<div>{positions}</div>",
        "Finish Time": clock(run["finish_time_s"]),
        "Win Odds": shown(odds and f"{odds:g}"),
    }
    if race["cancellation"]:
        del record["Running<br />Position"], record["Win Odds"]
    return record


def _margin(lengths):
    if lengths in MARGINS:
        return MARGINS[lengths]
    whole, part = divmod(Fraction(round(lengths * 4), 4), 1)
    return "-".join(str(number) for number in (whole, part) if number) or "DH"


def _dividend_table(race, dividends):
    rows = [row(pool, "-", "REFUND") for pool in ("WIN", "PLACE", "QUINELLA") if race["cancellation"]]
    for pool, paid in groupby(dividends, key=lambda dividend: dividend["pool"]):
        for index, dividend in enumerate(paid):
            hkd = dividend["dividend_hkd"]
            amount = f"{hkd:,.2f}" if hkd < 1e6 else f"{hkd / 10:,.2f}/$1.0"
            rows.append(row(*[pool][index:], dividend["combination"].replace(" ", ","), amount))
    rows.append(row("JOCKEY CHALLENGE", "1 [A Alder]", "Details"))
    head = '<tr><td colspan="3">Dividend</td></tr>' + row("Pool", "Winning Combination", "Dividend (HK$)")
    return f'<div class="dividend_tab"><table><thead>{head}</thead><tbody>{"".join(rows)}</tbody></table></div>'


def sectional_page(fields):
    """`fields` are one race or a whole meeting's, each with its runners."""

    def line(run):
        sections = [
            f'<p><span class="f_fl">1</span><i>1-1/4</i></p><p>{seconds}\n<span><span>11.11</span></span></p>'
            for seconds in (run["sectional_times_s"] or "").split()
        ]
        sections += ['<img src="/blank.gif" />'] * (6 - len(sections))
        return row(shown(run["place"]), shown(run["horse_no"]), horse_link(run), *sections, clock(run["finish_time_s"]))

    head = row("Finishing Order", "Horse No.", "Horse", "Sections", "Time") + row(*(f"Sec. {n}" for n in range(1, 7)))
    label = f"Meeting Date:{fields[0][0]['date']:%d/%m/%Y}, {VENUES[fields[0][0]['venue']]} "
    blocks = (
        f'<div id="Race{race["race_no"]}"><div class="Race f_clear"><p>&nbsp;Race {race["race_no"]}</p>'
        f"<p>{_class_name(race)} - {race['distance_m']}M</p></div>"
        f'<table class="f_tac race_table"><thead>{head}</thead><tbody>{"".join(map(line, runs))}</tbody></table></div>'
        for race, runs in fields
    )
    return page(f'<div class="search"><p><span class="f_fl">{label}</span></p></div>{"".join(blocks)}')


def comments_page(race, runs):
    """Only its link to the result says which day it is of."""
    records = [
        {
            "Placing": shown(run["place"]),
            "Horse<br />No": shown(run["horse_no"]),
            "Horse Name": horse_link(run),
            "Jockey": shown(run["jockey"]),
            "Gear": shown(run["gear"]),
            "Comment": shown(run["comment"], "No Comments on Running information for this horse."),
        }
        for run in runs
    ]
    link = escape(race_link("localresults", race, race["venue"], race["race_no"]).lower())
    return page(
        f'<div class="f_fs16"><p>Race {race["race_no"]} ({race["season_race_no"]})</p></div>'
        f'<div class="corunning_tab performance"><p><a href="{link}">Results</a></p></div>{table("table_bd", records)}',
        "corunning",
    )


def trials_page(day, runs, listed):
    """Only Sha Tin's batches have anchors, and each batch ends with a horse that was withdrawn."""
    parts = []
    for venue, at_venue in groupby(runs, key=lambda run: run["venue"]):
        parts.append(f'<div class="btrcheader">{VENUES[venue]} Barrier Trial</div>')
        for number, batch in groupby(at_venue, key=lambda run: run["trial_no"]):
            batch = sorted(batch, key=lambda run: run["finish_time_s"])
            parts += [f'<a id="stb{number}"></a>' * (venue == "ST"), _batch_heading(batch[0])]
            withdrawn = dict.fromkeys(batch[0]) | {"horse_id": "HK_2001_B001", "comment": "Withdrawn."}
            records = [_trial_record(run) for run in [*batch, withdrawn]]
            lines = row(*records[0]) + "".join(row(*record.values()) for record in records)
            parts.append(f'<table class="bigborder">{lines}</table><br />')
    options = "".join(f'<option value="{each:%d/%m/%Y}">{each:%d/%m/%Y}</option>' for each in reversed(listed))
    return page(
        f'<div><div>Barrier Trial Date: {day:%d/%m/%Y}</div><div><select id="selectId">{options}</select></div></div>'
        f'<div id="divBtresult">{"".join(parts)}</div>',
        "btresult",
    )


def _batch_heading(winner):
    track = f"{VENUES[winner['venue']].upper()}&nbsp;{'TURF' if winner['surface'] == 'TURF' else 'ALL WEATHER TRACK'}"
    title = f"Batch&nbsp;{winner['trial_no']}&nbsp; - {track} - {winner['distance_m']}m"
    facts = row(f"Going: {winner['going']}&nbsp;", f"Time: {_trial_time(winner)}") + row("Sectional Time: 25.3   23.1")
    return f"<table><tr><td class='subheader' colspan='2'>{title}</td></tr>{row('', f'<table>{facts}</table>')}</table>"


def _trial_time(run):
    return clock(run["finish_time_s"]).replace(":", ".").replace("---", "")


def _trial_record(run):
    return {
        "Horse": horse_link(run),
        "Jockey": shown(run["jockey"], ""),
        "Trainer": shown(run["trainer"], ""),
        "Draw": f"{run['draw']:02d}" if run["draw"] else "",
        "Gear": shown(run["gear"], ""),
        "LBW": f"{_margin(run['lengths_behind'])}L" if run["lengths_behind"] else "",
        "Running<br />Position": shown(run["running_positions"], ""),
        "Time": _trial_time(run),
        "Result": shown(run["result"], ""),
        "Comment": shown(run["comment"], ""),
    }


def card_page(race, runs, last_race):
    track = f'Turf, "{race["course"]}" Course' if race["surface"] == "TURF" else "All Weather Track"
    band = f"Rating: {race['rating_band']}" if race["rating_band"] else "-"
    post_time = f", {race['post_time']:%H:%M}" if race["post_time"] else ""
    lines = (
        f'<span class="font_wb">Race {race["race_no"]} - {shown(race["race_name"], "")}</span>',
        f"{race['date']:%A, %B %d, %Y}, {VENUES[race['venue']]}{post_time}",
        f"{track}, {race['distance_m']}M, {shown(race['going'], '').title()}",
        f"Prize Money: ${race['prize_hkd'] or 0:,}, {band}, {_class_name(race)}",
    )
    starters = table("starter draggable", [_card_record(run) for run in sorted(runs, key=lambda run: run["horse_no"])])
    return page(
        f'{strip("racecard", race, last_race)}<div class="f_fs13">{"<br>".join(lines)}</div>'
        f'<table id="racecardlist">{row(starters)}</table>',
        "raceCard",
    )


def _card_record(run):
    claim = run["claim_lb"] or 0
    return {
        "Horse No.": run["horse_no"],
        "Horse": horse_link(run, with_brand=False),
        "Wt.": run["carried_weight_lb"] + claim,
        "Jockey": shown(run["jockey"]) + f" (-{claim})" * bool(claim),
        "Over Wt.": "",
        "Draw": shown(run["draw"], "-"),
        "Trainer": shown(run["trainer"]),
        "Int'l Rtg.": "-",
        "Rtg.": shown(run["official_rating"], "-"),
        "Horse Wt. (Declaration)": shown(run["body_weight_lb"], ""),
        "Age": shown(run["age"], "-"),
        "Sex": shown(run["sex"], "-")[0].lower(),
        "Gear": shown(run["gear"], "").replace("--", ""),
        "Sire": shown(run["sire"], ""),
        "Dam": shown(run["dam"], ""),
        "Import Cat.": shown(run["import_type"], ""),
    }


def horse_page(horse, runs):
    """A horse with no age has retired, and its brand has gained a letter."""
    brand, origin = horse["horse_id"][-4:], shown(horse["origin"], "")
    title = f"{shown(horse['name'])} " + (f"({brand})" if horse["age"] else f"(C{brand}) (Retired)")
    facts = {"Country of Origin / Age": f"{origin} / {horse['age']}"} if horse["age"] else {"Country of Origin": origin}
    facts["Colour / Sex"] = f"{shown(horse['colour'], '')} / {shown(horse['sex'], '')}"
    labels = {"Import Type": "import_type", "Sire": "sire", "Dam": "dam", "Dam's Sire": "dam_sire"}
    facts |= {label: shown(horse[column], "") for label, column in labels.items()}
    links = (
        f'<a href="{BASE}/horse?HorseID={horse["horse_id"]}">Form</a>'
        f'<a href="/new-horse?racedate=20150101&raceNo=1&brandNo={brand}">Pedigree</a>'
    )
    details = "".join(row(label, ":", fact) for label, fact in facts.items())
    profile = row(f'<span class="title_text">{title}</span>{links}', f"<table><tbody>{details}</table>")
    return page(f'<table class="horseProfile">{profile}</table>{_form(runs) if runs else ""}')


def _form(runs):
    rows = [row("Race<br />Index", "Pla.", "Rtg.", "Gear", "Video<br />Replay"), "<tr><td colspan=5>Season</td></tr>"]
    for run in reversed(runs):
        link = f'<a href="{race_link("localresults", run, run["venue"], run["race_no"])}">1</a>'
        cells = shown(run["place"]), shown(run["official_rating"], "--"), shown(run["gear"], "")
        rows.append(row(link, *cells, f"<table>{row('')}</table>"))
    return f"<table class=bigborder>{''.join(rows)}</table>"


def weather_reply(day, hours, variables):
    """Parallel arrays, with nulls for the hours that are not known."""
    known = {hour["hour"]: hour | {"condition": WEATHER_CODES.get(hour["condition"])} for hour in hours}
    hourly = {name: [known.get(hour, {}).get(WEATHER[name][0]) for hour in range(24)] for name in variables}
    return json.dumps(
        {
            "utc_offset_seconds": 8 * 3600,
            "hourly_units": {name: WEATHER[name][1] for name in variables},
            "hourly": {"time": [f"{day}T{hour:02d}:00" for hour in range(24)], **hourly},
        }
    )
