"""What must hold in the copy of the product that has `paddock`. Only test_extension.py runs these, in that copy."""

import duckdb
import polars as pl
from polars.testing import assert_frame_equal

from horse_pipeline.features import groups
from horse_pipeline.features.table import features_of
from horse_pipeline.sources.archive.health import crawl_health
from horse_pipeline.sources.files.importing import import_path
from horse_pipeline.warehouse.history import History
from horse_pipeline.warehouse.schema import RUNNER_KEY
from horse_pipeline.warehouse.store import read_history
from horse_pipeline_tests.crawling.support import days_of, opening, refresh
from horse_pipeline_tests.features.test_leakage import changed_features, with_another_future
from horse_pipeline_tests.replica import pages
from horse_pipeline_tests.replica.site import slashed
from horse_pipeline_tests.warehouse.test_dictionary import renewed


def with_paddock(history):
    """The beaten horses sweat, so that a feature which read the day's own row would know the result."""
    rows = history.runners.drop_nulls("place").select(*RUNNER_KEY, sweating="place")
    return history.replace(paddock=History.of(paddock=rows).paddock)


def test_it_is_crawled_imported_merged_and_published(home, serve, tmp_path):
    history = with_paddock(opening(1))
    site, (day,) = serve(history), days_of(history)

    def paddock_page(asked, address):
        key = {"date": slashed(asked["racedate"]), "race_no": int(asked["raceno"])}
        race = history.races.filter(**key).row(0, named=True)
        runs = history.paddock.filter(**key).join(history.horses, on="horse_id").iter_rows(named=True)
        table = pages.table("paddock", [{"Horse": pages.horse_link(run), "Sweating": run["sweating"]} for run in runs])
        return pages.page(
            f'<a href="{pages.race_link("localresults", race, race["venue"], race["race_no"])}"></a>{table}'
        )

    site.routes["paddock"], site.passes_for_real = paddock_page, True
    refresh(home, site, day)
    assert not crawl_health(home).problems
    assert_frame_equal(read_history(home).paddock, history.paddock)

    (tmp_path / "paddock.csv").write_text(
        f"Date,Race No,Horse ID,Sweating\n{day},1,{history.paddock['horse_id'][0]},19\n", encoding="utf-8"
    )
    assert import_path(home, tmp_path / "paddock.csv").tables["paddock"].changed == 1
    refresh(home, site)
    with duckdb.connect(home.warehouse, read_only=True) as warehouse:
        published = warehouse.sql("select count(*), max(sweating) from paddock").fetchall()
    assert published == [(history.paddock.height, 19)]


def test_it_is_documented():
    assert "## paddock\n\nHow one horse looked in the parade ring" in renewed() and "| `sweating` |" in renewed()


def test_it_is_leak_tested(simulated, monkeypatch):
    whole, day = with_paddock(simulated), days_of(simulated)[-12]

    def features(history):
        sweated = history.paddock.filter(pl.col("sweating") > 5).select(pl.concat_str("date", "horse_id")).to_series()

        def build(past):
            leak = pl.concat_str("date", "horse_id").is_in(sweated.implode())
            return {"last": past.table("paddock").last("sweating"), "leak": leak}

        monkeypatch.setitem(groups.GROUPS, "paddock", groups.Group(build, "paddock", tables=("paddock",)))
        return features_of(history, [])

    true, altered = features(whole), features(with_another_future(whole, day))
    assert true.filter(date=day)["paddock.last"].n_unique() > 5
    assert changed_features(true, altered, day) == ["paddock.leak"]
