"""Archives as they are published: many files in subfolders, in two languages, with faults of their own."""

import shutil
from datetime import date

import polars as pl
import pytest
from typer.testing import CliRunner

from horse_pipeline.cli.importing import commands
from horse_pipeline.errors import UserError
from horse_pipeline.home import Home
from horse_pipeline.notation.text import CHINESE
from horse_pipeline.sources.files.importing import import_path
from horse_pipeline.warehouse.merge import merge
from horse_pipeline.warehouse.schema import DATE, HORSE_ID, RACE_NO, Column, Table
from horse_pipeline.warehouse.store import add_history, has_history, read_history, read_table
from horse_pipeline.warehouse.tables import TABLES
from horse_pipeline_tests.files import read_layout

RESULTS = "日期,場次,馬場,班次,路程,場地狀況,賽道,名次,馬號,馬名,騎師,練馬師,實際負磅,頭馬距離,完成時間,獨贏賠率\n"
RACE = '2024-07-14,1,沙田,第四班,1200,好地,"草地 - ""A"" 賽道",'
ARCHIVE = {
    "2024/results_1.csv": RESULTS
    + f"{RACE}1,7,晨光 (H901),甲騎師,甲練馬師,126,-,1:08.50,3.5\n"
    + f"{RACE}2,5,再起 (J902),乙騎師,乙練馬師,124,頸位,1:08.55,12\n"
    + f"{RACE},,三星 (J903),---,乙練馬師,120,---,---,---\n",
    "2024/sections_2024-07-14.csv": "race_no,finish_pos,horse_no,sec1_time,sec2_time\n1,1,7,24.24,22.74 11.35  11.39\n",
    "2024/paid.csv": "date,race_no,pool,combination,dividend\n2024-07-14,1,獨贏,7,35.50\n"
    "2024-07-14,1,騎師王 1,1 [甲],詳情\n",
    "2024/notes.csv": "date,race_no,place,horse_no,jockey,gear,commentary\n2024-07-14,1,2,5,錯騎師,B,留後，追近。\n",
    "2024/links.csv": "date,venue,race_no,video\n2024-07-14,沙田,9,somewhere\n",
    "horses/form_H901.csv": "場次,名次,日期,評分,頭馬距離\n821,01,14/07/24,52,頸位\n"
    "700,05,26/05/24,54,3\n海外,2,01/03/24,,far\n",
    "README.md": "<p>An archive</p>",
    "log.csv": "date,message\n2024-07-14,one,two\n",
    "horses/profiles.csv": "horse_no,name,出生地,毛色___性別,父系\nH901,晨光 (H901) (已退役),澳洲,棗 / 閹,Some Sire\n",
}
ENGLISH = (
    "Date,Race,Track,Pla.,Horse No.,Horse,Jockey,Trainer\n2024-07-14,1,ST,1,7,FIRST LIGHT (H901),A Rider,A Handler\n"
    "2024-07-14,1,ST,2,5,SECOND WIND (J902),B Rider,B Handler\n"
)


@pytest.fixture
def folder(tmp_path):
    def holding(files):
        for name, text in files.items():
            (tmp_path / "archive" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "archive" / name).write_text(text, encoding="utf-8")
        return tmp_path / "archive"

    return holding


def test_the_tables_that_belong_together_are_joined(home, folder):
    notes = "\n".join(import_path(home, folder(ARCHIVE)).notes)
    history = read_history(home)
    shown = ("season_race_no", "venue", "race_class", "surface", "course", "going")
    assert history.races.select(shown).rows() == [(821, "ST", "Class 4", "TURF", "A", "GOOD")]
    shown = ("horse_id", "status", "jockey", "lengths_behind", "official_rating", "gear", "sectional_times_s")
    assert history.runners.select(shown).rows() == [
        ("HK_2022_H901", "FINISHED", "甲騎師", 0.0, 52, None, "24.24 22.74"),
        ("HK_2023_J902", "FINISHED", "乙騎師", 0.3, None, "B", None),
        ("HK_2023_J903", "W", None, None, None, None, None),
    ]
    assert history.horses.select("name", "name_zh", "origin", "sex").row(0) == (None, "晨光", "AUS", "Gelding")
    assert history.comments.select("horse_id", "comment", "comment_zh").rows() == [
        ("HK_2023_J902", None, "留後，追近。")
    ]
    assert history.dividends.select("pool", "dividend_hkd").rows() == [("WIN", 35.5)]
    for words in (
        "1 row of dividends that pay nothing",
        "of races overseas",
        "no race number",
        "links.csv, log.csv, README.md",
    ):
        assert words in notes


def test_both_languages_in_one_folder(folder):
    history = read_layout(folder(ARCHIVE | {"english.csv": ENGLISH}))
    assert history.runners["trainer"].to_list() == ["A Handler", "B Handler", "B Handler"]
    assert history.horses.select("name", "name_zh").row(0) == ("FIRST LIGHT", "晨光")


