"""Tiny histories, built by hand."""

from datetime import date

from horse_pipeline.warehouse.history import History

DAY = date(2024, 7, 14)
RACE = {"date": DAY, "race_no": 1}
PAID = [("WIN", "1", 35.0), ("PLACE", "1", 14.0), ("PLACE", "2", 18.5), ("PLACE", "3", 27.0)]


def runner(number, **values):
    return RACE | {"horse_id": f"H{number}"} | values


def dividend(pool, combination, amount):
    return RACE | {"pool": pool, "combination": combination, "dividend_hkd": amount}


def card(numbers=(1, 2, 3, 4), **values):
    runners = [runner(n, horse_no=n, draw=n, jockey=f"Rider {n}", **values) for n in numbers]
    horses = [{"horse_id": f"H{n}", "name": f"HORSE {n}"} for n in numbers]
    race = RACE | {"venue": "ST", "distance_m": 1200, "surface": "TURF", "course": "A"}
    return History.of(races=[race], runners=runners, horses=horses)


def result(places=(1, 2, 3, 4), paid=PAID):
    """Horse n takes the nth of `places`, which is a number or a status."""
    declared = card(range(1, len(places) + 1))
    runners = [row | _outcome(place) for row, place in zip(declared.runners.to_dicts(), places, strict=True)]
    dividends = [dividend(*row) for row in paid]
    return History.of(races=declared.races, runners=runners, horses=declared.horses, dividends=dividends)


def _outcome(place):
    if isinstance(place, str):
        return {"status": place}
    return {"status": "FINISHED", "place": place, "finish_time_s": 69.0 + place, "win_odds": 3.5 * place}
