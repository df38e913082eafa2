"""Soft results: a match's result, sharpened by what its score and statistics say about it."""

import numpy as np

from optmatch_ml.arrays import Array, Arrays, compute_sigmoid
from optmatch_ml.matches import Matches
from optmatch_ml.skill.rosters import average_teams

SHARPNESS = 1.6
"""The logit of a soft result per standard deviation of dominance."""
RESULT_COLUMN, MARGIN_COLUMN, STATISTIC_COLUMN = 0, 1, 3


def fit_margin_scales(matches: Matches) -> Array:
    """Return a robust standard deviation of the margin per mode, then the pooled one."""
    size = np.abs(matches.margin)
    is_scored = size > 0
    pooled = np.quantile(size[is_scored], 0.68) if is_scored.any() else np.nan
    scales = np.full(matches.cardinalities["mode"], pooled)
    mode = matches.context["mode"]
    for code in np.unique(mode[is_scored]):
        scales[code] = np.quantile(size[is_scored & (mode == code)], 0.68)
    return scales


def scale_margins(matches: Matches, scales: Array) -> Array:
    """Return bounded margins in standard deviations; NaN for a match without scores."""
    scaled: Array = matches.margin / scales[np.minimum(matches.context["mode"], len(scales) - 1)]
    return np.clip(scaled, -3.0, 3.0)


def build_evidence(matches: Matches, statistics: Array, scales: Array) -> Array:
    """Return (match, column) antisymmetric measures of how far side 0 dominated."""
    sign = 2 * matches.result - 1
    margin = scale_margins(matches, scales)
    margin = np.where(np.isnan(margin), 0.8 * sign, margin)
    means = average_teams(statistics, matches)
    # A win counts for more when the match's totals show that it was short.
    columns = [sign, margin, np.tanh(margin), means[:, 0] - means[:, 1]]
    return np.column_stack([*columns, sign[:, None] * means.sum(axis=1)])


def fit_evidence_weights(evidence: Array, logit: Array) -> Array:
    """Return the combination of `evidence` that best recovers the pre-match `logit`.

    The pre-match logit is independent of a match's luck, so the regression favours the columns
    that hold the most strength and the least luck.
    """
    scale = np.sqrt(np.mean(evidence**2, axis=0)) + 1e-9
    scaled = evidence / scale
    target = logit / (np.sqrt(np.mean(logit**2)) + 1e-9)
    prior = get_default_weights(evidence.shape[1]) * scale
    prior *= max(scaled @ prior @ target, 1.0) / (np.sum((scaled @ prior) ** 2) + 1e-9)
    penalty = 100 + 0.1 * len(logit)
    gram = scaled.T @ scaled + penalty * np.eye(len(scale))
    weights = (prior + np.linalg.solve(gram, scaled.T @ (target - scaled @ prior))) / scale
    normalized: Array = weights / (np.sqrt(np.mean((evidence @ weights) ** 2)) + 1e-9)
    return normalized


def get_default_weights(column_count: int) -> Array:
    """Return evidence weights that use the result and the margin only."""
    weights = np.zeros(column_count)
    weights[[RESULT_COLUMN, MARGIN_COLUMN]] = 0.2, 0.85
    return weights


def compute_soft_results(evidence: Array, weights: Array) -> Array:
    """Return the observation of each match, between 0 and 1."""
    return compute_sigmoid(SHARPNESS * (evidence @ weights))


def estimate_dispersion(soft_result: Array) -> float:
    """Return the variance of `soft_result` relative to that of an even binary result."""
    return float(np.clip(4 * np.mean((soft_result - 0.5) ** 2), 0.2, 1.0))


def compute_targets(matches: Matches, parameters: Arrays) -> Array:
    """Return the label that predictions are fitted to: the result, with less noise if scored."""
    margin = scale_margins(matches, parameters["margin_scale"])
    soft = compute_sigmoid(2.5 * margin + 0.5 * (2 * matches.result - 1))
    return np.where(np.isnan(margin), matches.result, soft)
