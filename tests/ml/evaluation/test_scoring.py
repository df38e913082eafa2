import numpy as np
import polars as pl
import pytest
from sklearn.metrics import accuracy_score, brier_score_loss, log_loss

from optmatch_ml.evaluation.backtest import run_backtest, summarize_backtest
from optmatch_ml.evaluation.gate import evaluate_refit, find_sanity_failure, select_model_type
from optmatch_ml.evaluation.history import find_split
from optmatch_ml.evaluation.metrics import (
    bootstrap_calibration_error,
    bootstrap_mean,
    compute_metrics,
)
from optmatch_ml.settings import ModelSettings
from tests.games import LOG


def simulate_predictions(noise_by_model, match_count=1_000, seed=0):
    generator = np.random.default_rng(seed)
    truth = generator.normal(size=match_count)
    matches = pl.DataFrame(
        {
            "match_id": np.arange(match_count).astype(str),
            "period_start": np.arange(match_count) // 20,
            "result": 1.0 * (generator.logistic(size=match_count) < truth),
        }
    ).with_columns(margin=np.nan, expected_margin=np.nan, draw_probability=0.0)
    return pl.concat(
        matches.with_columns(model=pl.lit(name), logit=generator.normal(truth, noise))
        for name, noise in noise_by_model.items()
    )


def test_metrics_equal_scikit_learns_and_ignore_draws():
    predictions = simulate_predictions({"a": 0.0})
    result, probability = predictions["result"], 1 / (1 + np.exp(-predictions["logit"].to_numpy()))
    metrics = compute_metrics(pl.concat([predictions, predictions[:50].with_columns(result=0.5)]))
    assert metrics["log_loss"] == pytest.approx(log_loss(result, probability))
    assert metrics["brier_score"] == pytest.approx(brier_score_loss(result, probability))
    assert metrics["accuracy"] == pytest.approx(accuracy_score(result, probability > 0.5))
    assert "margin_error" not in metrics


def test_calibration_error_is_the_weighted_gap_of_the_bins():
    predictions = simulate_predictions({"a": 0.0}, 4).with_columns(
        logit=pl.Series([np.log(3)] * 3 + [-np.log(3)]), result=pl.Series([1.0, 0.0, 0.0, 1.0])
    )
    expected = 0.75 * abs(0.75 - 1 / 3) + 0.25 * abs(0.25 - 1)
    assert compute_metrics(predictions)["calibration_error"] == pytest.approx(expected)


def test_intervals_widen_when_matches_of_a_period_are_correlated():
    period = np.arange(2_000) // 50
    values = np.random.default_rng(0).normal(size=40)[period]
    by_period, by_match = bootstrap_mean(values, period), bootstrap_mean(values, np.arange(2_000))
    assert by_period.upper - by_period.lower > 5 * (by_match.upper - by_match.lower)


def test_equal_models_rarely_change_the_model_type():
    names = [
        select_model_type(simulate_predictions({"a": 0.3, "b": 0.3}, seed=seed), "a", ["b"], 500)[0]
        for seed in range(60)
    ]
    assert names.count("b") <= 3


@pytest.mark.parametrize(("match_count", "expected"), [(1_000, "b"), (499, "a")])
def test_a_better_type_needs_a_full_window(match_count, expected):
    window = simulate_predictions({"a": 1.5, "b": 0.0}, match_count)
    assert select_model_type(window, "a", ["a", "b"], 500)[0] == expected


@pytest.mark.parametrize(("noise", "is_promoted"), [(0.0, True), (0.3, True), (1.5, False)])
def test_a_refit_passes_unless_it_is_significantly_worse(noise, is_promoted):
    both = simulate_predictions({"refit": noise, "a": 0.3})
    refit = both.filter(model="refit").with_columns(model=pl.lit("a"))
    assert evaluate_refit(refit, both, "a").is_promoted == is_promoted


def test_the_sanity_check_refuses_non_finite_and_inverted_predictions():
    predictions = simulate_predictions({"a": 0.0})
    assert find_sanity_failure(predictions) is None
    assert "finite" in find_sanity_failure(predictions.with_columns(logit=np.nan))
    assert "log loss" in find_sanity_failure(predictions.with_columns(pl.col("logit") * -3))


@pytest.mark.parametrize(
    ("times", "expected"), [(range(10), 8), ([0] * 7 + [1] * 3, 7), ([0] + [1] * 9, 8)]
)
def test_a_split_prefers_a_boundary_between_times(times, expected):
    assert find_split(pl.Series(times), 2) == expected


def test_backtest_protocols_agree_on_the_first_period_only():
    is_renamed = (pl.col("player_id") == "player-0") & (
        pl.col("start_time") >= LOG["start_time"][-1_440]
    )
    log = LOG.with_columns(player_id=pl.when(is_renamed).then(pl.lit("new")).otherwise("player_id"))
    predictions = run_backtest(log, None, ModelSettings(), ["elo", "side-only"], 0.2)
    holdout, walk_forward = predictions.filter(model="elo").partition_by("protocol")
    is_equal = np.isclose(holdout["logit"], walk_forward["logit"])
    assert is_equal.tolist() == [True] * 20 + [False] * 220
    assert holdout["has_new_player"].sum() == len(log.filter(player_id="new"))
    assert 5 <= walk_forward["has_new_player"].sum() < holdout["has_new_player"].sum()

    scores = summarize_backtest(predictions, "elo").filter(subset="all", metric="log_loss")
    assert (scores["lower"] < scores["value"]).all()
    assert (scores.filter(model="side-only")["difference_lower"] > 0).all()


@pytest.mark.parametrize("seed", range(10))
def test_the_calibration_interval_holds_its_estimate(seed):
    interval = bootstrap_calibration_error(simulate_predictions({"a": 0.0}, 60, seed))
    assert 0 <= interval.lower <= interval.estimate < interval.upper
