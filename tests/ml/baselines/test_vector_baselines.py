"""The OptMatch paper's five baselines."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest

from optmatch_ml.model_set import fit_model_set
from optmatch_ml.persistence import load_model_set, save_model_set
from optmatch_ml.settings import ModelSettings
from optmatch_ml.simulation.game import GameRules, SimulatedGame

NAMES = ("vector-regression", "xgboost", "balance-net", "blade-chest", "hoi")
every_baseline = pytest.mark.parametrize("name", NAMES)


@pytest.fixture(scope="module")
def logs():
    game = SimulatedGame(GameRules(player_count=60), seed=0)
    return game.simulate_log(1_500, 30), game.simulate_log(600, 1, first_day=30)


@pytest.fixture(scope="module", params=[{"task": "win"}, {"towers": ["features"]}], ids=str)
def models(logs, request):
    return fit_model_set(logs[0], ModelSettings(network=request.param | {"max_steps": 100}), NAMES)


def predict_logits(models, log, name):
    matches = models.vocabulary.encode_log(log).matches
    return models.predict_outcomes(matches, [name])[name].logit, matches


@every_baseline
def test_baseline_learns_the_game(models, logs, name):
    logit, matches = predict_logits(models, logs[1], name)
    assert np.mean((logit > 0) == matches.result) > 0.62


@every_baseline
def test_baseline_is_antisymmetric_with_unseen_ids_and_unequal_sides(models, logs, name):
    row = pl.int_range(pl.len())
    unseen = [
        pl.when(row % 5 == 0).then(pl.lit("new")).otherwise(c).alias(c)
        for c in ("player_id", "hero")
    ]
    log = logs[1][:300].with_columns(unseen).filter(row % 7 > 0)
    forward, backward = (
        predict_logits(models, log.with_columns(pl.col("side").replace(labels)), name)[0]
        for labels in ({"blue": "ants", "red": "bees"}, {"blue": "bees", "red": "ants"})
    )
    assert forward.std() > 0.1
    np.testing.assert_allclose(forward, -backward, atol=1e-5)


def test_saved_baselines_predict_the_same(models, logs, tmp_path):
    save_model_set(models, str(tmp_path))
    loaded = load_model_set(str(tmp_path))
    for name in NAMES:
        actual, expected = (predict_logits(each, logs[1], name)[0] for each in (loaded, models))
        np.testing.assert_array_equal(actual, expected)


def test_hoi_equals_its_sum_over_pairs(models, logs):
    component, matches = (
        models.components["hoi"],
        models.vocabulary.encode_log(logs[1][:60]).matches,
    )
    player, hero, factors = (
        component.parameters[f"weight.{n}"] for n in ("player", "hero", "factors")
    )
    scores = [
        player[players].sum()
        + hero[heroes].sum()
        + sum(factors[a] @ factors[b] for a, b in combinations(heroes, 2))
        for players, heroes in zip(
            matches.player.reshape(-1, 3), matches.hero.reshape(-1, 3), strict=True
        )
    ]
    output = component.compute_output(component.collect_rows(matches, {}))
    np.testing.assert_allclose(output, np.subtract(scores[::2], scores[1::2]), atol=1e-5)
