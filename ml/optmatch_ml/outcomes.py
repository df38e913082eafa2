"""Conversion of a model's logit to win, draw and margin predictions."""

from dataclasses import dataclass

import numpy as np

from optmatch_ml.arrays import Array, Arrays, compute_sigmoid
from optmatch_ml.calibration import fit_logistic
from optmatch_ml.matches import Matches

MAX_LOGIT = 9.0


@dataclass(frozen=True)
class Outcomes:
    """Predictions for side 0. Each array has the shape (match,)."""

    logit: Array  # log-odds of a win, given that the match is decisive
    logit_variance: Array  # the model's uncertainty about `logit`; NaN if it has none
    draw_probability: Array
    margin: Array  # NaN where the game has no scores
    margin_variance: Array  # of the observed margin around `margin`

    @property
    def win_probability(self) -> Array:
        """The probability that side 0 wins."""
        probability: Array = (1 - self.draw_probability) * compute_sigmoid(self.logit)
        return probability

    @property
    def loss_probability(self) -> Array:
        """The probability that side 1 wins."""
        probability: Array = (1 - self.draw_probability) * compute_sigmoid(-self.logit)
        return probability


def fit_outcome_head(signals: Arrays, matches: Matches, weight: Array) -> Arrays:
    """Fit the draw probability and the margin of each mode as functions of the logit.

    Per-mode arrays have one further entry, the pooled value, for a missing or unseen mode.
    """
    logit = np.clip(signals["logit"], -MAX_LOGIT, MAX_LOGIT).astype(np.float64)
    mode_count = matches.cardinalities["mode"] - 1
    mode = matches.index_modes(mode_count)

    def average_by_mode(values: Array, weights: Array) -> Array:
        pooled = np.sum(weights * values) / max(weights.sum(), 1e-9)
        totals = np.bincount(mode, weights, mode_count + 1)
        means = np.bincount(mode, weights * values, mode_count + 1) / np.maximum(totals, 1e-9)
        return np.append(np.where(totals > 0, means, pooled)[:-1], pooled)

    head: Arrays = {}
    is_draw = matches.result == 0.5
    if is_draw.any():
        indicators = np.eye(matches.mode_count + 1)[matches.index_modes(matches.mode_count)]
        features = np.column_stack([indicators, np.ones(len(mode)), logit**2])
        penalty = np.array([1.0] * indicators.shape[1] + [1e-3, 4.0])
        *offsets, intercept, slope = fit_logistic(features, is_draw, weight, penalty)
        head |= {"draw_intercept": np.array(offsets) + intercept, "draw_slope": np.array([slope])}

    is_scored = ~np.isnan(matches.margin)
    if is_scored.any():
        weight = weight * is_scored
        margin = np.nan_to_num(matches.margin)
        for code in np.unique(mode[is_scored]):  # bounds the influence of a corrupt score
            in_mode = is_scored & (mode == code)
            limit = 3 * np.quantile(np.abs(margin[in_mode]), 0.95, method="lower") + 1
            margin[in_mode] = np.clip(margin[in_mode], -limit, limit)
        # Modes share the slope in units of their own spread, so a rare mode needs few matches.
        spread = np.sqrt(average_by_mode(margin**2, weight)) + 1e-9
        slope = np.sum(weight * logit * margin / spread[mode]) / (np.sum(weight * logit**2) + 1e-3)
        head["margin_slope"] = max(slope, 0.0) * spread
        predicted = signals.get("margin", head["margin_slope"][mode] * logit)
        head["margin_variance"] = average_by_mode((margin - predicted) ** 2, weight)
    return head


def build_outcomes(head: Arrays, signals: Arrays, matches: Matches) -> Outcomes:
    """Return the outcomes that `signals` imply, given the head from `fit_outcome_head`."""
    logit = np.clip(signals["logit"], -MAX_LOGIT, MAX_LOGIT).astype(np.float64)
    absent = np.full(len(logit), np.nan)
    draw_probability, margin, margin_variance = np.zeros(len(logit)), absent, absent
    if "draw_intercept" in head:
        intercept = head["draw_intercept"][matches.index_modes(len(head["draw_intercept"]) - 1)]
        draw_probability = compute_sigmoid(intercept + head["draw_slope"] * logit**2)
    if "margin_slope" in head:
        mode = matches.index_modes(len(head["margin_slope"]) - 1)
        margin = signals.get("margin", head["margin_slope"][mode] * logit)
        margin_variance = head["margin_variance"][mode]
    logit_variance = signals.get("logit_variance", absent)
    return Outcomes(logit, logit_variance, draw_probability, margin, margin_variance)
