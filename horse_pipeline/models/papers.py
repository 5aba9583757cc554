"""The models of the two papers. docs/papers.md says where they depart from them."""

from dataclasses import replace

from horse_pipeline.features.odds import ODDS
from horse_pipeline.models.architecture import Architecture


def _names(*columns: str) -> tuple[str, ...]:
    return tuple(f"names.{column}" for column in columns)


_ROW_CONDITIONS = _names("venue", "race_class", "distance_m", "going", "course", "surface")
PERCEPTRON = Architecture(
    name="perceptron",
    network="race_row:Perceptron",
    inputs=(  # the paper's Table 5
        *_ROW_CONDITIONS,
        *_names("horse_no", "horse_id", "jockey", "trainer", "colour", "sex"),
        *("fitness.body_weight_lb", "profile.origin", "profile.age", "career.wins", "career.starts"),
    ),
    ratings=("glicko",),
    rating_columns=("rating",),
    options={"conditions": list(_ROW_CONDITIONS)},
    optimiser="sgd",
    learning_rate=0.02,
    batch_races=32,
    epochs=40,
    patience=6,
    finishing_epochs=1,
)
TRANSFORMER = replace(PERCEPTRON, name="transformer", network="race_row:Transformer", ratings=("elo_mmr",))

WEATHER = "weather"
RACE_CONDITIONS = (
    *_names("venue", "race_class", "distance_m", "course", "going", "race_no", "venue_course_going", "day_or_night"),
    "race.distance_m",
    WEATHER,
)
NORMALISED_REGRESSION = Architecture(
    name="regression-bn",
    network="finishing_time:Regression",
    inputs=(  # the paper's Tables 2.1 to 2.4
        *RACE_CONDITIONS,
        *_names("horse_no", "horse_id", "jockey", "trainer", "draw", "previous_place"),
        *_names("colour", "sex", "sire", "dam", "dam_sire"),
        *("handicap.carried_weight_lb", "fitness.body_weight_lb", "fitness.body_weight_change"),
        *("profile.origin", "profile.age", ODDS),
    ),
    learning_rate=1e-3,
    is_annealed=True,
    epochs=5,
    least_steps=200,
    finishing_epochs=1,
)
REGRESSION = replace(NORMALISED_REGRESSION, name="regression", options={"is_normalised": False})
RANK_NETWORK = replace(NORMALISED_REGRESSION, name="rank-network", network="finishing_time:RankNetwork")
POINTER = replace(
    NORMALISED_REGRESSION, name="pointer", network="set_to_sequence:PointerNetwork", learning_rate=3e-3, epochs=7
)
TIME_DECODER = replace(POINTER, name="time-decoder", network="set_to_sequence:TimeDecoder")

PAPERS = (PERCEPTRON, TRANSFORMER, REGRESSION, NORMALISED_REGRESSION, POINTER, TIME_DECODER, RANK_NETWORK)
