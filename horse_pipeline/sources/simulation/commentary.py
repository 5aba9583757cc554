"""What the Club's race reader and stewards write about each run. Both see some of its hidden luck."""

import numpy as np
import polars as pl

from horse_pipeline.sources.simulation.racing import LUCK
from horse_pipeline.warehouse.schema import FINISHED, HAS_RUN, RUNNER_KEY

NOISE = 6.0
"""How far an observer's view of a horse's luck is from the truth, in rating points."""
PUBLISHED_AFTER_DAYS = 6
SETTLED = ("Led early", "Raced close to the pace", "Settled midfield", "Dropped back to the rear")
TRIPS = (
    "badly blocked in the straight and eased",
    "caught wide without cover throughout",
    "raced in touch with the field",
    "had a soft run with cover on the rail",
)
INCIDENTS = (
    "Near the 300 Metres was badly crowded and checked.",
    "Raced wide and without cover for the majority of the event.",
    "No report.",
    "No report.",
)
LUCK_STEPS = (-1.4 * LUCK, -0.6 * LUCK, 0.8 * LUCK)
"""The bounds between the four trips, from the worst luck to the best."""
FINISHES = ("finished best to win.", "kept on well.", "one paced in the straight.", "weakened.")
FINDINGS = (" (Lame right front leg.)", " (Irregular heart rhythm.)", " (Blood in trachea.)")


def comments(rng: np.random.Generator, runs: pl.DataFrame) -> pl.DataFrame:
    """A comment for each starter of `runs`, which are runners with their hidden `luck`."""
    runs = runs.filter(HAS_RUN)
    trip = _trip(rng, runs)
    first_position = runs["running_positions"].str.extract(r"\d+", 0).cast(pl.Int32).to_numpy()
    has_finding = (trip == 0) & (rng.random(runs.height) < 0.2)
    finding = np.where(has_finding, rng.integers(len(FINDINGS), size=runs.height), len(FINDINGS))
    story = pl.format(
        "{}, {}, {}{}",
        pl.Series("settled", SETTLED).gather(np.digitize(first_position, (2, 5, 10))),
        pl.Series("trip", TRIPS).gather(trip),
        pl.Series("finish", FINISHES).gather(np.digitize(runs["place"].fill_null(99).to_numpy(), (2, 5, 9))),
        pl.Series("finding", (*FINDINGS, "")).gather(finding),
    )
    return runs.select(
        *RUNNER_KEY,
        comment=pl.when(status=FINISHED).then(story).otherwise(pl.lit("Failed to finish.")),
        seen_on=pl.col("date") + pl.duration(days=PUBLISHED_AFTER_DAYS),
    )


def incidents(rng: np.random.Generator, runs: pl.DataFrame) -> pl.DataFrame:
    runs = runs.filter(HAS_RUN)
    return runs.select(*RUNNER_KEY, incident=pl.Series(INCIDENTS).gather(_trip(rng, runs)))


def _trip(rng: np.random.Generator, runs: pl.DataFrame) -> np.ndarray:
    return np.digitize(runs["luck"].to_numpy() + rng.normal(0, NOISE, runs.height), LUCK_STEPS)
