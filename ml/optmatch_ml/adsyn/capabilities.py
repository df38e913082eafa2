"""Section 4.5.2: the least-squares capabilities of a fixed graph, with a ridge penalty."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse import csr_array

from optmatch_ml.adsyn.observations import Observations
from optmatch_ml.adsyn.synergy import compute_coefficients
from optmatch_ml.arrays import Array

MIN_RIDGE = 1e-5  # selects the minimum-norm solution where capabilities are not identifiable
RIDGE_GRID = np.geomspace(1e-2, 1e5, 57)  # in observations per agent
RIDGE_PRIOR_MEDIAN = 30.0
RIDGE_PRIOR_LOG_DEVIATION = 1.5


@dataclass(frozen=True)
class LinearSystem:
    """One equation per observation, scaled by the square root of its weight."""

    design: csr_array  # (row, agent)
    target: Array  # (row,)

    def compute_normal_equations(self) -> tuple[Array, Array]:
        """Return the Gram matrix `X'X` and the moment vector `X'y`."""
        return (self.design.T @ self.design).toarray(order="C"), self.design.T @ self.target


def build_linear_system(
    observations: Observations, distance: Array, compatibility: Array
) -> LinearSystem:
    """Return the equations that `observations` impose on the capabilities of this graph."""
    lineups, root_weight = observations.lineups, np.sqrt(observations.weight)
    values = compute_coefficients(lineups, distance, compatibility)
    values *= np.repeat(root_weight, lineups.row_size)
    shape = (len(observations), len(distance) + 1)
    design = csr_array((values, lineups.agent, lineups.row_offsets), shape, copy=True)
    design.sum_duplicates()
    return LinearSystem(design, observations.target * root_weight)


def solve_capabilities(gram: Array, moment: Array, ridge: float) -> Array:
    """Return the capabilities that minimize the squared error plus `ridge * |C| ** 2`."""
    penalized = gram.copy()
    penalized.flat[:: len(gram) + 1] += ridge
    # The transpose is in Fortran order, which LAPACK factorizes in place.
    factor = cho_factor(penalized.T, lower=True, overwrite_a=True, check_finite=False)
    return cho_solve(factor, moment, check_finite=False)


def select_ridge(observations: Observations, system: LinearSystem) -> float:
    """Return the penalty with the highest marginal likelihood, under a weak log-normal prior."""
    gram, moment = system.compute_normal_equations()
    square_sum = system.target @ system.target
    if not square_sum or not gram.any():
        return 1.0
    mean_square_coefficient = np.mean(system.design.data**2) / observations.weight.mean()
    ridge = RIDGE_GRID * mean_square_coefficient
    eigenvalues, eigenvectors = np.linalg.eigh(gram)
    spectrum = np.maximum(eigenvalues, 0) + ridge[:, None]  # (ridge, agent)
    residual = square_sum - ((moment @ eigenvectors) ** 2 / spectrum).sum(axis=1)
    deviance = (
        observations.recency.sum() * np.log(residual)
        + np.log(spectrum / ridge[:, None]).sum(axis=1)
        + (np.log(RIDGE_GRID / RIDGE_PRIOR_MEDIAN) / RIDGE_PRIOR_LOG_DEVIATION) ** 2
    )
    return float(ridge[deviance.argmin()])
