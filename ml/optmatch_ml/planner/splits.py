"""The choice of each roster's two teams: an additive filter, then the champion in one batch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import cache, cached_property
from itertools import combinations
from typing import Self

import numpy as np

from optmatch_ml.arrays import Array, compile_kernel, compute_sigmoid
from optmatch_ml.planner.pool import Pool
from optmatch_ml.planner.utility import Objective, compute_closeness

MAX_EXHAUSTIVE_TEAM_SIZE = 6
SAMPLED_SPLIT_COUNT = 512
MAX_BLOCK_LENGTH = 5

type Predictor = Callable[[Array], tuple[Array, Array]]
"""Maps rosters to their first teams' win and loss probabilities."""


@dataclass(frozen=True)
class Splits:
    """Ways to divide the slots of any roster between two teams."""

    side: Array  # (split, slot) 0 or 1

    @cached_property
    def signs(self) -> Array:
        """(slot, split) 1 for the first team, and -1 for the second."""
        return np.ascontiguousarray(1.0 - 2.0 * self.side.T)

    @cached_property
    def slot_order(self) -> Array:
        """(split, slot) the permutation that applies each split to a roster."""
        return np.argsort(self.side, axis=1, kind="stable")


@dataclass(frozen=True)
class Units:
    """Scored rosters. Where a roster has no feasible split, its utility is minus infinity."""

    rosters: Array
    win_probability: Array
    utility: Array

    def select(self, selection: Array) -> Self:
        """Return the units at a mask or at indices."""
        return type(self)(*(getattr(self, field.name)[selection] for field in fields(self)))

    def assign(self, indices: Array, source: Self) -> None:
        """Overwrite the units at `indices` with those of `source`."""
        for field in fields(self):
            getattr(self, field.name)[indices] = getattr(source, field.name)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Return the units of all `parts`, in order."""
        names = [field.name for field in fields(cls)]
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))


@cache
def list_splits(team_size: int) -> Splits:
    """Return every split of a small roster, or a sample of those near a large one's own."""
    if team_size <= MAX_EXHAUSTIVE_TEAM_SIZE:
        others = combinations(range(1, 2 * team_size), team_size - 1)
        first_teams = np.array([(0, *slots) for slots in others])
    else:
        generator = np.random.default_rng(team_size)
        orders = np.tile(np.arange(2 * team_size).reshape(2, -1), (SAMPLED_SPLIT_COUNT, 1, 1))
        for order in orders[1:]:
            for _ in range(generator.integers(1, 5)):
                # Blocks of adjacent slots are exchanged, so that whole parties can move.
                length = min(generator.geometric(0.7), MAX_BLOCK_LENGTH)
                slots = generator.integers(team_size - length + 1, size=(2, 1)) + np.arange(length)
                order[0, slots[0]], order[1, slots[1]] = order[1, slots[1]], order[0, slots[0]]
        first_teams = orders[:, 0]
    side = np.ones((len(first_teams), 2 * team_size), np.int8)
    np.put_along_axis(side, first_teams, 0, axis=1)
    return Splits(np.unique(side ^ side[:, :1], axis=0))


def predict_additive(pool: Pool, rosters: Array) -> tuple[Array, Array]:
    """Return the win and loss probabilities that the teams' mean strengths imply."""
    win = compute_sigmoid(pool.strength[rosters] @ _get_roster_signs(pool)[:, 0] / pool.team_size)
    return win, 1 - win


def find_allowed_splits(pool: Pool, rosters: Array, splits: Splits) -> Array:
    """Return (roster, split) flags: parties are whole, roles fit, and new players are divided."""
    tickets = pool.player_ticket[rosters]
    is_same_ticket = (tickets[:, 1:] == tickets[:, :-1]).astype(np.float64)
    is_allowed: Array = is_same_ticket @ np.abs(np.diff(splits.signs, axis=0)) == 0
    if len(pool.roles.capacity):
        _exclude_role_conflicts(
            is_allowed, rosters, splits.slot_order, pool.roles.load, pool.roles.capacity
        )
    imbalance = np.where(is_allowed, np.abs(pool.is_new[rosters] @ splits.signs), np.inf)
    is_allowed &= imbalance == imbalance.min(axis=1, keepdims=True)
    return is_allowed


