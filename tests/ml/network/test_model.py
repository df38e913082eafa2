"""OptMatch-Net on simulated games. `test_component_contract.py` has the shared properties."""

import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from optmatch_ml.calibration import compute_log_losses, fit_logistic
from optmatch_ml.encoding import Vocabulary
from optmatch_ml.model_set import ModelSet, fit_model_set
from optmatch_ml.persistence import save_matches, save_model_set
from optmatch_ml.settings import ModelSettings
from optmatch_ml.simulation.game import GameRules, SimulatedGame
from optmatch_ml.training_set import build_training_set
from optmatch_warehouse.errors import OptMatchError

NAME = "optmatch-net"
VECTOR_COMPONENTS = ("hero-embeddings", "player-vectors")


@pytest.fixture(scope="module")
def logs():
    game = SimulatedGame(GameRules(), seed=0)
    return game.simulate_log(3_000, 60), game.simulate_log(3_000, 1, first_day=60)


@pytest.fixture(scope="module")
def models(logs):
    return fit_model_set(logs[0], ModelSettings(skill={"tuning_iterations": 0}), ["elo", NAME])


def fit_network(log, preset="default", **options):
    """Fit the network alone, without the skill filter; return the models, queries and result."""
    settings = ModelSettings(preset=preset, network={"use_skill_filter": False} | options)
    models = ModelSet(settings, Vocabulary.build(log))
    history = models.vocabulary.encode_log(log).matches
    training = build_training_set(history, models.vocabulary.layout, 0)
    for name in VECTOR_COMPONENTS:
        training.inputs[name] = models.fit_component(name, training).signals
    return models, training, models.fit_component(NAME, training)


def compute_network_signals(models, log):
    matches, inputs = models.vocabulary.encode_log(log).matches, {}
    for name in (*VECTOR_COMPONENTS, NAME):
        inputs[name] = models.components[name].compute_signals(matches.hide_results(), inputs)
    return inputs[NAME], matches


def test_the_towers_alone_beat_elo(models, logs):
    signals, matches = compute_network_signals(fit_network(logs[0])[0], logs[1])
    elo = models.predict_outcomes(matches, ["elo"])["elo"]
    gain = compute_log_losses(elo.logit, matches.result) - compute_log_losses(
        signals["logit"], matches.result
    )
    assert gain.mean() > 0.03


def test_the_network_beats_elo_and_is_calibrated(models, logs):
    matches = models.vocabulary.encode_log(logs[1]).matches
    outcomes = models.predict_outcomes(matches, ["elo", NAME])
    losses = {
        name: compute_log_losses(o.logit, matches.result).mean() for name, o in outcomes.items()
    }
    assert losses[NAME] < losses["elo"] - 0.03
    (slope,) = fit_logistic(outcomes[NAME].logit[:, None], matches.result, np.ones(3_000), 0.0)
    assert slope == pytest.approx(1, abs=0.2)


def test_prediction_and_a_small_update_do_not_import_pytorch(models, logs, tmp_path):
    save_model_set(models, str(tmp_path))
    save_matches(f"{tmp_path}/matches", models.vocabulary.encode_log(logs[1][:60]).matches)
    script = f"""
import sys
from optmatch_ml.persistence import load_matches, load_model_set
models, matches = load_model_set(sys.argv[1], [{NAME!r}]), load_matches(sys.argv[1] + "/matches")
models.predict_outcomes(matches, [{NAME!r}])
for name in {VECTOR_COMPONENTS}:
    models.components[name].update_state(matches)
print(sorted({{"torch", "sklearn"}} & sys.modules.keys()))
"""
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True) == "[]\n"


