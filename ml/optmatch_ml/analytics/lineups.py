"""The best subsets of a roster, by the champion's win probability."""

from collections.abc import Callable, Iterable
from itertools import combinations, islice
from math import comb

import numpy as np

from optmatch_ml.arrays import Array

MAX_ROW_COUNT = 20_000
"""The most members, over all candidate line-ups, that one step of the search scores."""
MAX_SWAP_COUNT = 8

type Lineup = tuple[int, ...]
"""Ascending indices into the roster."""


def search_lineups(
    predict: Callable[[Array], Array], skill: Array, role: Array, required: list[int], size: int
) -> dict[Lineup, float]:
    """Return line-ups of `size` that include `required`, with their probabilities, best first.

    `predict` scores (line-up, size) indices. Only the line-ups that cover the most distinct `role`
    codes are returned. A small roster is searched exhaustively, and a large one by single swaps,
    starting from the most skilled members.
    """
    optional = [index for index in np.argsort(-skill).tolist() if index not in required]
    open_count, max_lineup_count = size - len(required), max(MAX_ROW_COUNT // size, 1)
    # The most skilled member of each uncovered role comes first.
    best_by_role = {role[index]: index for index in reversed(required + optional)}.values()
    optional.sort(key=lambda index: index not in best_by_role)
    role_count = len(set(role[required + optional[:open_count]]))
    scores: dict[Lineup, float] = {}

    def score_candidates(candidates: Iterable[Lineup]) -> Lineup:
        complete = (tuple(sorted((*required, *members))) for members in candidates)
        eligible = (
            lineup
            for lineup in complete
            if lineup not in scores and len(set(role[list(lineup)])) == role_count
        )
        lineups = list(islice(eligible, max_lineup_count))
        if lineups:
            scores.update(zip(lineups, predict(np.array(lineups)).tolist(), strict=True))
        return max(scores, key=scores.__getitem__)

    if comb(len(optional), open_count) <= max_lineup_count:
        score_candidates(combinations(optional, open_count))
    else:
        best = score_candidates([tuple(optional[:open_count])])
        for _ in range(MAX_SWAP_COUNT):
            members = [index for index in optional if index in best]
            swaps = (  # the most promising first, in case not all are scored
                (*members[:position], substitute, *members[position + 1 :])
                for substitute in optional
                if substitute not in best
                for position in reversed(range(open_count))
            )
            if (improved := score_candidates(swaps)) == best:
                break
            best = improved
    return dict(sorted(scores.items(), key=lambda item: -item[1]))
