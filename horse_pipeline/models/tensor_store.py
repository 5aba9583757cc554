"""Training tensors on disk. They are large and quick to make, so each is kept only until its model is trained."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import numpy as np
import polars as pl

from horse_pipeline import cache
from horse_pipeline.features.encoding import Encoder
from horse_pipeline.features.tensors import RaceArrays
from horse_pipeline.files import replacing
from horse_pipeline.home import Home
from horse_pipeline.models.training_set import TrainingSet
from horse_pipeline.versions import code_version, fingerprint

ENCODING_CODE = (
    "models/training_set.py",
    "betting/scores.py",
    *(f"features/{n}.py" for n in ("encoding", "odds", "tensors")),
)


def put(home: Home, data: TrainingSet) -> RaceArrays:
    encoder, races = data.encode()
    with replacing(_path(home, data)) as draft, draft.open("wb") as file:
        np.savez(file, encoder=json.dumps(asdict(encoder)), **vars(races))
    return races


def take(home: Home, data: TrainingSet) -> tuple[Encoder, RaceArrays] | None:
    path = _path(home, data)
    if not path.exists():
        return None
    with np.load(path) as stored:
        arrays = dict(stored)
    path.unlink()
    return Encoder(**json.loads(arrays.pop("encoder").item())), RaceArrays(**arrays)


def clear(home: Home) -> None:
    shutil.rmtree(home.work / "tensors", ignore_errors=True)


def _path(home: Home, data: TrainingSet) -> Path:
    key = fingerprint(data.version, data.architecture.features, code_version(*ENCODING_CODE))
    return home.work / "tensors" / f"{data.architecture.name}-{data.last_day}-{key}.npz"


FEATURES = "features"


def cached_features(home: Home, architecture: object = None) -> pl.DataFrame:
    return pl.read_parquet(cache.frame_path(home, FEATURES))
