import pytest
import trueskill

from horse_pipeline.ratings import true_skill
from horse_pipeline.ratings.systems import rate
from horse_pipeline_tests.ratings.races import fields_of


def test_untuned_it_agrees_with_the_package_used_plainly():
    races = [{"A": 1, "B": 2, "C": 3, "D": 4}, {"A": 3, "B": 1, "C": 1}, {"A": 2, "C": 3, "D": 1}]
    game = trueskill.TrueSkill()
    # The package adds drift before a debut too, which would take a newcomer past its starting deviation.
    beliefs = dict.fromkeys("ABCD", game.create_rating(sigma=(game.sigma**2 - game.tau**2) ** 0.5))
    for race in races:
        after = game.rate([(beliefs[horse],) for horse in race], ranks=list(race.values()))
        beliefs |= {horse: belief for horse, (belief,) in zip(race, after, strict=True)}

    fields = fields_of(*enumerate([*races, dict.fromkeys("ABCD")]))
    for horse, rating, deviation in (
        rate("trueskill", fields, true_skill.TEXTBOOK).tail(4).drop("date", "race_no").rows()
    ):
        assert rating == pytest.approx(beliefs[horse].mu, abs=1e-3 * deviation)
        assert deviation**2 == pytest.approx(beliefs[horse].sigma ** 2 + game.tau**2, rel=2e-3)
