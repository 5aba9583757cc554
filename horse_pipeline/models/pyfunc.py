"""What `mlflow.pyfunc.load_model` calls: a `Predictor` that takes and gives pandas frames."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from horse_pipeline.models.predictor import Predictor


@dataclass
class PandasPredictor:
    predictor: Predictor

    def predict(self, model_input: Any) -> Any:
        """`model_input` holds whole fields of the feature table. MLflow drops the results, which no model reads."""
        features = pl.from_pandas(model_input)
        unknown = [name for name in ("place", "finish_time_s", "margin", "win_odds") if name not in features]
        features = features.with_columns(
            *(pl.lit(None, pl.Float64).alias(name) for name in unknown),
            pl.col("date").cast(pl.Date),
            pl.col("race_no").cast(pl.Int32),
            has_run=False,
        )
        return self.predictor.predict(features).to_pandas()

    def get_raw_model(self) -> Predictor:
        return self.predictor


def _load_pyfunc(path: str) -> PandasPredictor:
    return PandasPredictor(Predictor.load(Path(path)))
