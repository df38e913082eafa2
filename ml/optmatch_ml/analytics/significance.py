"""Intervals and false discovery rate control for effects on the log-odds of a win."""

import numpy as np
import polars as pl
from scipy.special import ndtr

from optmatch_ml.arrays import Array, compute_sigmoid

FALSE_DISCOVERY_RATE = 0.05
INTERVAL_DEVIATIONS = 1.96


def compute_q_values(p_values: Array) -> Array:
    """Return the Benjamini-Hochberg adjustment of `p_values`."""
    order = np.argsort(p_values)
    scaled = p_values[order] * len(order) / np.arange(1, len(order) + 1)
    q_values = np.empty(len(order))
    q_values[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return q_values


def convert_to_points(logit: Array) -> Array:
    """Return the percentage points of win probability that `logit` adds to an even match."""
    return 100 * (compute_sigmoid(logit) - 0.5)


def tabulate_effects(logit: Array, standard_error: Array) -> pl.DataFrame:
    """Return one family of tests: each effect and its 95% interval in points, and its q-value."""
    z_score = logit / standard_error
    return pl.DataFrame(
        {
            "effect": convert_to_points(logit),
            "lower": convert_to_points(logit - INTERVAL_DEVIATIONS * standard_error),
            "upper": convert_to_points(logit + INTERVAL_DEVIATIONS * standard_error),
            "z_score": z_score,
            "q_value": compute_q_values(2 * ndtr(-np.abs(z_score))),
        }
    ).with_columns(is_significant=pl.col("q_value") <= FALSE_DISCOVERY_RATE)