def rank_splits(objective: Objective, rosters: Array, splits: Splits, count: int) -> Array:
    """Return each roster's best `count` splits by additive skill, best first; -1 pads a row."""
    pool = objective.pool
    is_allowed = find_allowed_splits(pool, rosters, splits)
    win = compute_sigmoid(pool.strength[rosters] @ splits.signs / pool.team_size)
    if objective.player_utility is None:
        score = compute_closeness(win, 1 - win)
    else:
        rows, columns = np.nonzero(is_allowed)
        candidates = rosters[rows[:, None], splits.slot_order[columns]]
        score, win = np.zeros(win.shape), win[is_allowed]
        score[is_allowed] = objective.compute_satisfaction(candidates, win, 1 - win)
    cost = np.where(
        is_allowed, objective.compute_party_penalty(rosters, splits.signs) - score, np.inf
    )
    ranking = cost.argmin(axis=1, keepdims=True) if count == 1 else np.argsort(cost)[:, :count]
    return np.where(np.take_along_axis(is_allowed, ranking, axis=1), ranking, -1)


def score_splits(
    objective: Objective, predict: Predictor, rosters: Array, splits: Splits, ranking: Array
) -> Units:
    """Return each roster under its best split in `ranking`, by one call to `predict`."""
    is_listed = ranking >= 0
    candidates = rosters[np.arange(len(rosters))[:, None, None], splits.slot_order[ranking]]
    win_probability, utility = np.zeros(ranking.shape), np.full(ranking.shape, -np.inf)
    if len(listed := candidates[is_listed]):
        win, loss = predict(listed)
        party_penalty = objective.compute_party_penalty(listed, _get_roster_signs(objective.pool))
        win_probability[is_listed] = win
        utility[is_listed] = objective.compute_satisfaction(listed, win, loss) - party_penalty[:, 0]
    best = np.arange(len(rosters)), utility.argmax(axis=1)
    group_penalty = objective.compute_group_penalty(rosters)
    return Units(candidates[best], win_probability[best], utility[best] - group_penalty)


def choose_splits(objective: Objective, predict: Predictor, rosters: Array, count: int) -> Units:
    """Return each roster under the best by `predict` of its top `count` additive splits."""
    splits = list_splits(objective.pool.team_size)
    ranking = rank_splits(objective, rosters, splits, count)
    return score_splits(objective, predict, rosters, splits, ranking)


@compile_kernel
def _exclude_role_conflicts(
    is_allowed: Array, rosters: Array, slot_order: Array, load: Array, capacity: Array
) -> None:
    """Clear the flag of each split in which either team exceeds a role limit."""
    team_size = rosters.shape[1] // 2
    slot_load = np.full(2 * team_size, 0)
    remaining = np.full(len(slot_order), 0)  # the splits that meet the limits so far
    for roster in range(len(rosters)):
        count = 0
        for split in range(len(slot_order)):
            remaining[count] = split
            count += is_allowed[roster, split]
        for limit in range(len(capacity)):
            excess = -capacity[limit]
            for slot in range(2 * team_size):
                slot_load[slot] = load[rosters[roster, slot], limit]
                excess += slot_load[slot]
            if excess <= 0:
                continue
            previous_count, count = count, 0
            for index in range(previous_count):
                split, first_load = remaining[index], 0
                for slot in range(team_size):
                    first_load += slot_load[slot_order[split, slot]]
                is_allowed[roster, split] = excess <= first_load <= capacity[limit]
                remaining[count] = split
                count += is_allowed[roster, split]


def _get_roster_signs(pool: Pool) -> Array:
    return np.repeat([[1.0], [-1.0]], pool.team_size, axis=0)
