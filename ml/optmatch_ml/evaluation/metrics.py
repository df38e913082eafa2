"""Scores of prediction frames, and confidence intervals from resampling whole periods.

Probability metrics use the decisive matches and the probability given a decisive result, so they
mean the same in games with and without draws.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl

from optmatch_ml.arrays import Array, compute_sigmoid
from optmatch_ml.calibration import compute_log_losses

CALIBRATION_BIN_COUNT = 10
RESAMPLE_COUNT = 1_000
MIN_PERIOD_COUNT = 10
MAX_BLOCK_COUNT = 2_000


class Interval(NamedTuple):
    """An estimate and its 95% confidence interval."""

    estimate: float
    lower: float
    upper: float


def compute_match_losses(predictions: pl.DataFrame) -> dict[str, Array]:
    """Return each match's term in each metric that is a mean; NaN where it does not apply."""
    logit, result = predictions["logit"].to_numpy(), predictions["result"].to_numpy()
    label = np.where(result == 0.5, np.nan, result)
    margin_error = predictions["expected_margin"].to_numpy() - predictions["margin"].to_numpy()
    return {
        "log_loss": compute_log_losses(logit, label),
        "brier_score": (compute_sigmoid(logit) - label) ** 2,
        "accuracy": 0.5 + np.sign(logit) * (label - 0.5),  # an even prediction is half right
        "margin_error": np.abs(margin_error),
    }


def compute_calibration_residuals(predictions: pl.DataFrame) -> Array:
    """Return (match, bin) result less probability, in the column of the probability's bin.

    The calibration error is the sum of the absolute column means. A draw's row is NaN.
    """
    probability = compute_sigmoid(predictions["logit"].to_numpy())
    result = predictions["result"].to_numpy()
    bins = np.minimum(np.floor(probability * CALIBRATION_BIN_COUNT), CALIBRATION_BIN_COUNT - 1)
    residual = np.where(result == 0.5, np.nan, result - probability)
    residuals: Array = residual[:, None] * (bins[:, None] == np.arange(CALIBRATION_BIN_COUNT))
    return residuals


def compute_metrics(predictions: pl.DataFrame) -> dict[str, float]:
    """Return the metrics that apply to one model's predictions."""
    metrics = {
        name: float(np.nanmean(losses))
        for name, losses in compute_match_losses(predictions).items()
        if not np.isnan(losses).all()
    }
    if "log_loss" in metrics:
        bin_means = np.nanmean(compute_calibration_residuals(predictions), axis=0)
        metrics["calibration_error"] = float(np.abs(bin_means).sum())
    return metrics


def bootstrap_statistic(
    terms: Array, period: Array, statistic: Callable[[Array], Array], *, remove_bias: bool = False
) -> Interval:
    """Return a `statistic` of the column means of (match, column) `terms`, without NaN rows.

    Too few periods cannot show their own variation, so single matches are resampled instead.
    """
    is_valid = ~np.isnan(terms).any(axis=1)
    if not is_valid.any():
        return Interval(np.nan, np.nan, np.nan)
    terms, block = terms[is_valid], np.unique(period[is_valid], return_inverse=True)[1]
    if block.max() + 1 < MIN_PERIOD_COUNT:
        block = np.arange(len(terms))
    block = block // (block.max() // MAX_BLOCK_COUNT + 1)  # adjacent blocks merge, to bound cost
    sums = np.column_stack([np.bincount(block, column) for column in terms.T])
    multiplicity = _sample_multiplicities(len(sums))  # (resample, block)
    means = multiplicity @ sums / (multiplicity @ np.bincount(block))[:, None]
    estimate = float(statistic(terms.mean(axis=0)[None])[0])
    lower, median, upper = np.quantile(statistic(means), [0.025, 0.5, 0.975]).tolist()
    bias = (median - estimate) * remove_bias
    return Interval(estimate, lower - bias, upper - bias)


def bootstrap_mean(values: Array, period: Array) -> Interval:
    """Return the mean of the non-NaN `values`, with its interval."""
    return bootstrap_statistic(values[:, None], period, lambda means: means[:, 0])


def bootstrap_calibration_error(
    predictions: pl.DataFrame, reference: pl.DataFrame | None = None
) -> Interval:
    """Return the calibration error, less that of `reference` on the same matches if it is given."""
    frames = [predictions] if reference is None else [predictions, reference]
    terms = np.hstack([compute_calibration_residuals(frame) for frame in frames])
    signs = np.repeat([1.0, -1.0], CALIBRATION_BIN_COUNT)[: terms.shape[1]]
    period = predictions["period_start"].to_numpy()
    # Resampling adds noise, which raises an absolute value on average.
    interval = bootstrap_statistic(
        terms, period, lambda means: np.abs(means) @ signs, remove_bias=True
    )
    lower = max(interval.lower, 0.0) if reference is None else interval.lower
    return Interval(interval.estimate, lower, interval.upper)


def compare_log_losses(first: pl.DataFrame, second: pl.DataFrame) -> Interval:
    """Return the log loss of `first` less that of `second`, on the matches that both predicted."""
    paired = first.join(
        second.select("match_id", other_logit="logit"), on="match_id", maintain_order="left"
    )
    difference = (
        compute_match_losses(paired)["log_loss"]
        - compute_match_losses(paired.with_columns(logit="other_logit"))["log_loss"]
    )
    return bootstrap_mean(difference, paired["period_start"].to_numpy())


@lru_cache(maxsize=2)
def _sample_multiplicities(block_count: int) -> Array:
    probabilities = np.full(block_count, 1 / block_count)
    counts = np.random.default_rng(0).multinomial(block_count, probabilities, RESAMPLE_COUNT)
    return counts.astype(np.float64)
