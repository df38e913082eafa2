"""The ridge logistic regression from the filter's terms to a calibrated logit.

Its inputs are antisymmetric columns, each multiplied by symmetric contexts such as the age of the
state. The logit is thus antisymmetric, and splits exactly into the columns' contributions.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from optmatch_ml.arrays import Array, Arrays, compute_sigmoid
from optmatch_ml.calibration import (
    apply_calibration,
    build_side_features,
    compute_log_losses,
    fit_calibration,
    fit_logistic,
)
from optmatch_ml.matches import Matches
from optmatch_ml.skill.labels import compute_targets
from optmatch_ml.skill.settings import SkillSettings
from optmatch_ml.training_set import TrainingSet

FOLD_COUNT = 8
PENALTY_GRID = ((50.0, 2e3, 1e5), (300.0, 3e3, 3e4, 3e5), (1e3, 1e4, 3e5))
"""Candidate penalties of the columns: alone, times staleness or no draft, and times experience."""
MIN_PENALTY_MATCHES = 2.5e6
"""Divided by the match count, the least penalty: on a short history, selection is itself noisy."""
BASE_PENALTY = 4.0
SCORE_CONTEXT_PENALTY = 100.0
INTERACTING_CONTEXTS = 4
"""The first contexts, the constant among them, multiply every column; the rest, only the score."""
MAX_CONTEXT_DEVIATIONS = 3.0
MIN_COLUMN_SCALE = 0.1
"""Keeps a column that was nearly zero in training from getting a weight that is huge later."""
MAX_CALIBRATION_SLOPE = 2.0


@dataclass(frozen=True)
class StackerInputs:
    """What the stacker reads about each match."""

    columns: Array  # (match, column) antisymmetric; the first `term_count` sum to the score
    term_count: int
    contribution: Array  # (column,) index in CONTRIBUTION_NAMES
    min_scale: Array  # (column,) lower bound on the scale that the column is divided by
    context: Array  # (match, context) symmetric, without the constant
    side_term: Array  # (match,) the filter's current estimate of the side advantage


def compute_staleness(age_days: Array, horizon_days: float) -> Array:
    """Return the age of the state on a scale from 0 to about 1."""
    staleness: Array = np.sqrt(np.minimum(age_days / max(horizon_days, 1e-3), 1.5))
    return staleness


def standardize_context(context: Array, parameters: Arrays) -> Array:
    """Return a constant column, and then `context` in bounded standard deviations."""
    scaled = (context - parameters["context_mean"]) * parameters["context_scale"]
    scaled = np.clip(scaled, -MAX_CONTEXT_DEVIATIONS, MAX_CONTEXT_DEVIATIONS)
    return np.column_stack([np.ones(len(context)), scaled])


def _invert_scales(values: Array, min_scale: Array | float = 1e-5) -> Array:
    """Return the reciprocal of each column's root mean square, or 0 for a column of zeros."""
    scale = np.sqrt(np.mean(np.square(values, dtype=np.float64), axis=0))
    return np.where(scale > 1e-5, 1 / np.maximum(scale, min_scale), 0.0)


