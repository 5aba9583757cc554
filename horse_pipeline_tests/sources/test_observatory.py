from datetime import date

import pytest

from horse_pipeline.errors import UserError
from horse_pipeline.sources.files.importing import import_path
from horse_pipeline.warehouse.store import read_table
from horse_pipeline_tests.sources.saving import FORMATS, save_again

HEADQUARTERS = "Daily Total Rainfall (mm) at the Hong Kong Observatory"
SHA_TIN = "Total Rainfall (mm) - Sha Tin"


def daily_file(path, title, *rows):
    lines = [title, "Year,Month,Day,Value,Completeness", *(f"2024,7,{row}" for row in rows), "", "*** no reading"]
    path.write_text("\n".join(lines), encoding="utf-8-sig")
    return path


def rain(home):
    return {(day.day, venue): mm for day, venue, mm in read_table(home, "weather")["date", "venue", "rain_mm"].rows()}


@pytest.mark.parametrize("order", [1, -1])
def test_the_nearest_station_with_a_whole_reading_wins_in_either_order(home, tmp_path, order):
    files = [
        daily_file(tmp_path / "a.csv", HEADQUARTERS, "1,10.5,C", "2,Trace,C", "3,30.0,C"),
        daily_file(tmp_path / "b.csv", SHA_TIN, "1,4.0,C", "2,***,", "3,1.0,#"),
    ]
    for file in files[::order]:
        import_path(home, file)
    assert rain(home) == {(1, "HV"): 10.5, (1, "ST"): 4, (2, "HV"): 0, (2, "ST"): 0, (3, "HV"): 30, (3, "ST"): 30}
    assert not import_path(home, files[0]).has_changes


@pytest.mark.parametrize("form", FORMATS)
def test_however_it_is_saved(home, tmp_path, form):
    file = daily_file(tmp_path / "a.csv", SHA_TIN, "1,4.5,C")
    import_path(home, save_again(file, form, ["decimal commas", "stray spaces", "empty rows"]))
    assert rain(home)[1, "ST"] == 4.5


@pytest.mark.parametrize(
    ("title", "row", "message"),
    [
        ("Maximum Temperature - Sha Tin", "1,30,C", "names no measure"),
        ("Total Rainfall - Tai O", "1,30,C", "names no station"),
        ("Mean Temperature - Sha Tin", "1,86,C", "row 3, column Value: cannot read '86': expected -10 to 50"),
        (SHA_TIN, ",3,C", "row 3, column Day: year, month and day make no date"),
    ],
)
def test_refusals(home, tmp_path, title, row, message):
    with pytest.raises(UserError, match=message):
        import_path(home, daily_file(tmp_path / "a.csv", title, row))


def test_the_published_files(home, shared):
    import_path(home, shared / "data/weather")
    weather = read_table(home, "weather")
    day = weather.filter(date=date(2023, 9, 8))
    for venue, station in (("HV", "HKO"), ("ST", "SHA")):
        lines = (shared / f"data/weather/daily_{station}_RF_ALL.csv").read_text(encoding="utf-8").splitlines()
        (line,) = (line for line in lines if line.startswith("2023,9,8,"))
        assert day.filter(venue=venue)["rain_mm"].item() == float(line.split(",")[3])
    assert day.drop("wind_direction_deg", "condition").drop_nulls().height == 2
    assert weather["span_h"].unique().to_list() == [24]
