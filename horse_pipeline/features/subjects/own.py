"""The user's own columns, as `import --keep` has stored them."""

from functools import partial

import polars as pl

from horse_pipeline.features.past import Features, Past
from horse_pipeline.racing import centred
from horse_pipeline.ratings.ability.words import HASH_BITS, Texts
from horse_pipeline.seasons import SEASON
from horse_pipeline.warehouse.past import AsOf
from horse_pipeline.warehouse.tables.own_columns import OWN_COLUMNS

CURRENT_DAYS = 365
"""How long a dated value holds for a horse, unless a later one replaces it."""
WORD_PRIORS = {"backing": 1e-2, "surprise": 3e-3}
"""What a text's words learn to predict of the horse's run, with the prior variance of a word's weight."""

WORDS = pl.col("text").str.to_lowercase().str.extract_all(r"\p{Han}|[\w&&\P{Han}]+").list.unique(maintain_order=True)
"""The distinct words of a text. Each Chinese character is one."""


def own(past: Past) -> Features:
    """A category as it is, a number also against the field, and a text as scores learnt from earlier seasons."""
    features: Features = {}
    for name, kind, is_for_run in past.distinct(OWN_COLUMNS.name, "column_name", "kind", "is_for_run").iter_rows():
        view = past.table_with_runs(OWN_COLUMNS.name, partial(_rows_of, name, kind))
        if kind == "text":
            features |= {f"{name}_{target}": latest(view, target) for target in WORD_PRIORS}
        else:
            features[name] = latest(view, kind)
        if kind == "number":
            values = past.card.with_columns(value=features[name])
            features[f"{name}_against_field"] = pl.lit(values.select(centred(pl.col("value"))).to_series())
        if not is_for_run:
            features[f"{name}_days"] = (pl.col("date") - latest(view, "date")).dt.total_days().log1p()
    return features


def latest(view: AsOf, value: str) -> pl.Expr:
    """A runner's value in a view of one column: that of its own run, or its horse's latest before the day."""
    days = (pl.col("date") - view.last("date")).dt.total_days()
    return pl.when(days <= pl.when(view.last("is_for_run")).then(0).otherwise(CURRENT_DAYS)).then(view.last(value))


def _rows_of(name: str, kind: str, rows: pl.DataFrame, runs: pl.DataFrame) -> pl.DataFrame:
    rows = rows.filter(column_name=name).sort("known_from", maintain_order=True)
    if kind != "text":
        return rows
    following = rows.select("horse_id", "known_from").join_asof(
        runs.select("horse_id", "date", *WORD_PRIORS),
        left_on="known_from",
        right_on="date",
        by="horse_id",
        strategy="forward",
        check_sortedness=False,
    )
    terms = rows.select(WORDS.list.eval(pl.element().hash() % 2**HASH_BITS)).to_series()
    starts = pl.concat([pl.Series([0]), terms.list.len().cast(pl.Int64).cum_sum()])
    texts = Texts(terms.explode().drop_nulls().cast(pl.Int32).to_numpy(writable=True), starts.to_numpy(writable=True))
    season = rows.select(SEASON).to_series()
    return rows.with_columns(
        pl.Series(target, texts.scores(season, following.select(SEASON, scale=1.0, value=target), prior))
        for target, prior in WORD_PRIORS.items()
    )