def fit_stacker(
    inputs: StackerInputs, training: TrainingSet, parameters: Arrays, settings: SkillSettings
) -> tuple[Arrays, Array]:
    """Return the stacker's parameters, and each query's cross-validated logit on neutral ground."""
    queries, mean = training.queries, inputs.context.mean(axis=0)
    fitted = {"context_mean": mean, "context_scale": _invert_scales(inputs.context - mean)}
    context = standardize_context(inputs.context, fitted).astype(np.float32)
    score = inputs.columns[:, : inputs.term_count].sum(axis=1, keepdims=True)
    score_scale = _invert_scales(score, MIN_COLUMN_SCALE)
    column_scale = _invert_scales(inputs.columns, inputs.min_scale) * settings.use_stacker
    is_varying = context[:, :INTERACTING_CONTEXTS].any(axis=0)
    columns, contexts = np.argwhere(np.outer(column_scale, is_varying)).T
    sides = np.column_stack([inputs.side_term, build_side_features(queries, 0)])
    scaled = (inputs.columns * column_scale).astype(np.float32)
    scores = score * context
    scores[:, 0] += inputs.side_term  # so that the side term's own weight is a correction
    blocks = [sides, score_scale * scores, scaled[:, columns] * context[:, contexts]]

    side_count, context_count = sides.shape[1], context.shape[1]
    penalty = [BASE_PENALTY] * (side_count + 1) + [SCORE_CONTEXT_PENALTY] * (context_count - 1)
    grid = [np.maximum(each, MIN_PENALTY_MATCHES / training.weight.sum()) for each in PENALTY_GRID]
    candidates = [
        np.append(penalty, np.array([constant, staleness, staleness, experience])[contexts])
        for constant, staleness, experience in product(*grid)
    ]
    position = training.match_index - training.match_index.min()
    coefficients, held_out = _fit_ridge(
        design=np.hstack(blocks, dtype=np.float32),
        base_count=len(penalty),
        target=compute_targets(queries, parameters),
        weight=training.weight,
        fold=FOLD_COUNT * position // (position.max() + 1),
        candidates=candidates,
    )
    side_part, score_part, column_part = np.split(coefficients, [side_count, len(penalty)])
    weights = np.zeros((inputs.columns.shape[1], context_count))
    weights[columns, contexts] = column_part * column_scale[columns]
    weights[: inputs.term_count] += score_scale * score_part
    held_out -= sides[:, 1:] @ side_part[1:]
    side_weight = side_part[0] + score_scale * score_part[0]

    # The targets were soft, so the scale and the side advantage are fitted to the results.
    fitted |= fit_calibration(held_out[:, None], queries, training.weight)
    # A negative slope only reflects the bias of cross-validation when there is no signal.
    slope = np.clip(fitted["calibration_slope"][0], 0.0, MAX_CALIBRATION_SLOPE)
    held_out -= side_weight * inputs.side_term
    fitted["calibration_slope"] = slope * side_weight  # it now applies to the side term alone
    fitted["stacker_weights"] = slope * weights
    fitted["score_slope"] = slope * (held_out @ score) / (np.sum(score**2) + 1e-3)
    return fitted, slope * held_out


def compute_column_weights(context: Array, parameters: Arrays) -> Array:
    """Return the (match, column) weight of each column in each `context`."""
    weights: Array = standardize_context(context, parameters) @ parameters["stacker_weights"].T
    return weights


def apply_stacker(
    inputs: StackerInputs, matches: Matches, parameters: Arrays
) -> tuple[Array, Array]:
    """Return the (match, column) parts of the logit, and its (match,) side advantage."""
    weights = compute_column_weights(inputs.context, parameters)
    side = apply_calibration(parameters, inputs.side_term[:, None], matches)
    return inputs.columns * weights, side


def _fit_ridge(
    design: Array,
    base_count: int,
    target: Array,
    weight: Array,
    fold: Array,
    candidates: list[Array],
) -> tuple[Array, Array]:
    """Return the coefficients under the best of the `candidates` penalties, and held-out logits.

    Each round is one Newton step, whose quadratic model serves every fold and every candidate.
    """
    base = design[:, :base_count].astype(np.float64)
    logit = base @ fit_logistic(base, target, weight, candidates[0][:base_count])
    rows = [np.flatnonzero(fold == index) for index in range(FOLD_COUNT)]
    blocks = [design[each] for each in rows]
    for _ in range(2):
        probability = compute_sigmoid(logit)
        curvature = weight * probability * (1 - probability)
        response = (curvature * logit + weight * (target - probability)).astype(np.float32)
        grams, moments = [], []
        for each, block in zip(rows, blocks, strict=True):
            scaled = block * np.sqrt(curvature[each, None]).astype(np.float32)
            grams.append((scaled.T @ scaled).astype(np.float64))
            moments.append((response[each] @ block).astype(np.float64))
        gram, moment = np.sum(grams, axis=0), np.sum(moments, axis=0)
        held_out = np.zeros((len(target), len(candidates)))
        for each, block, fold_gram, fold_moment in zip(rows, blocks, grams, moments, strict=True):
            solutions = [
                np.linalg.solve(gram - fold_gram + np.diag(penalty), moment - fold_moment)
                for penalty in candidates
            ]
            held_out[each] = block @ np.array(solutions, np.float32).T
        losses = weight @ compute_log_losses(held_out, target[:, None])
        candidates = [candidates[int(np.argmin(losses))]]
        coefficients = np.linalg.solve(gram + np.diag(candidates[0]), moment)
        logit = (design @ coefficients.astype(np.float32)).astype(np.float64)
    return coefficients, held_out[:, 0]
