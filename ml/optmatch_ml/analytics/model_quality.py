"""The champion's predictions against the other models' and against the results."""

import numpy as np
import polars as pl

from optmatch_ml.analytics.significance import INTERVAL_DEVIATIONS
from optmatch_ml.evaluation.metrics import (
    CALIBRATION_BIN_COUNT,
    bootstrap_mean,
    compare_log_losses,
    compute_match_losses,
    compute_metrics,
)


def compare_models(predictions: pl.DataFrame, champion_name: str) -> pl.DataFrame:
    """Return each model's metrics, best first, with 95% intervals; empty if no match is decisive.

    `lower` and `upper` bound `log_loss`. `difference` is that less the champion's, match by match.
    """
    rows, champion = [], predictions.filter(model=champion_name)
    for (name,), frame in predictions.group_by("model", maintain_order=True):
        if "log_loss" not in (metrics := compute_metrics(frame)):
            continue
        losses = compute_match_losses(frame)["log_loss"]
        interval = bootstrap_mean(losses, frame["period_start"].to_numpy())
        difference = compare_log_losses(frame, champion)
        rows.append(
            metrics
            | {"model": name, "match_count": int(np.isfinite(losses).sum())}
            | {"lower": interval.lower, "upper": interval.upper, "difference": difference.estimate}
            | {"difference_lower": difference.lower, "difference_upper": difference.upper}
        )
    return pl.DataFrame(sorted(rows, key=lambda row: row["log_loss"]))


def bin_calibration(predictions: pl.DataFrame) -> pl.DataFrame:
    """Return `predicted, observed, match_count` per probability bin, with Wilson's interval."""
    probability = 1 / (1 + (-pl.col("logit")).exp())
    bins = (
        predictions.filter(pl.col("result") != 0.5)
        .group_by((probability * CALIBRATION_BIN_COUNT).floor().alias("bin"))
        .agg(predicted=probability.mean(), observed=pl.mean("result"), match_count=pl.len())
    )
    rate, prior = pl.col("observed"), INTERVAL_DEVIATIONS**2 / pl.col("match_count")
    center = (rate + prior / 2) / (1 + prior)
    radius = (prior * rate * (1 - rate) + prior**2 / 4).sqrt() / (1 + prior)
    return bins.sort("bin").with_columns(lower=center - radius, upper=center + radius)
