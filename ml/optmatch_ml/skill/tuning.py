"""The fit of the hyperparameters to a game, by predictive log loss on a window of its history."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from optmatch_ml.arrays import Array, compute_sigmoid
from optmatch_ml.calibration import compute_log_losses, fit_logistic
from optmatch_ml.skill.belief import Belief, Priors, create_belief
from optmatch_ml.skill.engine import Batch, iterate_steps
from optmatch_ml.skill.hyperparameters import Hyperprior
from optmatch_ml.skill.prediction import (
    compute_shrinkage,
    create_estimates,
    predict_matches,
)
from optmatch_ml.skill.update import Observations, update_belief

DIFFERENCE_STEP = 0.2
STEPS_PER_JACOBIAN = 4


@dataclass(frozen=True)
class TuningProblem:
    """A history and its queries with fixed covariates, so that a pass runs the belief alone."""

    history: Batch
    queries: Batch
    cutoff: Array
    weight: Array
    target: Array
    staleness: Array

    def compute_basis(self, priors: Priors, observations: Observations, slot_count: int) -> Array:
        """Return (query, 2) columns whose calibrated sum is the prediction under `priors`."""
        history, queries = self.history.design, self.queries.design
        arrays = create_belief(priors, slot_count)
        counts = {"players": history.rosters.player, "effects": history.effect_index}
        for name, indices in counts.items():
            arrays[name] = np.zeros((indices.max(initial=0) + 1, arrays[name].shape[1]))
        belief = Belief(**arrays)
        learned, predicted = create_estimates(history), create_estimates(queries)
        for first, last, start, stop in iterate_steps(self.history.matches, self.cutoff):
            predict_matches(belief, priors, queries, first, last, predicted)
            update_belief(belief, priors, history, observations, start, stop, learned)
        score = predicted.terms.sum(axis=1) * compute_shrinkage(predicted)
        return np.column_stack([score, score * self.staleness])

    def compute_loss(self, basis: Array) -> tuple[float, Array]:
        """Return the total loss of `basis` after calibration, and the calibration."""
        coefficients = fit_logistic(basis, self.target, self.weight, 1.0)
        losses = compute_log_losses(basis @ coefficients, self.target)
        return float(self.weight @ losses), coefficients


def tune_hyperparameters(
    problem: TuningProblem,
    hyperpriors: dict[str, Hyperprior],
    run_filter: Callable[[dict[str, float]], Array],
    iteration_count: int,
) -> dict[str, float]:
    """Maximize the posterior by damped Gauss-Newton steps; `run_filter` returns a basis.

    Each finite-difference Jacobian serves several steps, with Broyden's update between them.
    """

    def decode_point(point: Array) -> dict[str, float]:
        pairs = zip(hyperpriors.items(), point, strict=True)
        return {name: hyperprior.decode_value(value) for (name, hyperprior), value in pairs}

    size = len(hyperpriors)
    if not size or not iteration_count:
        return {}
    point = np.zeros(size)
    basis = run_filter(decode_point(point))
    loss, coefficients = problem.compute_loss(basis)
    probability = compute_sigmoid(basis @ coefficients)
    # A soft target is less noisy than a binary one, so the prior counts for less against it.
    prior_weight = np.average((problem.target - probability) ** 2, weights=problem.weight)
    prior_weight /= np.average(probability * (1 - probability), weights=problem.weight)
    prior_weight = max(prior_weight, 0.1)
    for _ in range(iteration_count):
        shifted = (
            run_filter(decode_point(point + DIFFERENCE_STEP * axis)) for axis in np.eye(size)
        )
        jacobian = np.column_stack([(each - basis) @ coefficients for each in shifted])
        jacobian /= DIFFERENCE_STEP
        damping = 0.5
        for _ in range(STEPS_PER_JACOBIAN):
            probability = compute_sigmoid(basis @ coefficients)
            design = np.hstack([jacobian, basis])
            curvature = problem.weight * probability * (1 - probability)
            hessian = design.T @ (design * curvature[:, None])
            hessian += (1 + damping) * prior_weight * np.eye(design.shape[1])
            gradient = design.T @ (problem.weight * (problem.target - probability))
            gradient[:size] -= prior_weight * point
            step = np.linalg.solve(hessian, gradient)[:size]
            step /= max(1.0, np.abs(step).max())
            trial = run_filter(decode_point(point + step))
            error = (trial - basis) @ coefficients - jacobian @ step
            jacobian += np.outer(error, step) / (step @ step + 1e-9)
            trial_loss, trial_coefficients = problem.compute_loss(trial)
            if trial_loss + prior_weight * (point + step / 2) @ step < loss:
                point, basis = point + step, trial
                loss, coefficients = trial_loss, trial_coefficients
                damping /= 2
            else:
                damping = 6 * damping + 1
    return decode_point(point)
