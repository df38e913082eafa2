"""The stages of a plan: group tickets, split the groups, swap tickets, and apply the threshold."""

import time
from dataclasses import dataclass
from functools import partial

import numpy as np

from optmatch_ml.arrays import Array
from optmatch_ml.planner.drafts import choose_drafts
from optmatch_ml.planner.grouping import group_tickets
from optmatch_ml.planner.max_wait import match_overdue_tickets
from optmatch_ml.planner.splits import (
    Predictor,
    Units,
    choose_splits,
    list_splits,
    predict_additive,
    rank_splits,
    score_splits,
)
from optmatch_ml.planner.swaps import SwapBudget, swap_tickets
from optmatch_ml.planner.utility import Objective

# Shares of the champion's budget.
FIRST_SPLIT_SHARE = 0.25
FURTHER_SPLIT_SHARE = 0.5
SWAP_SHARE = 0.25
MIN_BUDGET_MATCH_COUNT = 50
"""A smaller queue gets the budget of this many matches."""

ADDITIVE_ROUND_COUNT = 3
SWAP_SPLIT_COUNT = 5
MIN_SWAP_RATE = 0.1
"""Swaps per unit in a round, below which a further round is not worth its time."""


@dataclass
class Search:
    """One search. The same inputs give the same result, unless `deadline` passes."""

    objective: Objective
    predict: Predictor
    candidates_per_match: int
    deadline: float  # on the monotonic clock
    timed_out: bool = False

    def find_units(self) -> tuple[Units, Units]:
        """Return the plan's matches, and the candidates that failed their threshold."""
        objective, pool = self.objective, self.objective.pool
        is_free = pool.is_playable
        units = self._optimize_rosters(group_tickets(objective, is_free), is_free)
        is_accepted = objective.meets_threshold(units.rosters, units.utility)
        if not is_accepted.all():
            # An outlier can spoil its neighbors' unit, so they are grouped again from the median.
            is_free = pool.exclude_rosters(is_free, units.rosters[is_accepted])
            regrouped = self._split_rosters(group_tickets(objective, is_free, from_extremes=False))
            units = Units.concatenate([units, regrouped])
            is_accepted = objective.meets_threshold(units.rosters, units.utility)
        # Last, and whatever the deadline, since any later change could break the rule again.
        is_free = pool.exclude_rosters(is_free, units.rosters[is_accepted])
        rosters, solver_timed_out = match_overdue_tickets(pool, is_free)
        self.timed_out |= solver_timed_out
        accepted = Units.concatenate([units.select(is_accepted), self._split_rosters(rosters)])
        return accepted, units.select(~is_accepted)

    def _has_time_remaining(self) -> bool:
        """Return whether time remains for an optional stage, and record it if not."""
        has_time = time.monotonic() < self.deadline
        self.timed_out |= not has_time
        return has_time

    def _split_rosters(self, rosters: Array) -> Units:
        """Return each roster under its best split, with no swaps."""
        if not len(rosters):
            return Units(rosters, np.zeros(0), np.zeros(0))
        if self.objective.rules.strategy == "paper":
            return choose_drafts(self.objective, self.predict, rosters)
        return choose_splits(self.objective, self.predict, rosters, self.candidates_per_match)

    def _optimize_rosters(self, rosters: Array, is_free: Array) -> Units:
        objective = self.objective
        if not len(rosters) or objective.rules.strategy == "paper":
            return self._split_rosters(rosters)
        budget_match_count = max(len(rosters), MIN_BUDGET_MATCH_COUNT)
        additive = partial(predict_additive, objective.pool)
        units = choose_splits(objective, additive, rosters, 1)
        swaps = SwapBudget(2 * budget_match_count, split_count=1)
        for _ in range(ADDITIVE_ROUND_COUNT):
            if not self._has_time_remaining():
                break
            swap_count = swap_tickets(objective, additive, units, is_free, swaps)
            if swap_count < MIN_SWAP_RATE * len(rosters):
                break

        budget = self.candidates_per_match * budget_match_count
        units = self._rescore_splits(units.rosters, budget)
        split_count = min(SWAP_SPLIT_COUNT, len(list_splits(objective.pool.team_size).side))
        swaps = SwapBudget(int(SWAP_SHARE * budget) // (2 * split_count), split_count)
        if self._has_time_remaining():
            swap_tickets(objective, self.predict, units, is_free, swaps)
        return units

    def _rescore_splits(self, rosters: Array, budget: int) -> Units:
        """Score every roster's best additive splits, then further ones where it is still uneven."""
        objective, splits = self.objective, list_splits(self.objective.pool.team_size)
        first_count = (
            int(FIRST_SPLIT_SHARE * budget / len(rosters)) if self._has_time_remaining() else 1
        )
        first_count = max(first_count, 1)
        further_count = int(FURTHER_SPLIT_SHARE * budget / len(rosters))
        ranking = rank_splits(objective, rosters, splits, first_count + further_count)
        units = score_splits(objective, self.predict, rosters, splits, ranking[:, :first_count])
        uneven = np.flatnonzero(objective.compute_shortfall(rosters, units.utility))
        further = ranking[uneven, first_count:]
        if further.size and self._has_time_remaining():
            refined = score_splits(objective, self.predict, rosters[uneven], splits, further)
            is_better = refined.utility > units.utility[uneven]
            units.assign(uneven[is_better], refined.select(is_better))
        return units
