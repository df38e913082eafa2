"""The utility of a match: equation 13 or 1 of the OptMatch paper, less penalties."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from optmatch_ml.arrays import Array
from optmatch_ml.planner.pool import Pool
from optmatch_ml.planner.settings import QueueRules
from optmatch_warehouse.errors import OptMatchError

type PlayerUtility = Callable[[pl.DataFrame], ArrayLike]
"""Maps a frame with one row per player per candidate match to one utility per row.

Its columns are `candidate`, `team`, `player_id`, `skill`, `wait_seconds`, and the `win_probability`
of the player's team.
"""

THRESHOLD_DECLINE = 0.5
OVERDUE_PRIORITY = 100.0
MIN_TOLERANCE = 0.02
MAX_TOLERANCE = 0.05
TOLERANCE_PER_UNCERTAINTY = 0.15
"""A predicted imbalance this far inside the model's error adds about 1% to the true imbalance."""


def compute_closeness(win_probability: Array, loss_probability: Array) -> Array:
    """Return equation 13: one less the absolute expected outcome, a win being 1 and a loss -1."""
    closeness: Array = 1 - np.abs(win_probability - loss_probability)
    return closeness


@dataclass(frozen=True)
class Objective:
    """What the search maximizes. Methods take (match, 2 * team size) rosters."""

    pool: Pool
    rules: QueueRules
    player_utility: PlayerUtility | None = None

    @cached_property
    def party_load(self) -> Array:
        """(player,) its sum over a team is 1 for a full party, and 0 for solo players."""
        team_size = self.pool.team_size
        load: Array = (self.pool.player_inputs.party_size - 1) / max(team_size * (team_size - 1), 1)
        return load

    @cached_property
    def ticket_threshold(self) -> Array:
        """(ticket,) the minimum utility of a match, if this ticket has waited longest in it."""
        threshold = self.rules.min_utility - THRESHOLD_DECLINE * self.pool.wait_fraction
        return np.where(self.pool.is_overdue, -np.inf, threshold)

    @cached_property
    def ticket_priority(self) -> Array:
        """(ticket,) the value of matching this ticket now, beyond its match's utility."""
        pool = self.pool
        return self.rules.wait_weight * pool.wait_fraction + OVERDUE_PRIORITY * pool.is_overdue

    @cached_property
    def search_radius(self) -> Array:
        """(ticket,) the skill distance at which the spread penalty alone fails the threshold."""
        if self.player_utility or not self.rules.spread_weight:
            return np.full(len(self.pool.size), np.inf)
        allowed_spread: Array = (1 - self.ticket_threshold) / self.rules.spread_weight
        return allowed_spread * self.pool.skill_range

    def compute_threshold(self, rosters: Array) -> Array:
        """Return the minimum utility of each match."""
        threshold: Array = self.ticket_threshold[self.pool.player_ticket[rosters]].min(axis=1)
        return threshold

    def meets_threshold(self, rosters: Array, utility: Array) -> Array:
        """Return whether each match may start."""
        return utility >= self.compute_threshold(rosters)

    def compute_shortfall(self, rosters: Array, utility: Array) -> Array:
        """Return the most that another split of each roster could add; 0 within the tolerance."""
        if self.player_utility:  # which has no known maximum
            return np.ones(len(rosters))
        shortfall = 1 - utility - self.compute_group_penalty(rosters)
        tolerance = TOLERANCE_PER_UNCERTAINTY * self._compute_uncertainty(rosters)
        return np.where(shortfall > tolerance.clip(MIN_TOLERANCE, MAX_TOLERANCE), shortfall, 0.0)

    def compute_group_penalty(self, rosters: Array) -> Array:
        """Return the spread and uncertainty penalties, which every split of a roster shares."""
        pool, rules = self.pool, self.rules
        spread = np.ptp(pool.skill[rosters], axis=1) / pool.skill_range
        uncertainty = self._compute_uncertainty(rosters)
        penalty: Array = rules.spread_weight * spread + rules.uncertainty_weight * uncertainty
        return penalty

    def compute_party_penalty(self, rosters: Array, signs: Array) -> Array:
        """Return (match, split) penalties, given each slot's side as (slot, split) signs."""
        penalty: Array = self.rules.party_weight * np.abs(self.party_load[rosters] @ signs)
        return penalty

    def compute_satisfaction(self, rosters: Array, win: Array, loss: Array) -> Array:
        """Return the closeness, or the mean of `player_utility` over each match's players."""
        if self.player_utility is None:
            return compute_closeness(win, loss)
        pool, players = self.pool, rosters.ravel()
        wait_seconds = np.array([ticket.wait_seconds for ticket in pool.tickets], np.float64)
        frame = pl.DataFrame(
            {
                "candidate": np.arange(rosters.size) // rosters.shape[1],
                "team": np.arange(rosters.size) // pool.team_size % 2,
                "player_id": pl.Series(pool.player_ids.tolist()).gather(players),
                "skill": pool.skill[players],
                "wait_seconds": wait_seconds[pool.player_ticket[players]],
                "win_probability": np.repeat(np.column_stack([win, loss]), pool.team_size),
            }
        )
        values = np.asarray(self.player_utility(frame), np.float64)
        if values.shape != players.shape or not np.isfinite(values).all():
            raise OptMatchError(
                f"player_utility must return {len(frame)} finite values, one per row; "
                f"got shape {values.shape} with {np.sum(~np.isfinite(values))} non-finite values"
            )
        satisfaction: Array = values.reshape(rosters.shape).mean(axis=1)
        return satisfaction

    def _compute_uncertainty(self, rosters: Array) -> Array:
        """Return the closeness lost at one standard deviation of the skill difference."""
        variance = self.pool.skill_variance[rosters].sum(axis=1) / self.pool.team_size**2
        uncertainty: Array = np.tanh(np.sqrt(variance) / 2)
        return uncertainty
