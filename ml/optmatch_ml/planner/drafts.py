"""Section 4.5 of the OptMatch paper: each tier's candidate splits come from drafts."""

from functools import cache

import numpy as np

from optmatch_ml.arrays import Array
from optmatch_ml.planner.splits import (
    Predictor,
    Splits,
    Units,
    choose_splits,
    rank_splits,
    score_splits,
)
from optmatch_ml.planner.utility import Objective

RANDOM_DRAFT_COUNT = 6


@cache
def list_drafts(team_size: int) -> Splits:
    """Return the splits that result when two captains pick from a roster sorted by ability.

    The orders are alternating, snake, and with the first pick of each round drawn at random.
    """
    generator = np.random.default_rng(team_size)
    first_picks = np.vstack(
        [
            np.zeros(team_size, np.int64),
            np.arange(team_size) % 2,
            generator.integers(2, size=(RANDOM_DRAFT_COUNT, team_size)),
        ]
    )
    side = np.stack([first_picks, 1 - first_picks], axis=2).reshape(len(first_picks), -1)
    return Splits(np.unique(side ^ side[:, :1], axis=0))


def choose_drafts(objective: Objective, predict: Predictor, rosters: Array) -> Units:
    """Return each roster under its best draft, or under another split if no draft is feasible."""
    drafts = list_drafts(objective.pool.team_size)
    by_ability = np.sort(rosters, axis=1)  # a pool's players are in order of their tickets' skill
    ranking = rank_splits(objective, by_ability, drafts, len(drafts.side))
    units = score_splits(objective, predict, by_ability, drafts, ranking)
    if len(undrafted := np.flatnonzero(np.isinf(units.utility))):
        fallback = choose_splits(objective, predict, rosters[undrafted], len(drafts.side))
        units.assign(undrafted, fallback)
    return units