@pytest.mark.parametrize(
    "options",
    [
        {"task": "win"},
        {"task": "win", "win_loss": "hinge"},
        {"attention": False},
        {"towers": ["features"]},
        {"embedding_layer": True},
        {"shared_encoders": False},
        {"preset": "paper"},
    ],
    ids=str,
)
def test_each_variant_learns_the_game(options):
    log = SimulatedGame(GameRules(player_count=40), seed=0).simulate_log(1_200, 9)
    models = fit_network(log[:4_800], max_steps=60, **options)[0]
    signals, matches = compute_network_signals(models, log[4_800:])
    assert np.mean((signals["logit"] > 0) == matches.result) > 0.62
    assert ("relative_outcome" in signals) == (options.get("task") != "win")
    if "relative_outcome" in signals:
        error = signals["relative_outcome"] - matches.relative_outcome
        assert np.mean(error**2) < 0.9 * np.mean(matches.relative_outcome**2)


def test_validation_holds_the_latest_matches_and_selects_the_best_step(logs):
    _, training, result = fit_network(logs[0][:6_000], early_stopping_rounds=2, learning_rate=0.02)
    is_validation = result.signals["is_validation"]
    assert training.match_index[is_validation].min() > training.match_index[~is_validation].max()
    curve = dict(result.curves["validation_loss"])
    assert result.summary["best_step"] == min(curve, key=curve.get) == sorted(curve)[-3]


def test_the_paper_preset_has_a_bias_and_no_out_of_sample_query(logs):
    models, _, result = fit_network(logs[0][:1_200], preset="paper", task="win", max_steps=20)
    assert result.summary["loss"] == "hinge"
    assert "weight.synergy.comparison_bias" in models.components[NAME].parameters
    assert not result.signals["is_validation"].any()


ROW_INDEX, MATCH_INDEX = pl.int_range(pl.len()), pl.int_range(pl.len()) // 6
UNUSUAL_LOGS = {
    "drafts only": lambda log: log.drop("player_id"),
    "own heroes": lambda log: log.drop("hero", "score", "impact"),
    "anonymous players": lambda log: log.with_columns(
        player_id=pl.when(ROW_INDEX % 3 > 0).then("player_id")
    ),
    "absent heroes": lambda log: log.with_columns(hero=pl.when(ROW_INDEX % 5 > 0).then("hero")),
    "unequal sides": lambda log: log.filter((ROW_INDEX % 3 == 0) | (ROW_INDEX % 7 < 4)),
    "one a side": lambda log: log.filter(ROW_INDEX % 3 == 0),
    "some draws": lambda log: log.drop("score").with_columns(
        won=pl.col("won") & (MATCH_INDEX % 3 > 0)
    ),
    "only draws": lambda log: log.with_columns(won=False, score=0.0),
    "one period": lambda log: log.with_columns(pl.col("start_time").min()),
}


@pytest.mark.parametrize("transform", UNUSUAL_LOGS.values(), ids=UNUSUAL_LOGS)
def test_30_matches_of_any_shape_give_moderate_predictions(logs, transform):
    models = fit_network(transform(logs[0].filter(MATCH_INDEX % 100 == 0)))[0]
    logit = compute_network_signals(models, transform(logs[1][:600]))[0]["logit"]
    assert np.abs(logit).mean() < 0.8


def test_no_matches_give_no_predictions(models, logs):
    matches = models.vocabulary.encode_log(logs[1][:6]).matches.select(slice(0, 0))
    inputs = {"skill-filter": {"row_features": np.zeros((0, 1)), "base_logit": np.zeros(0)}}
    for name in (*VECTOR_COMPONENTS, NAME):
        inputs[name] = models.components[name].compute_signals(matches, inputs)
    assert inputs[NAME]["logit"].shape == (0,)


def test_options_that_the_log_cannot_support_are_refused(logs):
    log = logs[0][:120]
    with pytest.raises(OptMatchError, match="no score values"):
        fit_network(log.drop("score"), task="score")
    team_names = pl.col("side") + MATCH_INDEX.cast(pl.String)
    with pytest.raises(OptMatchError, match="shared_encoders"):
        fit_network(log.with_columns(side=team_names), shared_encoders=False)