def test_a_card_beside_its_result_only_fills_it_in(folder):
    card = "date,race,no,brand,jockey,rtg\n2024-07-14,1,7,H901,Replaced,52\n2024-07-14,1,9,H909,Absent,40\n"
    runners = read_layout(folder({"results.csv": ENGLISH, "card.csv": card})).runners
    assert runners.select("jockey", "official_rating").rows() == [("A Rider", 52), ("B Rider", None)]


def test_runs_find_their_race_by_the_sources_own_id(folder):
    files = {
        "a.csv": "race_id,date,race,venue\nx7,2024-07-14,3,HV\n",
        "b.csv": "race_id,horse_id,horse,pos\nx7,17,ONE (H901),1\n",
    }
    assert read_layout(folder(files)).fields().select("race_no", "venue", "horse_id").rows() == [
        (3, "HV", "HK_2022_H901")
    ]


def test_a_prefixed_brand_or_a_sources_own_id_removes_no_runner(home, folder):
    import_path(home, folder({"a.csv": ENGLISH}))
    again = "date,race,horse_no,horse_id,place\n2024-07-14,1,7,CH901,1\n2024-07-14,1,5,horse-17,2\n"
    assert not import_path(home, folder({"a.csv": again})).has_changes


def test_what_cannot_be_placed_is_said(home, folder):
    import_path(home, folder({"a.csv": ENGLISH}))
    later = "date,race,venue,going,horse_id,horse,place\n"
    later += "2024-07-17,1,ST,Boggy,H901,OTHER,1\n2024-07-17,1,ST,Boggy,x9,NINE,2\n"
    notes = "\n".join(import_path(home, folder({"a.csv": later})).notes)
    for words in (
        "Not known as going, and left out: Boggy",
        "neither a brand",
        "HK_2022_H901 from FIRST LIGHT to OTHER",
    ):
        assert words in notes
    assert read_history(home).races["going"].is_null().all()


def test_an_old_runs_name_does_not_undo_a_renaming(home, folder):
    import_path(home, folder({"a.csv": ENGLISH}))
    import_path(home, folder({"a.csv": ENGLISH.replace("2024-07-14", "2023-07-09").replace("FIRST LIGHT", "OLD NAME")}))
    assert read_history(home).horses["name"][0] == "FIRST LIGHT"


def test_an_undated_brand_is_the_stored_horse_of_that_name_and_never_a_namesake_of_old(home, folder):
    import_path(home, folder({"a.csv": "horse_id,name\nHK_2006_H901,OLD TIMER\nHK_2006_H902,OLD HAND\n"}))
    summary = import_path(home, folder({"a.csv": "brand,name,sire\nH901,OLD TIMER,Some Sire\nH902,再起,Other Sire\n"}))
    assert read_table(home, "horses")["sire"].to_list() == ["Some Sire", None]
    assert "a.csv, row 3" in summary.notes[0]


FAULTS = {
    "2024/results_2.csv": RESULTS + RACE.replace(",1,", ",2,") + "1,7,四海 (H904),甲騎師,甲練馬師,126,-,10,3.5\n",
    "2024/results_3.csv": RESULTS + RACE.replace(",1,", ",3,") + "2,7,五湖 (H905),甲騎師,甲練馬師,126,1,1:09.00,3.5\n",
    "2024/cut.csv": 'date,race_no,venue\n2024-07-14,4,"S',
}


def test_every_problem_is_listed_at_once_and_the_rest_can_be_imported(home, folder):
    with pytest.raises(UserError) as refusal:
        import_path(home, folder(ARCHIVE | FAULTS))
    for words in (
        "results_2.csv, row 2, column 完成時間",
        "has a winner. Not so in 2024-07-14 race 3",
        "cut.csv",
        "--skip-bad",
    ):
        assert words in str(refusal.value)
    assert not has_history(home)
    assert "cut.csv" in str(import_path(home, folder({}), skip_bad=True))
    assert read_history(home).runners.select("race_no", "finish_time_s").rows() == [
        (1, 68.5),
        (1, 68.55),
        (1, None),
        (2, None),
    ]


def trials(day, first=70):
    return "".join(f"{day},ST_AWT,1,HORSE {n} (H90{n}),{n} {n},{first + n}.5\n" for n in range(1, 6))


def test_one_page_under_several_dates_is_not_believed(home, folder):
    header = "Date,Track,Batch,Horse,Running Position,Time\n"
    text = header + trials("2024-07-02") + trials("2024-07-05") + trials("2024-07-09", 60)
    summary = import_path(home, folder({"barrier.csv": text, "a.csv": ENGLISH}))
    assert "several dates: 10 rows of trials, on 2024-07-02, 2024-07-05." in str(summary)
    import_path(home, folder({"barrier.csv": header + trials("2024-07-12", 60)}))
    assert read_history(home).trials["date"].to_list() == [date(2024, 7, 9)] * 5


