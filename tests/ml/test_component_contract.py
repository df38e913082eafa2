"""Properties that every default model must have, checked on one small simulated game."""

import copy

import numpy as np
import polars as pl
import pytest

from optmatch_ml.champion import Champion
from optmatch_ml.encoding import EncodedLog
from optmatch_ml.evaluation.metrics import compute_metrics
from optmatch_ml.evaluation.predictions import predict_holdout, predict_walk_forward
from optmatch_ml.model_set import fit_model_set
from optmatch_ml.persistence import load_model_set, save_model_set
from optmatch_ml.registry import DEFAULT_MODELS
from optmatch_ml.settings import ModelSettings
from optmatch_ml.simulation.game import GameRules, SimulatedGame

TOLERANCE = 1e-5
every_model = pytest.mark.parametrize("name", DEFAULT_MODELS)


@pytest.fixture(scope="module")
def logs():
    game = SimulatedGame(GameRules(player_count=80), seed=1)
    return game.simulate_log(1_200, 40), game.simulate_log(200, 8, first_day=40)


@pytest.fixture(scope="module")
def models(logs):
    return fit_model_set(logs[0], ModelSettings())


def predict_probabilities(models, fixtures, name):
    predictions = Champion(models, name, "test/1").predict_matches(fixtures)
    return predictions.sort("match_id", "side")["win_probability"].to_numpy()


def walk_forward(models, appearances):
    models = copy.deepcopy(models)
    models.vocabulary.extend(appearances)
    return models, predict_walk_forward(models, models.vocabulary.encode_log(appearances))


@every_model
def test_swapping_teams_gives_the_complementary_probability(models, logs, name):
    def label_sides(blue, red):
        return logs[1].with_columns(pl.col("side").replace({"blue": blue, "red": red}))

    original = predict_probabilities(models, label_sides("ants", "bees"), name)
    swapped = predict_probabilities(models, label_sides("bees", "ants"), name)
    np.testing.assert_allclose(original, 1 - swapped, atol=TOLERANCE)


@every_model
def test_row_order_and_other_matches_change_no_prediction(models, logs, name):
    expected = predict_probabilities(models, logs[1], name)
    shuffled = logs[1].sample(fraction=1, shuffle=True, seed=0)
    np.testing.assert_array_equal(predict_probabilities(models, shuffled, name), expected)
    last_match = logs[1].filter(pl.col("match_id") == logs[1]["match_id"].max())
    alone = predict_probabilities(models, last_match, name)
    np.testing.assert_allclose(alone, expected[-2:], atol=TOLERANCE)


@every_model
@pytest.mark.parametrize("heroes", [None, ["new-hero", "other-hero"] * 2])
def test_unseen_equal_teams_on_neutral_ground_are_even(models, name, heroes):
    fixtures = pl.DataFrame(
        {"match_id": "m", "side": list("xxyy"), "player_id": list("abcd"), "hero": heroes},
        schema_overrides={"hero": pl.String},
    )
    np.testing.assert_allclose(predict_probabilities(models, fixtures, name), 0.5, atol=TOLERANCE)


def test_results_of_a_period_and_later_do_not_reach_its_predictions(models, logs):
    boundary = logs[1]["start_time"].dt.truncate("1d").unique().sort()[4]
    is_changed = pl.col("start_time") >= boundary
    changed = logs[1].with_columns(
        won=pl.col("won") ^ is_changed,
        score=pl.when(is_changed).then(60 - pl.col("score")).otherwise("score"),
        impact=pl.when(is_changed).then(-pl.col("impact")).otherwise("impact"),
    )
    original, altered = walk_forward(models, logs[1])[1], walk_forward(models, changed)[1]
    is_protected = (original["start_time"].dt.truncate("1d") <= boundary).to_numpy()
    difference = (original["logit"] - altered["logit"]).abs().to_numpy()
    assert difference[is_protected].max() == 0
    assert difference[~is_protected].max() > 0.01


def test_a_column_that_encodes_random_results_teaches_nothing():
    game = SimulatedGame(GameRules(player_count=200), seed=2)
    log = game.simulate_log(4_000, 80).drop("score", "impact")
    blue_won = np.repeat(np.random.default_rng(0).random(4_000) < 0.5, 6)
    log = log.with_columns(won=(pl.col("side") == "blue") == blue_won)
    log = log.with_columns(victory_points=pl.col("won") * 100.0)
    models = fit_model_set(log[:21_000], ModelSettings())
    predictions = walk_forward(models, log[21_000:])[1]
    deviation = (1 / (1 + (-pl.col("logit")).exp()) - 0.5).abs().mean()
    deviations = dict(predictions.group_by("model").agg(deviation).iter_rows())
    assert max(deviations["ensemble"], deviations["skill-filter"]) < 0.02
    # The other models shrink less, so they keep some sampling noise; a leak would lower their loss.
    for name in DEFAULT_MODELS:
        assert deviations[name] < 0.03, name
        assert compute_metrics(predictions.filter(model=name))["log_loss"] > 0.685, name


def test_one_update_with_many_periods_equals_one_update_per_period(models, logs):
    stepwise = walk_forward(models, logs[1])[0]
    batched = copy.deepcopy(models)
    batched.vocabulary.extend(logs[1])
    log = batched.vocabulary.encode_log(logs[1])
    batched.update_state(log.matches)
    np.testing.assert_allclose(
        predict_holdout(batched, log)["logit"], predict_holdout(stepwise, log)["logit"], atol=1e-4
    )


def test_replaying_the_history_restores_the_fitted_state(models, logs):
    replayed = copy.deepcopy(models)
    replayed.reset_state()
    replayed.update_state(replayed.vocabulary.encode_log(logs[0]).matches)
    log = models.vocabulary.encode_log(logs[1])
    expected, actual = (predict_holdout(each, log) for each in (models, replayed))
    for name in DEFAULT_MODELS:
        losses = [
            compute_metrics(frame.filter(model=name))["log_loss"] for frame in (expected, actual)
        ]
        assert losses[1] == pytest.approx(losses[0], abs=0.01), name


def test_a_saved_model_set_predicts_and_learns_like_the_original(models, logs, tmp_path):
    save_model_set(models, str(tmp_path))
    loaded = load_model_set(str(tmp_path))
    assert walk_forward(loaded, logs[1])[1].equals(walk_forward(models, logs[1])[1])


def test_the_same_seed_gives_the_same_models(models, logs):
    refitted = fit_model_set(logs[0].reverse(), ModelSettings())
    log: EncodedLog = models.vocabulary.encode_log(logs[1])
    assert predict_holdout(refitted, log).equals(predict_holdout(models, log))


@pytest.mark.parametrize("name", [name for name in DEFAULT_MODELS if name != "side-only"])
def test_every_model_beats_the_side_advantage(models, logs, name):
    predictions = predict_holdout(models, models.vocabulary.encode_log(logs[1]))
    losses = {
        model: compute_metrics(predictions.filter(model=model))["log_loss"]
        for model in (name, "side-only")
    }
    assert losses[name] < losses["side-only"] - 0.02
