"""Logistic calibration of a model's raw score, with the side advantage."""

import numpy as np

from optmatch_ml.arrays import Array, Arrays, compute_sigmoid
from optmatch_ml.matches import MISSING, Matches

SIDE_PENALTY = 4.0
MODE_SIDE_PENALTY = 25.0


def fit_logistic(features: Array, label: Array, weight: Array, penalty: Array | float) -> Array:
    """Minimize weighted cross-entropy plus `penalty * coefficient**2 / 2` by Newton's method."""
    coefficients = np.zeros(features.shape[1])
    penalties = np.broadcast_to(penalty, coefficients.shape)
    for _ in range(25):
        probability = compute_sigmoid(features @ coefficients)
        scaled = features * np.sqrt(weight * probability * (1 - probability))[:, None]
        gradient = features.T @ (weight * (label - probability)) - penalties * coefficients
        step = np.linalg.solve(scaled.T @ scaled + np.diag(penalties), gradient)
        coefficients += step
        if np.abs(step).max(initial=0.0) < 1e-4:
            break
    return coefficients


def compute_log_losses(logit: Array, label: Array) -> Array:
    """Return the cross-entropy of each logit."""
    losses: Array = np.logaddexp(0, logit) - label * logit
    return losses


def get_decisive_weight(matches: Matches, weight: Array) -> Array:
    """Return `weight` with zero for draws, since a logit is conditional on a decisive result."""
    return np.where(matches.result == 0.5, 0.0, weight)


def build_side_features(matches: Matches, mode_count: int) -> Array:
    """Return (match, side pair * (1 + mode_count)) indicators: overall, then for each mode."""
    side_pair, mode = matches.context["side_pair"], matches.context["mode"]
    features = np.zeros((len(matches), matches.cardinalities["side_pair"], 1 + mode_count))
    labelled = np.flatnonzero(side_pair != MISSING)
    features[labelled, side_pair[labelled], 0] = 1
    labelled = labelled[(mode[labelled] != MISSING) & (mode[labelled] < mode_count)]
    features[labelled, side_pair[labelled], 1 + mode[labelled]] = 1
    return features.reshape(len(matches), features.shape[1] * features.shape[2])


def fit_calibration(scores: Array, matches: Matches, weight: Array) -> Arrays:
    """Fit the parameters that map antisymmetric `scores` (match, column) to a logit.

    There is no intercept: only the side terms distinguish the two sides.
    """
    mode_count = matches.mode_count
    scale = np.sqrt(np.mean(scores.astype(np.float64) ** 2, axis=0)) + 1e-9
    side_penalty = [SIDE_PENALTY, *[MODE_SIDE_PENALTY] * mode_count]
    coefficients = fit_logistic(
        np.hstack([scores / scale, build_side_features(matches, mode_count)]),
        matches.result,
        get_decisive_weight(matches, weight),
        np.array([SIDE_PENALTY] * len(scale) + side_penalty * matches.cardinalities["side_pair"]),
    )
    return {
        "calibration_slope": coefficients[: len(scale)] / scale,
        "calibration_side": coefficients[len(scale) :],
        "calibration_mode_count": np.array([mode_count]),
    }


def apply_calibration(parameters: Arrays, scores: Array, matches: Matches) -> Array:
    """Return the calibrated logit of `scores`, given the parameters from `fit_calibration`."""
    side_features = build_side_features(matches, int(parameters["calibration_mode_count"][0]))
    logit: Array = (
        scores @ parameters["calibration_slope"] + side_features @ parameters["calibration_side"]
    )
    return logit
