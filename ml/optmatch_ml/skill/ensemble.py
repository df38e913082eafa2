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
BASELINES = ("elo", "openskill")
NETWORK = "optmatch-net"
NETWORK_PRIOR_WEIGHT = 0.3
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
        logit, weight = inputs[BASE_MEMBER]["logit"], get_decisive_weight(queries, training.weight)
        differences = _compute_differences(inputs)[:, :-1]
        prior = np.zeros(len(BASELINES))
        weights = fit_member_weights(logit, differences, queries.result, weight, prior)

        # The network took gradient steps on all but its validation queries.
        logit, is_validation = logit + differences @ weights, inputs[NETWORK]["is_validation"]
        network_weight = fit_member_weights(
            base=logit,
            differences=(inputs[NETWORK]["logit"] - logit)[:, None],
            label=queries.result,
            weight=weight * is_validation,
            prior=np.array([NETWORK_PRIOR_WEIGHT * is_validation.any()]),
        )
        weights = np.append((1 - network_weight) * weights, network_weight)
        self.parameters = {"member_weights": weights}
        names = (*BASELINES, NETWORK, BASE_MEMBER)
        shares = dict(zip(names, [*weights, 1 - weights.sum()], strict=True))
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
    return np.column_stack([inputs[name]["logit"] - base for name in (*BASELINES, NETWORK)])
