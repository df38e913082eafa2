"""The least-squares fit of a graph's neighbor, by a low-rank update of the current fit.

A flip changes only the design matrix's columns for the vertices whose distances change: usually
two. With `E` selecting those columns and `D` their change, the Gram matrix becomes
`G + E H' + H E'`, where `H = X'D + E D'D / 2`. The Woodbury identity then gives the new inverse.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.blas import dgemm

from optmatch_ml.adsyn.capabilities import build_linear_system
from optmatch_ml.adsyn.graph import EdgeFlip
from optmatch_ml.adsyn.observations import Observations
from optmatch_ml.arrays import Array

REFRESH_INTERVAL = 500  # accepted flips between inversions, which discard rounding error


@dataclass(frozen=True)
class Neighbor:
    """A flip's effect on the fit. `column` counts the changed columns, and `rank` is twice that."""

    flip: EdgeFlip
    error: float
    rows: Array
    columns: Array
    design_change: Array  # D: (row, column)
    gram_change: Array  # H': (column, agent)
    moment: Array  # (agent,)
    capability: Array  # (agent,)
    projection: Array  # [E H]' inverse: (rank, agent)
    correction: Array  # (rank, agent); the inverse decreases by projection' correction


class IncrementalFit:
    """A graph with its least-squares capabilities and its training error.

    `error` is section 4.5.1's root-mean-square error, with the ridge penalty in the sum of squares.
    The pooled agent's compatibility is constant, so a flip changes only a few equations.
    """

    inverse: Array  # (agent, agent) of the penalized Gram matrix
    capability: Array  # (agent,)
    error: float

    def __init__(
        self, observations: Observations, distance: Array, compatibility: Array, ridge: float
    ) -> None:
        self.distance = distance.copy()
        self.compatibility = compatibility
        system = build_linear_system(observations, distance, compatibility)
        self.design, self.target = system.design.toarray(), system.target
        self.square_sum = float(self.target @ self.target)
        self.gram, self.moment = system.compute_normal_equations()
        self.gram += ridge * np.eye(len(self.gram))

        lineups = observations.lineups
        slots = lineups.agent, np.repeat(np.arange(len(lineups)), lineups.row_size)
        # (agent, row): copies in both teams, and copies in the first less those in the second
        self.count, self.signed_count = np.zeros((2, *self.design.T.shape), np.int16)
        np.add.at(self.count, slots, np.int16(1))
        np.add.at(self.signed_count, slots, np.sign(lineups.slot_scale).astype(np.int16))
        self.is_present = self.count > 0
        self.row_scale = lineups.slot_scale[lineups.row_offsets[:-1]] * np.sqrt(observations.weight)
        self.accepted_count = 0
        self._invert_gram()

    def evaluate_flip(self, flip: EdgeFlip) -> Neighbor | None:
        """Return the fit after `flip`, or None if no observation contains a changed pair."""
        left, right = flip.left + 1, flip.right + 1
        (rows,) = (self.is_present[left].any(axis=0) & self.is_present[right].any(axis=0)).nonzero()
        if not len(rows):
            return None
        columns = np.concatenate([left, right])
        change = self._compute_design_change(flip, rows, columns)
        column_count = len(columns)

        gram_change = change.T @ self.design[rows]
        gram_change[:, columns] += 0.5 * (change.T @ change)
        (touched,) = gram_change.any(axis=0).nonzero()
        projection = np.concatenate(
            [self.inverse[columns], gram_change[:, touched] @ self.inverse[touched]]
        )
        capacitance = np.concatenate([projection.T[columns], gram_change @ projection.T])
        diagonal = np.arange(2 * column_count)
        capacitance[diagonal, diagonal - column_count] += 1
        # Without this symmetry, rounding errors in the inverse grow from step to step.
        correction = np.linalg.inv(capacitance + capacitance.T) @ (2 * projection)

        moment_change = self.target[rows] @ change
        moment = self.moment.copy()
        moment[columns] += moment_change
        capability = self.capability + moment_change @ projection[:column_count]
        capability -= (projection @ moment) @ correction
        error = self._compute_error(moment, capability)
        return Neighbor(
            flip,
            error,
            rows,
            columns,
            change,
            gram_change,
            moment,
            capability,
            projection,
            correction,
        )

    def accept_neighbor(self, neighbor: Neighbor) -> None:
        """Make `neighbor`, which was evaluated from the current fit, the current fit."""
        neighbor.flip.apply(self.distance)
        self.design[neighbor.rows[:, None], neighbor.columns] += neighbor.design_change
        self.gram[neighbor.columns] += neighbor.gram_change
        self.gram[:, neighbor.columns] += neighbor.gram_change.T
        self.moment = neighbor.moment
        self.capability, self.error = neighbor.capability, neighbor.error
        # In place: allocating the product would cost more than the rest of the step.
        factors = neighbor.correction.T, neighbor.projection
        self.inverse = dgemm(-1.0, *factors, beta=1.0, c=self.inverse.T, overwrite_c=True).T
        self.accepted_count += 1
        if self.accepted_count % REFRESH_INTERVAL == 0:
            self._invert_gram()

    def _compute_design_change(self, flip: EdgeFlip, rows: Array, columns: Array) -> Array:
        before = self.distance[flip.left[:, None], flip.right]
        pair_change = self.compatibility[flip.distance] - self.compatibility[before]
        cells, left_count = (columns[:, None], rows), len(flip.left)
        count = self.count[cells]
        total_change = np.concatenate(
            [pair_change @ count[left_count:], pair_change.T @ count[:left_count]]
        )
        change: Array = (total_change * self.signed_count[cells] * self.row_scale[rows]).T
        return change

    def _invert_gram(self) -> None:
        self.inverse = np.linalg.inv(self.gram)
        self.capability = self.inverse @ self.moment
        self.error = self._compute_error(self.moment, self.capability)

    def _compute_error(self, moment: Array, capability: Array) -> float:
        mean_square = max(self.square_sum - float(moment @ capability), 0.0) / len(self.target)
        return float(mean_square**0.5)
