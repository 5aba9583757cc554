"""The baseline: LightGBM's boosted trees, with a softmax over each race. An epoch is ten trees."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

import lightgbm
import numpy as np

from horse_pipeline.features.encoding import Encoder
from horse_pipeline.features.tensors import RaceArrays
from horse_pipeline.models.architecture import Architecture
from horse_pipeline.models.training_set import FILTER_SCORE, TrainingTensors

if TYPE_CHECKING:
    from pytorch_lightning.loggers import Logger

TREES_AN_EPOCH = 10
QUIET_AND_REPEATABLE = {"num_threads": 1, "deterministic": True, "force_col_wise": True, "verbosity": -1}


class BoostedTrees:
    """Corrects the ability filter's score. It reads the numbers, each against its field's mean, and no category."""

    unused_settings = ("weight_decay", "batch_races", "least_steps", "members")

    def __init__(
        self,
        encoder: Encoder,
        leaves: int = 31,
        least_leaf_runners: int = 200,
        feature_share: float = 0.3,
        market_share: float = 0.7,
    ) -> None:
        self.market_share = market_share
        self.parameters = {
            "num_leaves": leaves,
            "min_data_in_leaf": least_leaf_runners,
            "feature_fraction": feature_share,
            "max_bin": 63,
            "lambda_l2": 10,
            "feature_pre_filter": False,
        }
        self.start = np.array([(name == FILTER_SCORE) * scale[1] for name, scale in encoder.scales.items()], np.float32)
        self.is_relative = np.ones(len(encoder.scales), bool)
        """False for a number that describes the race, such as its distance."""
        self.booster: lightgbm.Booster

    @classmethod
    def restore(cls, architecture: Architecture, encoder: Encoder, weights: dict[str, np.ndarray]) -> Self:
        trees = cls(encoder, **architecture.options)
        trees.booster = lightgbm.Booster(model_str=weights["trees"].tobytes().decode())
        trees.is_relative = weights["is_relative"]
        return trees

    @property
    def weights(self) -> dict[str, np.ndarray]:
        text = self.booster.model_to_string().encode()
        return {"trees": np.frombuffer(text, np.uint8), "is_relative": self.is_relative}

    def outputs(self, races: RaceArrays) -> np.ndarray:
        numbers, scores = self.numbers(races), np.zeros(races.mask.shape)
        scores[races.mask] = numbers @ self.start + self.booster.predict(numbers, raw_score=True, num_threads=1)
        return scores[None, ..., None]

    def numbers(self, races: RaceArrays) -> np.ndarray:
        """(runners, F)"""
        numbers = races.numbers.astype(np.float32)
        numbers -= self.is_relative * numbers.sum(1, keepdims=True) / races.mask.sum(1, np.float32)[:, None, None]
        return numbers[races.mask]


class TreeTraining:
    """The two stages of growing the trees. See `fitting.Training`."""

    def __init__(self, data: TrainingTensors, seed: int) -> None:
        self.architecture, self.epochs, races = data.architecture, data.architecture.epochs, data.races
        self.trees = BoostedTrees(data.encoder, **self.architecture.options)
        self.trees.is_relative = (races.numbers[:, 0] != races.numbers[:, races.mask.sum(1).min() - 1]).any(0)
        self.sizes = races.mask.sum(1)
        self.starts = self.sizes.cumsum() - self.sizes
        self.is_held_out = np.arange(len(races)) >= data.training_race_count
        self.weight = races.recency(self.architecture.half_life_days)
        self.has_won = (races.place == 1)[races.mask]
        won, market = self.has_won / self._per_race(self.has_won * 1.0), races.market[races.mask]
        self.target = np.where(np.isnan(market), won, won + self.trees.market_share * (market - won))
        numbers = self.trees.numbers(races)
        settings: dict[str, Any] = self.trees.parameters | QUIET_AND_REPEATABLE
        settings |= {"objective": "none", "learning_rate": self.architecture.learning_rate, "seed": seed}
        dataset = lightgbm.Dataset(numbers, init_score=numbers @ self.trees.start, params=settings)
        self.trees.booster = lightgbm.Booster(settings, dataset)
        self.scores = np.zeros(len(numbers))

    def train(
        self, logger: "Logger | None", on_epoch: Callable[[], None]
    ) -> tuple[BoostedTrees, list[dict[str, float]]]:
        curve: list[dict[str, float]] = []
        best, best_trees = 0, 0
        while len(curve) < min(self.epochs, best + 1 + self.architecture.patience):
            self._grow(self.weight * ~self.is_held_out)
            curve.append(self._metrics("train", ~self.is_held_out) | self._metrics("validation", self.is_held_out))
            if curve[-1]["validation_loss"] <= curve[best]["validation_loss"]:
                best, best_trees = len(curve) - 1, self.trees.booster.current_iteration()
            if logger:
                logger.log_metrics(curve[-1], len(curve))
            on_epoch()
        while self.trees.booster.current_iteration() > best_trees:
            self.trees.booster.rollback_one_iter()
        return self.trees, curve

    def finish(self, on_epoch: Callable[[], None]) -> BoostedTrees:
        for _ in range(self.architecture.finishing_epochs):
            self._grow(self.weight)
            on_epoch()
        return self.trees

    def _grow(self, race_weight: np.ndarray) -> None:
        weight = race_weight.repeat(self.sizes)

        def gradients(scores: np.ndarray, _: Any) -> tuple[np.ndarray, np.ndarray]:
            self.scores = scores  # LightGBM's own buffer; it is one tree behind by the end of an epoch
            chance = self._chances()
            return weight * (chance - self.target), weight * chance * (1 - chance)

        for _ in range(TREES_AN_EPOCH):
            self.trees.booster.update(fobj=gradients)

    def _metrics(self, stage: str, races: np.ndarray) -> dict[str, float]:
        chance = self._chances()
        losses = np.add.reduceat(-self.target * np.log(chance), self.starts)
        is_pick = chance == np.maximum.reduceat(chance, self.starts).repeat(self.sizes)
        hits = np.add.reduceat(is_pick * self.has_won / self._per_race(is_pick * 1.0), self.starts)
        return {f"{stage}_loss": float(losses[races].mean()), f"{stage}_accuracy": float(hits[races].mean())}

    def _chances(self) -> np.ndarray:
        odds = np.exp(self.scores.clip(-30, 30))
        return odds / self._per_race(odds)

    def _per_race(self, values: np.ndarray) -> np.ndarray:
        """For each runner, its race's total."""
        return np.add.reduceat(values, self.starts).repeat(self.sizes)
