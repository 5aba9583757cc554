import math

import numpy as np
import pytest

from horse_pipeline.ratings import glicko
from horse_pipeline_tests.ratings.races import rated_on


def test_glickmans_example():
    rating, variance = glicko.update(
        np.array([1500.0, 1400, 1550, 1700]), np.array([200.0, 30, 100, 300]) ** 2, np.array([3, 4, 2, 1])
    )
    assert rating[0] == pytest.approx(1464.106, abs=5e-4)
    assert math.sqrt(variance[0]) == pytest.approx(151.399, abs=5e-4)


def test_a_race_is_one_update_and_a_rest_adds_variance_by_the_day():
    p = glicko.Parameters()
    rating, variance = glicko.update(np.full(3, glicko.START), np.full(3, p.start_deviation**2), np.array([1, 2, 3]))
    winner = rated_on(20, "glicko", (0, {"A": 1, "B": 2, "C": 3}))["A"]
    assert winner["rating"] == pytest.approx(rating[0])
    assert winner["deviation"] ** 2 == pytest.approx(variance[0] + p.variance_per_race + 20 * p.variance_per_day)


def test_no_lay_off_leaves_a_horse_less_known_than_a_newcomer():
    rested = rated_on(5000, "glicko", (0, {"A": 1, "B": 2}))["A"]
    assert rested["deviation"] == pytest.approx(glicko.Parameters().start_deviation)
