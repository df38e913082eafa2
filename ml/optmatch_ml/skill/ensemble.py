"""The default champion: the skill filter's logit, moved towards those of the other members."""

from itertools import combinations

import numpy as np

from optmatch_ml.arrays import Array, Arrays, compute_sigmoid
from optmatch_ml.calibration import get_decisive_weight
from optmatch_ml.component import Component, FitResult, Inputs
from optmatch_ml.matches import Matches
from optmatch_ml.skill.features import SIDE
from optmatch_ml.training_set import TrainingSet

BASE_MEMBER = "skill-filter"
PRIOR_WEIGHTS = {"optmatch-net": 0.4, "elo": 0.0, "openskill": 0.0}
PRIOR_PRECISION = 25.0


def fit_member_weights(
    base: Array, differences: Array, label: Array, weight: Array, prior: Array
) -> Array:
    """Return the most probable convex weights in `base + differences @ weights`."""
    weights = prior.copy()
    # Each direction moves weight between two members; the base member holds the remainder.
    axes = np.eye(len(prior) + 1)[:, :-1]
    directions = [first - second for first, second in combinations(axes, 2)]
    for _ in range(4):
        probability = compute_sigmoid(base + differences @ weights)
        curvature = weight * probability * (1 - probability)
        hessian = differences.T @ (differences * curvature[:, None])
        moment = hessian @ weights + differences.T @ (weight * (label - probability))
        hessian += PRIOR_PRECISION * np.eye(len(prior))
        moment += PRIOR_PRECISION * prior
        for direction in directions * 10:  # exact line searches on the quadratic model
            step = direction @ (moment - hessian @ weights) / (direction @ hessian @ direction)
            shares = np.append(weights, 1 - weights.sum())
            changes = np.append(direction, -direction.sum())
            weights += direction * np.clip(
                step, -shares[changes.argmax()], shares[changes.argmin()]
            )
    return weights


class Ensemble(Component):
    """A convex combination of calibrated logits, weighted on queries that no member fitted."""

    def fit_parameters(self, training: TrainingSet) -> FitResult:
        inputs, queries = training.inputs, training.queries
        every_query = np.ones(len(queries), bool)
        is_held_out = np.column_stack(
            [inputs[name].get("is_validation", every_query) for name in PRIOR_WEIGHTS]
        )
        weights = fit_member_weights(
            base=inputs[BASE_MEMBER]["logit"],
            differences=_compute_differences(inputs) * is_held_out,
            label=queries.result,
            weight=get_decisive_weight(queries, training.weight),
            prior=np.array(list(PRIOR_WEIGHTS.values())) * is_held_out.any(axis=0),
        )
        weights *= is_held_out.any(axis=0)
        self.parameters = {"member_weights": weights}
        shares = {BASE_MEMBER: 1 - weights.sum()} | dict(zip(PRIOR_WEIGHTS, weights, strict=True))
        return FitResult(
            self.compute_signals(queries, inputs),
            {f"weight_{name}": float(share) for name, share in shares.items()},
        )

    def compute_signals(self, matches: Matches, inputs: Inputs) -> Arrays:
        base = inputs[BASE_MEMBER]
        correction = _compute_differences(inputs) @ self.parameters["member_weights"]
        # The other members do not explain their logits, so their correction is divided among the
        # filter's contributions in proportion to their sizes; if all are zero, it goes to skill.
        shares = np.abs(base["contributions"])
        shares[:, SIDE] = 0.0
        shares[:, 0] += 1e-9
        shares /= shares.sum(axis=1, keepdims=True)
        return {
            "logit": base["logit"] + correction,
            "logit_variance": base["logit_variance"],
            "contributions": base["contributions"] + shares * correction[:, None],
        }


def _compute_differences(inputs: Inputs) -> Array:
    """Return (match, member) logits less the skill filter's."""
    base = inputs[BASE_MEMBER]["logit"]
    return np.column_stack([inputs[name]["logit"] - base for name in PRIOR_WEIGHTS])
