"""The array form of a match log, which every model reads."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Literal, Self

import numpy as np

from optmatch_ml.arrays import Array, Arrays, compute_offsets, expand_ranges
from optmatch_warehouse.schemas import StrictModel

MISSING = -1
"""The code of an anonymous player, a hero that is not picked yet, or any other absent value."""
CONTEXT_COLUMNS = ("mode", "map", "patch", "season", "region")
MAX_MODE_COUNT = 32
"""Further modes share the pooled parameters of a model."""

type MemberKind = Literal["player", "hero"]


class Layout(StrictModel):
    """The columns that a game's log has. They are fixed when a model's parameters are fitted."""

    has_players: bool
    has_heroes: bool
    has_scores: bool
    statistic_names: tuple[str, ...] = ()
    prematch_names: tuple[str, ...] = ()
    side_pairs: tuple[tuple[str, str], ...] = ()
    """Sorted label pairs that recur, such as ("away", "home"), and so may carry an advantage."""

    @property
    def member_kind(self) -> MemberKind:
        """What a model rates: players, or heroes in a log of drafts."""
        return "player" if self.has_players else "hero"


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

    Side 0 is the one whose lower-case label sorts first. Side `s` of match `m` is team `2 * m + s`,
    and owns the rows `team_offsets[team]:team_offsets[team + 1]`.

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

    @classmethod
    def build_unplayed(
        cls, cardinalities: dict[str, int], layout: Layout, player: Array, time_days: float
    ) -> Self:
        """Return undrafted matches with no context, of (match, 2, team size) `player` codes."""
        match_count, _, team_size = player.shape
        missing = np.full(player.size, MISSING)
        return cls(
            cardinalities=cardinalities,
            team_offsets=np.arange(2 * match_count + 1) * team_size,
            time_days=np.full(match_count, time_days),
            period=np.zeros(match_count, np.int64),
            age_days=np.zeros(match_count),
            context=dict.fromkeys(("side_pair", *CONTEXT_COLUMNS), missing[:match_count]),
            player=player.ravel(),
            hero=missing if layout.has_heroes else player.ravel(),
            role=missing,
            party_size=np.ones(player.size, np.int64),
            prematch=np.full((player.size, len(layout.prematch_names)), np.nan, np.float32),
            result=np.full(match_count, np.nan),
            score=np.full((match_count, 2), np.nan),
            statistics=np.zeros((player.size, 0), np.float32),
        )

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
    def match_size(self) -> Array:
        """(match,) row count of both sides."""
        return np.diff(self.team_offsets[::2])

    @property
    def mode_count(self) -> int:
        """The number of modes that a model gives parameters of their own."""
        return min(self.cardinalities["mode"] - 1, MAX_MODE_COUNT)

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

    def get_codes(self, kind: MemberKind) -> Array:
        """Return `player` or `hero`."""
        return self.player if kind == "player" else self.hero

    def index_modes(self, mode_count: int) -> Array:
        """Return (match,) mode codes, with `mode_count` for a missing or a higher one."""
        mode = self.context["mode"]
        return np.where((mode >= 0) & (mode < mode_count), mode, mode_count)

    def spread_to_rows(self, advantage: Array) -> Array:
        """Return (row,) the (match,) `advantage` on side 0, and its negative on side 1."""
        return np.column_stack([advantage, -advantage]).ravel().repeat(self.team_size)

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

    @property
    def period_start(self) -> Array:
        """(match,) index of the first match of each match's period."""
        return np.repeat(self.period_offsets[:-1], np.diff(self.period_offsets))

    def iterate_periods(self) -> Iterator[Self]:
        """Yield the matches of each period in order."""
        for start, stop in pairwise(self.period_offsets):
            yield self.select(slice(start, stop))
