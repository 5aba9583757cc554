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


def test_it_goes_on_from_its_cache_and_rates_again_from_a_corrected_race(tmp_path, monkeypatch):
    races = [(7 * week, {"A": 1 + week % 2, "B": 2 - week % 2, f"C{week}": 3}) for week in range(6)]
    corrected = [*races[:3], (21, {"A": 3, "B": 2, "C3": 1}), *races[4:]]
    rated, by_package, cache = [], trueskill.TrueSkill.rate, tmp_path / "progress.parquet"
    monkeypatch.setattr(trueskill.TrueSkill, "rate", lambda *args, **more: rated.append(1) or by_package(*args, **more))

    def races_rated(races, parameters=None):
        expected = rate("trueskill", fields_of(*races), parameters)
        rated.clear()
        assert rate("trueskill", fields_of(*races), parameters, cache).equals(expected)
        return len(rated)

    assert [races_rated(each) for each in (races[:4], races, races, corrected, corrected[:2])] == [4, 2, 0, 3, 0]
    assert races_rated(races, true_skill.TEXTBOOK) == 6
    cache.write_bytes(b"damaged")
    assert races_rated(races, true_skill.TEXTBOOK) == 6
