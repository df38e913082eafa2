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

# Shares of the champion's candidate budget.
FIRST_SPLIT_SHARE = 0.45
FURTHER_SPLIT_SHARE = 0.25
SWAP_SHARE = 0.3

REFINED_FRACTION = 0.3
ADDITIVE_ROUND_COUNT = 4
CHAMPION_ROUND_COUNT = 2
MIN_ADDITIVE_SWAP_COUNT = 100
SWAP_SPLIT_COUNT = 5


@dataclass
class Search:
    """One search. The same inputs give the same result, unless `deadline` passes."""

    objective: Objective
    predict: Predictor
    candidate_count: int  # per 1,000 players
    deadline: float  # on the monotonic clock
    timed_out: bool = False

    def find_units(self) -> tuple[Units, Units]:
        """Return the plan's matches, and the candidates that failed their threshold."""
        objective, pool = self.objective, self.objective.pool
        is_free = pool.is_playable
        accepted, rejected = [], []
        # An outlier at an extreme can spoil its neighbours' unit, so they get a second pass.
        for from_extremes in (True, False):
            units = self._optimize_rosters(
                group_tickets(objective, is_free, from_extremes), is_free
            )
            is_accepted = units.utility >= objective.compute_threshold(units.rosters)
            accepted.append(units.select(is_accepted))
            rejected.append(units.select(~is_accepted))
            is_free = pool.exclude_rosters(is_free, accepted[-1].rosters)
            if is_accepted.all():
                break
        # Last, and whatever the deadline, since any later change could break the rule again.
        rosters, solver_timed_out = match_overdue_tickets(pool, is_free)
        self.timed_out |= solver_timed_out
        accepted.append(self._optimize_rosters(rosters, is_free, allow_swaps=False))
        return Units.concatenate(accepted), Units.concatenate(rejected)

    def _check_deadline(self) -> bool:
        """Return whether time remains for an optional stage, and record it if not."""
        has_time = time.monotonic() < self.deadline
        self.timed_out |= not has_time
        return has_time

    def _optimize_rosters(self, rosters: Array, is_free: Array, allow_swaps: bool = True) -> Units:
        objective = self.objective
        if not len(rosters):
            return Units(rosters, np.zeros(0), np.zeros(0))
        if objective.rules.strategy == "paper":
            return choose_drafts(objective, self.predict, rosters)
        budget = self.candidate_count * max(rosters.size / 1000, 1.0)
        if not allow_swaps:
            return self._rescore_splits(rosters, budget)
        additive = partial(predict_additive, objective.pool)
        units = choose_splits(objective, additive, rosters, 1)
        swaps = SwapBudget(max(len(rosters), MIN_ADDITIVE_SWAP_COUNT), 1)
        self._run_swaps(additive, units, is_free, swaps, ADDITIVE_ROUND_COUNT)

        units = self._rescore_splits(units.rosters, budget)
        split_count = min(SWAP_SPLIT_COUNT, len(list_splits(objective.pool.team_size).side))
        swap_count = int(SWAP_SHARE * budget / (CHAMPION_ROUND_COUNT * 2 * split_count))
        swaps = SwapBudget(swap_count, split_count)
        self._run_swaps(self.predict, units, is_free, swaps, CHAMPION_ROUND_COUNT)
        return units

    def _run_swaps(
        self, predict: Predictor, units: Units, is_free: Array, budget: SwapBudget, round_count: int
    ) -> None:
        for _ in range(round_count):
            if not self._check_deadline():
                break
            if not swap_tickets(self.objective, predict, units, is_free, budget):
                break

    def _rescore_splits(self, rosters: Array, budget: float) -> Units:
        """Score every roster's best additive splits, then further ones of the least even."""
        objective, splits = self.objective, list_splits(self.objective.pool.team_size)
        refined_count = int(np.ceil(REFINED_FRACTION * len(rosters)))
        first_count = max(int(FIRST_SPLIT_SHARE * budget / len(rosters)), 1)
        further_count = int(FURTHER_SPLIT_SHARE * budget / refined_count)
        if not self._check_deadline():
            first_count, further_count = 1, 0
        ranking = rank_splits(objective, rosters, splits, first_count + further_count)
        units = score_splits(objective, self.predict, rosters, splits, ranking[:, :first_count])
        if ranking.shape[1] > first_count and self._check_deadline():
            split_utility = units.utility + objective.compute_group_penalty(rosters)
            worst = np.argsort(split_utility, kind="stable")[:refined_count]
            further = ranking[worst, first_count:]
            refined = score_splits(objective, self.predict, rosters[worst], splits, further)
            is_better = refined.utility > units.utility[worst]
            units.assign(worst[is_better], refined.select(is_better))
        return units
