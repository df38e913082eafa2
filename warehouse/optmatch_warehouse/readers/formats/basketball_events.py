"""Replay of a basketball game's events into stints, as in section 3 of the AdSyn paper."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from optmatch_warehouse.readers.formats.records import MatchRejectedError

LINEUP_SIZE = 5
NAME_SEPARATOR = "\0"
STATISTICS = (
    *("points", "assists", "steals", "blocks", "turnovers", "fouls"),
    *("rebounds", "offensive_rebounds", "defensive_rebounds"),
    *("field_goals_attempted", "field_goals_made"),
    *("three_pointers_attempted", "three_pointers_made"),
    *("free_throws_attempted", "free_throws_made"),
)
_REGULAR_PERIOD_COUNT = 4
_REBOUND_KINDS = {"off": "offensive_rebounds", "def": "defensive_rebounds"}

type Totals = dict[str, int]


class Event(NamedTuple):
    """One row. The fields have the file's column names; an empty cell is the empty string."""

    period: str
    time: str
    team: str
    etype: str
    points: str
    result: str
    type: str
    player: str
    assist: str
    steal: str
    block: str
    lineups: str
    """The five home and five away names, joined by `NAME_SEPARATOR`."""


def create_totals() -> Totals:
    """Return a count of zero for each of `STATISTICS`."""
    return dict.fromkeys(STATISTICS, 0)


@dataclass
class Stint:
    """An interval with unchanged line-ups. Each pair holds the home side, then the away side."""

    period_number: int
    start_clock: int
    """Seconds left in the period."""
    lineups: tuple[list[str], list[str]]
    totals: tuple[Totals, Totals] = field(
        default_factory=lambda: (create_totals(), create_totals())
    )
    duration_seconds: int = 0


def replay_events(
    events: Iterable[Event], teams: list[str]
) -> tuple[list[Stint], defaultdict[str, Totals]]:
    """Return the stints and each player's totals. `teams` holds the home and away codes.

    Raises:
        MatchRejectedError: an event's points, team, period or time is invalid.
    """
    stints: list[Stint] = []
    box_score: defaultdict[str, Totals] = defaultdict(create_totals)
    side_indices = {team: index for index, team in enumerate(teams)}
    period = lineups = None
    for event in events:
        if event.period != period or event.lineups != lineups:
            stints.append(_start_stint(event, is_new_period=event.period != period))
            period, lineups = event.period, event.lineups
        statistics = _list_statistics(event.etype, event.result, event.points, event.type)
        if statistics and event.team in side_indices:
            _count_event(event, statistics, stints[-1], side_indices[event.team], box_score)
        elif "points" in statistics:
            raise MatchRejectedError(f"team {event.team!r} scores, but is not in the file name")
    _assign_durations(stints)
    return stints, box_score


def _start_stint(event: Event, *, is_new_period: bool) -> Stint:
    """A substitution's row lists the line-up after it, so that row starts the stint."""
    try:
        period_number = int(event.period.removesuffix(".0"))
        minutes, seconds = map(int, event.time.split(":")[:2])
    except ValueError:
        message = f"invalid period {event.period!r} or time {event.time!r}"
        raise MatchRejectedError(message) from None
    if is_new_period:
        minutes, seconds = (12 if period_number <= _REGULAR_PERIOD_COUNT else 5), 0
    names = event.lineups.split(NAME_SEPARATOR)
    home, away = (sorted(filter(None, part)) for part in (names[:LINEUP_SIZE], names[LINEUP_SIZE:]))
    return Stint(period_number, 60 * minutes + seconds, (home, away))


@lru_cache(maxsize=1024)
def _list_statistics(event_type: str, result: str, points: str, detail: str) -> tuple[str, ...]:
    """Return the statistics that an event increments, with `points` once per point."""
    points = points.removesuffix(".0")
    match event_type, result:
        # A made free throw has an empty points cell.
        case "free throw", "made":
            return "free_throws_attempted", "free_throws_made", "points"
        case "free throw", _:
            return ("free_throws_attempted",)
        case "shot", "made":
            if points not in ("2", "3"):
                raise MatchRejectedError(f"points of a made shot must be 2 or 3, got {points!r}")
            threes = ("three_pointers_attempted", "three_pointers_made") if points == "3" else ()
            return "field_goals_attempted", "field_goals_made", *threes, *["points"] * int(points)
        case "shot", _:
            return "field_goals_attempted", *["three_pointers_attempted"] * (detail == "3pt")
        # A team rebound has no kind, and is not counted.
        case "rebound", _ if detail in _REBOUND_KINDS:
            return "rebounds", _REBOUND_KINDS[detail]
        case "turnover" | "foul", _:
            return (f"{event_type}s",)
    return ()


def _count_event(
    event: Event,
    statistics: tuple[str, ...],
    stint: Stint,
    side_index: int,
    box_score: defaultdict[str, Totals],
) -> None:
    player_totals, side_totals = box_score[event.player], stint.totals[side_index]
    for name in statistics:
        player_totals[name] += 1
        side_totals[name] += 1
    for name, player, credited_index in (
        ("assists", event.assist, side_index),
        ("steals", event.steal, 1 - side_index),
        ("blocks", event.block, 1 - side_index),
    ):
        if player:
            box_score[player][name] += 1
            stint.totals[credited_index][name] += 1


def _assign_durations(stints: list[Stint]) -> None:
    for stint in stints:
        stint.duration_seconds = stint.start_clock
    for stint, following in pairwise(stints):
        if following.period_number == stint.period_number:
            stint.duration_seconds -= following.start_clock
        if stint.duration_seconds < 0 or following.period_number < stint.period_number:
            raise MatchRejectedError(f"the events of period {stint.period_number} are out of order")
