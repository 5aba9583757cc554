from datetime import date

import polars as pl

from horse_pipeline.features.imputation import impute
from horse_pipeline.warehouse.history import History

OLD, NEW = date(2019, 10, 1), date(2020, 10, 1)


def imputed(horses, starts):
    """The imputed rows of horse `x`. `starts` are (day, horse)."""
    history = History.of(
        races=[{"date": day, "race_no": 1, "race_class": "Class 4"} for day in {day for day, _ in starts}],
        runners=[{"date": day, "race_no": 1, "horse_id": horse, "status": "FINISHED"} for day, horse in starts],
        horses=horses,
    )
    return impute(history).filter(horse_id="x")


def donors(colours, ages, seen=OLD):
    return [
        {"horse_id": f"d{i}", "origin": "AUS", "colour": colour, "age": age, "age_seen_on": seen}
        for i, (colour, age) in enumerate(zip(colours, ages, strict=True))
    ]


def with_donors(horse, others, debut=OLD):
    starts = [*((debut, other["horse_id"]) for other in others), (NEW, "x")]
    return imputed([{"horse_id": "x", "origin": "AUS", **horse}, *others], starts).row(0, named=True)


def test_numbers_take_the_neighbours_mean_and_categories_their_majority():
    row = with_donors({}, donors(["Bay", "Grey", "Bay"], [3, 3, 6]))
    assert (row["colour"], row["age"]) == ("Bay", 4)


def test_a_known_value_is_kept():
    assert with_donors({"colour": "Grey"}, donors(["Bay"] * 3, [3] * 3))["colour"] == "Grey"


def test_horses_of_the_same_season_are_not_donors():
    early = {"horse_id": "first", "origin": "AUS", "colour": "Roan"}
    others = donors(["Bay"] * 3, [3] * 3, NEW)
    starts = [(OLD, "first"), *((date(2020, 9, 6), other["horse_id"]) for other in others), (NEW, "x")]
    assert imputed([early, *others, {"horse_id": "x"}], starts)["colour"].item() == "Roan"


def test_an_age_counts_only_from_the_day_it_was_seen():
    others = donors(["Bay"] * 3, [3] * 3)
    assert with_donors({"age": 8, "age_seen_on": date(2020, 10, 2)}, others)["age"] == 3
    assert with_donors({"age": 8, "age_seen_on": NEW}, others)["age"] == 8


def test_a_card_that_gives_the_age_leaves_the_models_input_as_it_is_in_history():
    others = donors(["Bay"] * 3, [3] * 3)
    assert with_donors({"age": 8, "age_seen_on": NEW}, others)["estimated_age"] == 3


def test_birthdays_fall_on_1_august_in_the_south_and_1_january_in_the_north():
    starts = [(day, "x") for day in (date(2020, 12, 20), date(2021, 1, 3), date(2021, 9, 5))]
    for origin, ages in {"NZ": [4, 4, 5], "IRE": [4, 5, 5]}.items():
        horse = {"horse_id": "x", "origin": origin, "age": 4, "age_seen_on": NEW}
        assert imputed([horse], starts)["age"].to_list() == ages


def test_later_seasons_have_no_gaps(simulated):
    last_season = impute(simulated).filter(pl.col("date") >= date(2017, 8, 1))
    assert simulated.horses["origin"].has_nulls()
    assert last_season.select("origin", "colour", "sex", "import_type").null_count().sum_horizontal().item() == 0
