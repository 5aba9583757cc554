"""What the race card and the horse's record say."""

import polars as pl

from horse_pipeline.features.past import Features, Past
from horse_pipeline.features.scales import CLASS_LEVEL, FIELD_SIZE, GOING_SOFTNESS, MONTH_OF_SEASON, SEASONS_HERE
from horse_pipeline.features.weather import READINGS
from horse_pipeline.racing import centred
from horse_pipeline.seasons import SEASON
from horse_pipeline.warehouse.schema import RACE_KEY

GOING = pl.col("going").fill_null("GOOD")
COURSE = pl.coalesce("course", "surface")


def race(past: Past) -> Features:
    return {
        "track": pl.concat_str("venue", "surface", "distance_m", separator=" "),
        "distance_m": pl.col("distance_m"),
        "class_level": CLASS_LEVEL,
        "is_happy_valley": pl.col("venue") == "HV",
        "is_all_weather": pl.col("surface") == "AWT",
        "is_straight": (pl.col("venue") == "ST") & (pl.col("distance_m") == 1000),
        "is_handicap": pl.col("race_class").str.contains("Class|Group 3|Restricted").fill_null(True),
        "softness": GOING_SOFTNESS,
        "field_size": FIELD_SIZE,
        "month": MONTH_OF_SEASON,
    }


def handicap(past: Past) -> Features:
    weight, rating = pl.col("carried_weight_lb"), pl.col("official_rating")
    rating_change = rating - past.last("official_rating")
    winning = past.average(["horse_id"], [pl.when(pl.col("won") == 1).then("level").alias("level")], runs=2)
    return {
        "carried_weight_lb": weight,
        "weight_against_field": centred(weight),
        "horse_no": pl.col("horse_no"),
        "rating": rating,
        # By race, because which of its runners a source left blank could tell how their careers went on.
        "has_ratings": rating.is_not_null().any().over(RACE_KEY),
        "rating_against_field": pl.coalesce(centred(rating), centred(weight)),
        "well_in": centred(rating - weight).clip(-15, 15),
        "rating_change": rating_change.clip(-8, 15),
        "rating_change_3": (rating - past.last("official_rating", 3)).clip(-20, 30),
        "rating_change_6": (rating - past.last("official_rating", 6)).clip(-30, 40),
        "above_winning_mark": (pl.coalesce(rating, CLASS_LEVEL + centred(weight)) - winning["level"]).clip(-25, 25),
        "weight_change": weight - past.last("carried_weight_lb"),
        "class_change": (CLASS_LEVEL - past.last(CLASS_LEVEL)).clip(-25, 25),
        "class_against_usual": CLASS_LEVEL - past.average(["horse_id"], [CLASS_LEVEL], runs=4)["race_class"],
    }


def profile(past: Past) -> Features:
    return {
        "origin": pl.col("origin"),
        "import_type": pl.col("import_type"),
        "age": pl.col("estimated_age"),
        "seasons_here": SEASONS_HERE.clip(0, 8),
    }


def career(past: Past) -> Features:
    horse = ["horse_id"]
    starts = past.total(horse)
    return {
        "starts": starts,
        "log_starts": starts.log1p(),
        "is_debut": starts == 0,
        "is_second_start": starts == 1,
        "wins": past.total(horse, "won"),
        "seconds": past.total(horse, pl.col("place") == 2),
        "thirds": past.total(horse, pl.col("place") == 3),
        "recent_wins": past.total(horse, "won", days=150),
        "season_starts": past.total(["horse_id", SEASON]),
        **past.average(horse, ["won", "placed"], shrink=2),
    }


def fitness(past: Past) -> Features:
    rest = (pl.col("date") - past.last("date")).dt.total_days()
    # Body weights come out after the card does; until then the horse is taken to be unchanged.
    body = pl.coalesce("body_weight_lb", past.last("body_weight_lb"))
    usual = past.average(["horse_id"], ["body_weight_lb"], runs=4)["body_weight_lb"]
    best = past.average(["horse_id"], [pl.when(pl.col("placed") == 1).then("body_weight_lb")], runs=6)
    change = (body - past.last("body_weight_lb")).clip(-60, 60)
    return {
        "log_rest": rest.log(),
        "is_quick_return": rest <= 10,
        "is_lay_off": rest > 60,
        "log_rest_before": (past.last("date") - past.last("date", 2)).dt.total_days().log(),
        "rest_days": rest.clip(0, 365),
        "workload": past.total(["horse_id"], days=40),
        "body_weight_lb": body,
        "body_weight_change": change,
        "body_weight_swing": change.abs(),
        "body_against_usual": (body - usual).clip(-60, 60),
        "body_against_best": (body - best["body_weight_lb"]).clip(-60, 60),
        "did_not_finish": past.last(pl.col("place").is_null()),
    }


def gear(past: Past) -> Features:
    worn = pl.col("gear")
    return {
        "is_known": worn.is_not_null().any().over(RACE_KEY),
        "first_time": worn.str.count_matches("1"),
        "again": worn.str.count_matches("2"),
        "removed": worn.str.count_matches(r"[A-Z]-"),
        "new_blinkers": worn.str.contains(r"(^|/)(B|V)[12]"),
        "blinkers": worn.str.contains(r"(^|/)(B|V|PC)[12]?(/|$)"),
        "tongue_tie": worn.str.contains(r"TT[12]?(/|$)"),
        "hood": worn.str.contains(r"(^|/)(H|E)[12]?(/|$)"),
        "pieces": worn.str.count_matches(r"[A-Z][12]?(/|$)"),
        "changed_last_time": past.last(worn.str.contains(r"[12]|[A-Z]-")),
    }


def weather(past: Past) -> Features:
    sector = ((pl.col("wind_direction_deg") / 22.5).round() % 16).cast(pl.Int32)
    return {
        **{name: pl.col(name) for name in READINGS if name != "wind_direction_deg"},
        "wind_direction": sector.cast(pl.String),
        "condition": pl.col("condition"),
        "moon_age_days": pl.col("moon_age_days"),
    }


def names(past: Past) -> Features:
    """The papers' categories. `form` and `blend` leave them out: most only invite memorising, and sex is undated."""
    plain = ["venue", "surface", "race_class", "distance_m", "race_no", "horse_no", "draw", "horse_id"]
    pedigree = ["colour", "sex", "sire", "dam", "dam_sire"]
    return {
        **{name: pl.col(name).cast(pl.String) for name in [*plain, *pedigree, "jockey", "trainer"]},
        "course": COURSE,
        "going": GOING,
        "venue_course_going": pl.concat_str("venue", COURSE, GOING, separator=" "),
        "day_or_night": pl.when("is_night").then(pl.lit("night")).otherwise(pl.lit("day")),
        "previous_place": past.last("place").cast(pl.String).fill_null("none"),
    }
