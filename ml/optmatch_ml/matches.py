"""The array form of a match log, which every model reads."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from optmatch_ml.arrays import Array, Arrays, compute_offsets, expand_ranges
from optmatch_warehouse.schemas import StrictModel

MISSING = -1
"""The code of an anonymous player, a hero that is not picked yet, or any other absent value."""


class Layout(StrictModel):
    """The columns that a game's log has. They are fixed when a model's parameters are fitted."""

    has_players: bool
    has_heroes: bool
    has_scores: bool
    statistic_names: tuple[str, ...] = ()
    prematch_names: tuple[str, ...] = ()
    side_pairs: tuple[tuple[str, str], ...] = ()
    """Sorted label pairs that recur, such as ("away", "home"), and so may carry an advantage."""


@dataclass(frozen=True)
class Stints:
    """Intervals with unchanged line-ups. The side axis has the order of the match's sides."""

    match_index: Array  # (stint,) ascending
    player: Array  # (stint, 2, lineup size)
    points: Array  # (stint, 2)
    duration_seconds: Array  # (stint,)

    def select_matches(self, indices: Array) -> Stints:
        """Return the stints of the matches at `indices`, with the matches renumbered from 0."""
        starts = np.searchsorted(self.match_index, indices)
        lengths = np.searchsorted(self.match_index, indices, side="right") - starts
        rows = expand_ranges(starts, lengths)
        return Stints(
            np.repeat(np.arange(len(indices)), lengths),
            self.player[rows],
            self.points[rows],
            self.duration_seconds[rows],
        )


@dataclass(frozen=True)
class Matches:
    """Matches in compressed sparse row form, one row per appearance.

    Side 0 is the one whose label sorts first. Side `s` of match `m` is team `2 * m + s`, and owns
    the rows `team_offsets[team]:team_offsets[team + 1]`.

    A code is `MISSING` or less than its entry in `cardinalities`. A code may belong to an id that
    a model has not learned yet, and several such ids may share the last code.
    """

    cardinalities: dict[str, int]  # keys: player, hero, role, and those of `context`
    team_offsets: Array  # (2 * match + 1,)

    time_days: Array  # (match,) days since 1970-01-01 on the game's clock
    period: Array  # (match,) a period is predicted whole, then learned
    age_days: Array  # (match,) time since the last match in the state that predicts this one
    context: Arrays  # side_pair, mode, map, patch, season, region: (match,) codes

    player: Array  # (row,)
    hero: Array  # (row,) equal to `player` where the layout has no heroes
    role: Array  # (row,)
    party_size: Array  # (row,)
    prematch: Array  # (row, prematch column), NaN where absent

    # Known only after the match; `hide_results` removes them before any prediction.
    result: Array  # (match,) 1 if side 0 won, 0 if it lost, 0.5 for a draw
    score: Array  # (match, 2), NaN where absent
    statistics: Array  # (row, statistic), NaN where absent
    stints: Stints | None = None

    def __len__(self) -> int:
        return len(self.time_days)

    @cached_property
    def team_size(self) -> Array:
        """(2 * match,) row count of each team."""
        return np.diff(self.team_offsets)

    @cached_property
    def row_team(self) -> Array:
        """(row,) team index: `row_team // 2` is the match and `row_team % 2` the side."""
        return np.repeat(np.arange(2 * len(self)), self.team_size)

    @property
    def margin(self) -> Array:
        """(match,) score of side 0 less that of side 1."""
        return self.score[:, 0] - self.score[:, 1]

    @property
    def relative_outcome(self) -> Array:
        """(match,) equation 2 of the OptMatch paper for side 0; 1, 0 or -1 without scores."""
        total = np.abs(self.score).sum(axis=1)
        relative = self.margin / np.where(total > 0, total, 1.0)
        return np.where(np.isnan(relative), 2 * self.result - 1, relative)

    def locate_rows(self, indices: Array) -> Array:
        """Return the row indices of the matches at `indices`, in that order."""
        starts = self.team_offsets[2 * indices]
        return expand_ranges(starts, self.team_offsets[2 * indices + 2] - starts)

    def select(self, selection: slice | Array) -> Self:
        """Return the matches in a contiguous slice, as views, or at an array of indices."""
        rows: slice | Array
        if isinstance(selection, slice):
            start, stop, _ = selection.indices(len(self))
            indices = np.arange(start, stop)
            rows = slice(self.team_offsets[2 * start], self.team_offsets[2 * stop])
            team_offsets = self.team_offsets[2 * start : 2 * stop + 1] - rows.start
        else:
            indices, rows = selection, self.locate_rows(selection)
            team_offsets = compute_offsets(self.team_size.reshape(-1, 2)[selection].ravel())
        return replace(
            self,
            team_offsets=team_offsets,
            time_days=self.time_days[selection],
            period=self.period[selection],
            age_days=self.age_days[selection],
            context={name: codes[selection] for name, codes in self.context.items()},
            player=self.player[rows],
            hero=self.hero[rows],
            role=self.role[rows],
            party_size=self.party_size[rows],
            prematch=self.prematch[rows],
            result=self.result[selection],
            score=self.score[selection],
            statistics=self.statistics[rows],
            stints=self.stints and self.stints.select_matches(indices),
        )

    def hide_results(self) -> Self:
        """Return these matches without any value that is known only after them."""
        return replace(
            self,
            result=np.full(len(self), np.nan),
            score=np.full((len(self), 2), np.nan),
            statistics=np.broadcast_to(np.float32(np.nan), self.statistics.shape),
            stints=None,
        )

    @cached_property
    def period_offsets(self) -> Array:
        """(period + 1,) match index at which each period starts, then the match count."""
        starts = np.flatnonzero(np.diff(self.period, prepend=self.period[:1] - 1))
        return np.append(starts, len(self))

    def iterate_periods(self) -> Iterator[Self]:
        """Yield the matches of each period in order."""
        for start, stop in pairwise(self.period_offsets):
            yield self.select(slice(start, stop))
