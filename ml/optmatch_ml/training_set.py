"""Point-in-time training queries: each asks for one match, from the state at an earlier cutoff."""

from dataclasses import dataclass, field, replace

import numpy as np

from optmatch_ml.arrays import Array, Arrays
from optmatch_ml.matches import MISSING, Layout, Matches

MAX_CURRENT_QUERIES = 100_000
MAX_STALE_QUERIES = 60_000
MAX_UNDRAFTED_QUERIES = 15_000
ROWS_PER_QUERY = 10  # with more rows per match, the three limits shrink in proportion
BURN_IN_FRACTION = 0.1
SNAPSHOT_COUNT = 24
SNAPSHOT_HORIZON_FRACTION = 0.25
STALE_WEIGHT = 0.3
UNDRAFTED_WEIGHT = 0.25


@dataclass(frozen=True)
class TrainingSet:
    """A history, and queries on it in ascending order of cutoff.

    A current query is cut off at the start of its match's period. A stale one is cut off at an
    earlier snapshot, which teaches a model how far to trust old state. An undrafted one has its
    heroes hidden, as in a queue.
    """

    history: Matches
    queries: Matches  # with results and scores, as labels, but with no statistics or stints
    match_index: Array  # (query,) index in `history`
    cutoff: Array  # (query,) count of `history` matches that the query's state has learned
    weight: Array  # (query,)
    inputs: dict[str, Arrays] = field(default_factory=dict)  # signals of each dependency

    @property
    def is_current(self) -> Array:
        """(query,) whether the query is cut off at the start of its match's period."""
        period = self.history.period
        is_current: Array = period[self.cutoff] == period[self.match_index]
        return is_current


def build_training_set(history: Matches, layout: Layout, seed: int) -> TrainingSet:
    """Select a bounded number of queries on the most recent matches of `history`."""
    generator = np.random.default_rng(seed)
    match_count = len(history)
    period_start = history.period_start
    scale = min(1.0, ROWS_PER_QUERY * match_count / len(history.player))
    first = max(int(BURN_IN_FRACTION * match_count), match_count - int(scale * MAX_CURRENT_QUERIES))
    current = np.arange(first, match_count)

    positions = first + np.linspace(0.1, 0.97, SNAPSHOT_COUNT) * len(current)
    snapshots = np.unique(period_start[positions.astype(int)])
    horizon = np.arange(
        np.clip(int(SNAPSHOT_HORIZON_FRACTION * match_count), 1, match_count - snapshots[0])
    )
    stale_cutoff = np.repeat(snapshots, len(horizon))
    stale = stale_cutoff + np.tile(horizon, len(snapshots))
    candidates = np.flatnonzero(stale < match_count)
    selected = np.sort(generator.permutation(candidates)[: int(scale * MAX_STALE_QUERIES)])
    stale, stale_cutoff = stale[selected], stale_cutoff[selected]

    has_draft = layout.has_players and layout.has_heroes
    undrafted_count = int(scale * MAX_UNDRAFTED_QUERIES) * has_draft
    undrafted = np.sort(generator.permutation(current)[:undrafted_count])

    match_index = np.concatenate([current, stale, undrafted])
    cutoff = np.concatenate([period_start[current], stale_cutoff, period_start[undrafted]])
    weight = np.concatenate(
        [
            np.full(len(current), 1 - STALE_WEIGHT),
            STALE_WEIGHT / np.bincount(stale, minlength=match_count)[stale],
            np.full(len(undrafted), UNDRAFTED_WEIGHT),
        ]
    )
    order = np.argsort(cutoff, kind="stable")
    match_index, cutoff = match_index[order], cutoff[order]
    queries = replace(history, statistics=history.statistics[:, :0], stints=None).select(
        match_index
    )
    is_undrafted = order >= len(current) + len(stale)
    queries = replace(
        queries,
        age_days=queries.time_days - history.time_days[np.maximum(cutoff - 1, 0)],
        hero=np.where(is_undrafted[queries.row_team // 2], MISSING, queries.hero),
    )
    return TrainingSet(history, queries, match_index, cutoff, weight[order])
