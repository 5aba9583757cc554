import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from horse_pipeline.ratings.ability.words import Texts


def scores(texts, seasons, values):
    outcome = pl.DataFrame({"season": seasons, "value": values, "scale": 1.0}, schema_overrides={"value": pl.Float64})
    return Texts.of(pl.Series(texts, dtype=pl.String)).scores(pl.Series(seasons), outcome, 0.1)


def test_a_pair_of_words_is_learnt_from_earlier_seasons_only():
    lessons = ["ran on", "on ran"] * 200
    found = scores([*lessons, "RAN, on!", "on ran", None, "快"], [2000] * 400 + [2001] * 4, [1, -1] * 200 + [None] * 4)
    assert not found[:400].any()
    np.testing.assert_allclose(found[400:], [1, -1, 0, 0], atol=0.1)


@given(st.lists(st.text(max_size=30) | st.text("ab ,", max_size=30), min_size=1, max_size=5))
def test_a_texts_terms_do_not_depend_on_its_neighbours(texts):
    together = Texts.of(pl.Series(texts))
    for text, terms in zip(texts, np.split(together.terms, together.starts[1:-1]), strict=True):
        assert terms.tolist() == Texts.of(pl.Series([text])).terms.tolist()
