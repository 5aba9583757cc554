"""Imports and crawls, in turn, of the same races."""

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from horse_pipeline.errors import UserError
from horse_pipeline.warehouse import provenance, store
from horse_pipeline.warehouse.history import History
from horse_pipeline.warehouse.merge import merge
from horse_pipeline_tests.files import assert_same_history
from horse_pipeline_tests.warehouse.meetings import PAID, RACE, card, dividend, result, runner


def crawl(home, pages):
    return store.add_crawl(home, pages, "real")


def bring(home, history=None, **tables):
    return store.add_import(home, history or History.of(**tables), "mine.csv")


def column(home, name):
    return store.read_history(home).runners[name].to_list()


def amended(history, number, **values):
    return merge(history, History.of(runners=[runner(number, **values)]))


def renamed(history, old, new):
    return History.of(
        **{name: rows.with_columns(pl.col("^horse_id$").replace(old, new)) for name, rows in history.items()}
    )


def test_a_correction_outlasts_the_same_page_but_not_an_amended_one(home):
    crawl(home, result())
    bring(home, runners=[runner(2, win_odds=8.8)])
    assert not crawl(home, result()).has_changes
    crawl(home, amended(result(), 2, gear="B"))
    assert (column(home, "win_odds")[1], column(home, "gear")[1]) == (8.8, "B")
    crawl(home, amended(result(), 2, win_odds=9.9))
    assert column(home, "win_odds")[1] == 9.9


@pytest.mark.parametrize(
    ("pages", "correction"),
    [
        (result(), result((1, 2, 3, "PU"))),
        (result(), renamed(result(), "H4", "H9")),
        (result(), History.of(dividends=[dividend("WIN", "2", 70.0)])),
        (card(), History.of(runners=[runner(2, status="WV")])),
        (card(), card((1, 2, 3, 5))),
        (card(), result()),
    ],
    ids=["a status", "a horse", "a winning ticket", "a withdrawal", "a reserve", "a result"],
)
def test_no_kind_of_correction_is_undone(home, pages, correction):
    crawl(home, pages)
    assert bring(home, correction).has_changes
    assert not crawl(home, pages).has_changes


def test_a_result_replaces_a_corrected_card_even_where_it_repeats_the_crawled_one(home):
    crawl(home, card())
    bring(home, runners=[runner(2, jockey="Substitute")])
    crawl(home, result())
    assert column(home, "jockey")[1] == "Rider 2"


def test_corrections_made_before_sources_were_kept_stand_too(home):
    store.add_history(home, amended(result(), 2, win_odds=8.8))
    assert not store.remembers_crawl(home)
    pages = amended(result(), 3, gear="B")
    store.remember_crawl(home, pages)
    crawl(home, pages)
    assert (column(home, "win_odds")[1], column(home, "gear")[2]) == (8.8, "B")


@settings(max_examples=15)
@given(st.lists(st.tuples(st.booleans(), st.sampled_from([5.0, 6.0, 7.0])), max_size=5))
def test_the_latest_new_word_stands(steps):
    stored = remembered = result()
    expected = on_page = 7.0
    for is_page, odds in steps:
        if is_page:
            pages = amended(result(), 2, win_odds=odds)
            stored = merge(stored, provenance.with_corrections(pages, remembered, stored))
            remembered = provenance.remembering(pages, remembered)
            expected, on_page = expected if odds == on_page else odds, odds
        else:
            stored, expected = amended(stored, 2, win_odds=odds), odds
        assert stored.runners["win_odds"][1] == expected


def test_imports_are_undone_one_by_one_to_an_empty_home(home):
    versions = []
    for history in (card(), result(), renamed(result((2, 1, 3, "PU"), PAID[1:]), "H4", "H9")):
        versions.append(store.data_version(home))
        bring(home, history)
    bring(home, History.of(races=card().races))  # changes nothing, and so is not the latest
    for version in reversed(versions):
        assert "mine.csv" in str(store.undo_import(home))
        assert store.data_version(home) == version
    assert (store.has_history(home), store.kind_of(home)) == (False, None)
    assert not list(home.tables.glob("undo/*"))
    with pytest.raises(UserError, match="no import to undo"):
        store.undo_import(home)


def test_undoing_leaves_what_was_crawled_since(home):
    bring(home, amended(result(), 2, gear="B"))
    crawl(home, result())
    store.undo_import(home)
    assert_same_history(store.read_history(home), result())


def test_undoing_a_correction_brings_back_the_pages_value(home):
    crawl(home, result())
    bring(home, runners=[runner(2, win_odds=8.8)])
    crawl(home, pages := amended(result(), 3, gear="B"))
    store.undo_import(home)
    assert_same_history(store.read_history(home), pages)


def test_undoing_a_card_keeps_the_result_that_was_entered_on_it(home):
    bring(home, merge(card(), History.of(races=[RACE | {"race_no": 2, "venue": "ST"}])))
    store.add_history(home, result())
    store.undo_import(home)
    assert_same_history(store.read_history(home), result())
