"""The table `people`."""

import polars as pl

from horse_pipeline.notation.people import person
from horse_pipeline.notation.text import tidy
from horse_pipeline.warehouse.schema import Column, Table

ROLES = ("jockey", "trainer")

PEOPLE = Table(
    "people",
    "Another name of a jockey or trainer: the Chinese one, or another spelling",
    ("role", "alias"),
    (
        Column("role", pl.String, "jockey or trainer", values=ROLES, read=lambda text: tidy(text).lower()),
        Column("alias", pl.String, "The other name, such as 潘頓 or Zac Purton", read=person),
        Column("name", pl.String, "The name in the other tables, such as Z Purton", read=person),
    ),
    known_from=None,
    rank=10,
)
