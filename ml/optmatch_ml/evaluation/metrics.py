"""Scores of prediction frames, and confidence intervals from resampling whole periods.

Probability metrics use the decisive matches and the probability given a decisive result, so they
mean the same in games with and without draws.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from optmatch_ml.arrays import Array, compute_sigmoid
from optmatch_ml.calibration import compute_log_losses

CALIBRATION_BIN_COUNT = 10
RESAMPLE_COUNT = 1_000
MIN_PERIOD_COUNT = 10
MAX_BLOCK_COUNT = 2_000


@dataclass(frozen=True)
class Interval:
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


def compute_calibration_bins(predictions: pl.DataFrame) -> pl.DataFrame:
    """Return `predicted`, `observed` and `match_count` for bins of equal probability width."""
    return (
        predictions.filter(pl.col("result") != 0.5)
        .with_columns(predicted=1 / (1 + (-pl.col("logit")).exp()))
        .group_by(bin=(pl.col("predicted") * CALIBRATION_BIN_COUNT).floor())
        .agg(pl.col("predicted").mean(), observed=pl.col("result").mean(), match_count=pl.len())
        .sort("bin")
        .drop("bin")
    )


def compute_metrics(predictions: pl.DataFrame) -> dict[str, float]:
    """Return the metrics that apply to one model's predictions."""
    metrics = {
        name: float(np.nanmean(losses))
        for name, losses in compute_match_losses(predictions).items()
        if not np.isnan(losses).all()
    }
    if len(bins := compute_calibration_bins(predictions)):
        gaps = (bins["predicted"] - bins["observed"]).abs()
        metrics["calibration_error"] = float(np.average(gaps, weights=bins["match_count"]))
    return metrics


def bootstrap_mean(values: Array, period: Array) -> Interval:
    """Return the mean of the non-NaN `values`, with an interval from resampling whole periods.

    Too few periods cannot show their own variation, so single matches are resampled instead.
    """
    is_valid = ~np.isnan(values)
    if not is_valid.any():
        return Interval(np.nan, np.nan, np.nan)
    values, block = values[is_valid], np.unique(period[is_valid], return_inverse=True)[1]
    if block.max() + 1 < MIN_PERIOD_COUNT:
        block = np.arange(len(values))
    block = block // (block.max() // MAX_BLOCK_COUNT + 1)  # adjacent blocks merge, to bound cost
    sums, counts = np.bincount(block, values), np.bincount(block)
    samples = np.random.default_rng(0).integers(len(sums), size=(RESAMPLE_COUNT, len(sums)))
    means = sums[samples].sum(axis=1) / counts[samples].sum(axis=1)
    lower, upper = np.quantile(means, [0.025, 0.975])
    return Interval(float(values.mean()), float(lower), float(upper))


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
