"""Definitions 4.5 to 4.7: the synergy of two adversarial teams, which is linear in capabilities.

Summing the pairwise terms by agent gives

    S = sum over agents a of sign(a) * C[a] * sum over b != a of phi(d(a, b)) / pair count

where `b` ranges over both teams and `sign` is 1 for the first team and -1 for the second.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from optmatch_ml.adsyn.settings import AdSynSettings
from optmatch_ml.arrays import Array, compute_offsets, expand_ranges

POOLED_AGENT = 0
BLOCK_PAIR_COUNT = 2**18  # keeps temporary arrays within the processor's cache


@dataclass(frozen=True)
class Lineups:
    """Rows of two teams. Side `s` of row `r` is team `2 * r + s`, and has one slot per agent."""

    team_size: Array  # (2 * row,)
    agent: Array  # (slot,)

    def __len__(self) -> int:
        return len(self.team_size) // 2

    @cached_property
    def row_size(self) -> Array:
        """(row,) slot count of both teams."""
        return self.team_size[::2] + self.team_size[1::2]

    @cached_property
    def row_offsets(self) -> Array:
        """(row + 1,) first slot of each row, then the slot count."""
        return compute_offsets(self.row_size)

    @cached_property
    def slot_scale(self) -> Array:
        """(slot,) the sign of the slot's team, divided by its row's pair count."""
        pair_count = self.row_size * (self.row_size - 1) / 2
        return np.repeat(np.outer(1 / pair_count, [1, -1]).ravel(), self.team_size)

    def select(self, rows: Array) -> Lineups:
        """Return the rows at these indices."""
        slots = expand_ranges(self.row_offsets[rows], self.row_size[rows])
        return Lineups(self.team_size.reshape(-1, 2)[rows].ravel(), self.agent[slots])


def tabulate_compatibility(
    settings: AdSynSettings, vertex_count: int, mean_distance: float
) -> Array:
    """Return the compatibility function by distance. Entry 0 is its value at `mean_distance`.

    That entry serves pairs with no distance: the pooled agent's, and two copies of one hero.
    """
    distance = np.arange(vertex_count + 1.0)
    distance[0] = mean_distance
    if settings.compatibility == "decay":
        return np.exp2(-distance / settings.compatibility_half_life)
    return 1 / distance


def compute_coefficients(lineups: Lineups, distance: Array, compatibility: Array) -> Array:
    """Return the (slot,) factor of each agent's capability in definition 4.7 (section 4.5.2)."""
    agent_count = len(distance) + 1
    agent_distance = np.zeros((agent_count, agent_count), distance.dtype)
    agent_distance[1:, 1:] = distance
    totals = np.empty(len(lineups.agent))
    for size in np.unique(lineups.row_size):
        starts = lineups.row_offsets[:-1][lineups.row_size == size]
        for block in np.array_split(starts, 1 + len(starts) * size**2 // BLOCK_PAIR_COUNT):
            slots = block[:, None] + np.arange(size)
            agent = lineups.agent[slots]
            pair_distance = agent_distance.take(agent[:, :, None] * agent_count + agent[:, None, :])
            # The subtraction removes each slot's pair with itself.
            totals[slots] = compatibility.take(pair_distance) @ np.ones(size) - compatibility[0]
    coefficients: Array = totals * lineups.slot_scale
    return coefficients


def compute_synergy(
    lineups: Lineups, distance: Array, compatibility: Array, capability: Array
) -> Array:
    """Return definition 4.7's value for each row."""
    terms = compute_coefficients(lineups, distance, compatibility) * capability[lineups.agent]
    return np.add.reduceat(terms, lineups.row_offsets[:-1])


def classify_margins(margin: Array, draw_threshold: float) -> Array:
    """Return section 4.1's sign function: 1 for a win, -1 for a loss and 0 for a draw."""
    return np.where(np.abs(margin) >= draw_threshold, np.sign(margin), 0.0)