def test_a_horse_may_be_renamed_between_trials(folder):
    text = "trial_date,Track,Batch,Horse,Running Position,Time\n" + trials("2024-07-02")
    history = read_layout(folder({"a.csv": text + trials("2024-07-09", 60).replace("HORSE 1", "NEW NAME")}))
    assert history.horses["name"][0] == "NEW NAME"


def test_the_summer_break_does_not_settle_a_trials_date(folder):
    with pytest.raises(UserError, match="could be 2024-08-02 or 2024-02-08"):
        read_layout(folder({"a.csv": "Date,Track,Batch,Horse,Running Position,Time\n" + trials("2/8/2024")}))


def test_trials_numbered_like_races_are_never_taken_for_races(home, folder):
    files = folder({"trial_results.csv": "date,venue,race_no,horse_id,place,time\n2024-07-02,ST,1,H901,1,1.10.50\n"})
    with pytest.raises(UserError, match="there is no column trial_no"):
        import_path(home, files)
    tables = import_path(home, files, ["race_no=trial_no"]).tables
    assert (tables["trials"].total, tables["races"].total) == (1, 0)


def test_a_new_table_imports_with_no_other_edit_and_keeps_its_place_to_itself(folder, monkeypatch):
    place = Column("place", pl.String, "Where it worked", aliases=("地點",))
    columns = (DATE, RACE_NO, HORSE_ID, place, Column("laps", pl.Int32, "Laps", read=lambda text: len(text.split("+"))))
    monkeypatch.setitem(TABLES, "parades", Table("parades", "One parade", ("date", "race_no", "horse_id"), columns))
    history = read_layout(folder({"a.csv": ENGLISH, "b.csv": "date,race,no,place,laps\n2024-07-14,1,5,Paddock,a+b\n"}))
    assert history.parades.drop("date").rows() == [(1, "HK_2023_J902", "Paddock", 2)]
    assert history.runners["place"].to_list() == [1, 2]


def test_unknown_headers_get_a_suggestion_and_can_be_mapped_and_an_import_undone(home, folder):
    path = folder({"a.csv": "Date,RunNo,Loc,Name,NameNo,Ttime,FinPos\n2008-09-15,1,ST,晨光,H901,82.64,1\n"})
    with pytest.raises(UserError, match="--map RunNo=race_no --map NameNo=horse_id"):
        import_path(home, path)
    with pytest.raises(UserError, match="Did you mean finish_time"):
        import_path(home, path, ["Ttime=finish_tim"])
    options = ["--map", "RunNo=race_no,NameNo=horse_id", "--map", "Ttime=finish_time", "--home", str(home.root)]
    assert CliRunner().invoke(commands, [str(path), *options]).exit_code == 0
    assert read_history(home).runners.select("horse_id", "place", "finish_time_s").rows() == [
        ("HK_2006_H901", 1, 82.64)
    ]
    assert "Took back" in CliRunner().invoke(commands, ["--undo", "--home", str(home.root)]).output
    assert not has_history(home)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["archive-zh", "archive-en"])
def test_a_published_archive_agrees_with_the_real_history_in_either_order(tmp_path, shared, real_history, name):
    real = real_history.where(pl.col("date").dt.year() >= 2023)
    home = Home.at(tmp_path / "home")
    add_history(home, real)
    import_path(home, shared / "data" / name)
    for both in (read_history(home), merge(read_layout(shared / "data" / name), real)):
        assert both.races.height == real.races.height
        assert both.runners.height - real.runners.height == (name == "archive-en")
        assert both.runners.filter(pl.any_horizontal(pl.col("jockey", "trainer").str.contains(CHINESE))).is_empty()
        assert real.dividends.join(both.dividends, on=TABLES["dividends"].key, how="anti").is_empty()
        runs = real.runners.join(both.runners, on=TABLES["runners"].key)
        for column in (
            "jockey",
            "status",
            "place",
            "finish_time_s",
            "win_odds",
            "sectional_times_s",
            "official_rating",
        ):
            assert runs.drop_nulls(column).filter(pl.col(column).ne_missing(pl.col(f"{column}_right"))).is_empty()
        assert runs.height == real.runners.height


@pytest.mark.slow
def test_trials_comments_and_odds_import_as_they_are(shared, tmp_path):
    for name in ("hkjc-more/trials", "hkjc-early/comments", "hkjc-tote/odds"):
        shutil.copy(shared / f"data/{name}.csv.gz", tmp_path)
    history = read_layout(tmp_path)
    for name in ("trials", "comments", "odds"):
        assert history.tables[name].height == pl.read_csv(tmp_path / f"{name}.csv.gz", infer_schema=False).height
