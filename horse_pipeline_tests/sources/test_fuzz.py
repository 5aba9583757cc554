"""A damaged file gives a history that obeys every rule, or a message for the user. Never a traceback."""

import io

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from horse_pipeline.errors import UserError
from horse_pipeline.home import Home
from horse_pipeline.sources.files.cards import read_card
from horse_pipeline.sources.files.importing import import_path
from horse_pipeline.sources.files.odds import read_odds
from horse_pipeline.sources.files.results import read_result
from horse_pipeline.warehouse.checks import require_valid
from horse_pipeline.warehouse.history import History
from horse_pipeline.warehouse.store import data_version, has_history, read_history
from horse_pipeline_tests.sources.saving import FORMATS, rows_of
from horse_pipeline_tests.sources.test_cards import CARD
from horse_pipeline_tests.sources.test_kaggle import BETTER, INVENTED
from horse_pipeline_tests.warehouse.meetings import DAY, card

SAMPLES = INVENTED | {
    "card": {"card.csv": CARD},
    "odds": {"odds.csv": "date,race,no,odds,status\n2024-07-14,1,1,3.5,\n2024-07-14,1,2,SCR,WV\n"},
    "result": {"result.csv": "Pla.,Horse No.,Horse,LBW\n1,2,HORSE 2,-\n2,1,HORSE 1,3/4\n"},
    "trials": {
        "trials.csv": "date,Track,batch,Horse,Running Position,Time\n2024-07-02,ST_AWT,1,ONE (H901),2 1,1.10.50\n"
    },
    "layout": {"runs.csv": BETTER, "paid.csv": "date,race_no,pool,combination,dividend\n2015-09-20,2,QIN,1 2,95.5\n"},
    "observatory": {"rain.csv": "Total Rainfall - Sha Tin\nYear,Month,Day,Value,Completeness\n2024,7,1,4.5,C\n"},
}
AWKWARD = [
    "",
    " ",
    "-",
    "0",
    "-1",
    "1e99",
    "9" * 30,
    "nan",
    "1,000",
    "WV",
    "VOID",
    "3 DH",
    "K901",
    "date",
    "status",
    '"',
]
POSITION = st.integers(0, 10**6)


def read_or_refuse(sample, folder):
    home = Home.at(folder / ".home")
    try:
        if sample == "card":
            declared = read_card(folder / "card.csv", History.of()).history
            require_valid(declared)
            assert declared.runners["place"].is_null().all()
        elif sample == "result":
            assert read_result(folder / "result.csv", card((1, 2)), DAY).runners.height == 2
        elif sample == "odds":
            assert read_odds(folder / "odds.csv", card(), DAY).prices["odds"].is_between(1, 9999).all()
        else:
            import_path(home, folder)
            if has_history(home):
                require_valid(read_history(home))
    except UserError as error:
        assert str(folder) in str(error) or "Not so in" in str(error)
        assert data_version(home) == data_version(Home.at(folder / "unused"))


def write_sample(sample, folder, choice):
    for name, text in SAMPLES[sample].items():
        (folder / name).write_text(text)
    return folder / list(SAMPLES[sample])[choice % len(SAMPLES[sample])]


def as_parquet(rows):
    content = io.BytesIO()
    pl.DataFrame(rows[-1:], schema=rows[0] if len(rows[0]) > 1 else rows[1], orient="row").write_parquet(content)
    return content.getvalue()


@pytest.mark.parametrize("sample", SAMPLES)
@settings(max_examples=6)
@given(
    choice=POSITION,
    edits=st.lists(st.tuples(POSITION, POSITION, st.sampled_from(AWKWARD) | st.text()), min_size=1, max_size=3),
)
def test_any_text_in_any_cell(tmp_path_factory, sample, choice, edits):
    file = write_sample(sample, tmp_path_factory.mktemp("fuzz"), choice)
    rows = rows_of(file)
    for row, column, text in edits:
        cells = rows[-1 - row % len(rows)]
        cells[column % len(cells)] = text
    file.write_bytes(FORMATS["all quoted"](rows))
    read_or_refuse(sample, file.parent)


@pytest.mark.parametrize("sample", SAMPLES)
@settings(max_examples=6)
@given(
    choice=POSITION,
    form=st.sampled_from([*FORMATS, "parquet"]),
    at=POSITION,
    lost=st.sampled_from([0, 1, 7, 10**6]),
    noise=st.binary(max_size=4),
)
def test_any_damage_to_the_bytes(tmp_path_factory, sample, choice, form, at, lost, noise):
    file = write_sample(sample, tmp_path_factory.mktemp("fuzz"), choice)
    content = FORMATS.get(form, as_parquet)(rows_of(file))
    at %= len(content)
    file.write_bytes(content[:at] + noise + content[at + lost :])
    read_or_refuse(sample, file.parent)
