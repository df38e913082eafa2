"""basketballgeek.com play-by-play: stints as in section 3 of the AdSyn paper, and box scores."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from itertools import pairwise
from typing import NamedTuple

import polars as pl

from optmatch_warehouse.errors import OptMatchError
from optmatch_warehouse.readers.formats.records import MatchRejectedError, RecordBuffer, Row
from optmatch_warehouse.readers.match_log import build_alias_map
from optmatch_warehouse.readers.results import REASON_COLUMN, Rejection
from optmatch_warehouse.readers.tables import Table
from optmatch_warehouse.readers.text import convert_to_text
from optmatch_warehouse.schemas import LINEUP_SEPARATOR
from optmatch_warehouse.settings import LogSettings

_LINEUP_SIZE = 5
_LINEUP_COLUMNS = [f"{side}{slot + 1}" for side in "ha" for slot in range(_LINEUP_SIZE)]
REQUIRED_COLUMNS = (*_LINEUP_COLUMNS, "period", "time", "team", "etype", "points", "result")
_SIDES = ("home", "away")
_FILE_NAME = re.compile(r"(?P<date>\d{8})\.(?P<away>[A-Z]{3})(?P<home>[A-Z]{3})", re.IGNORECASE)
_REGULAR_PERIOD_COUNT = 4
_FIRST_MONTH = 10
_COUNTED_EVENTS = {
    "shot": "shots",
    "free throw": "free_throws",
    "rebound": "rebounds",
    "turnover": "turnovers",
    "foul": "fouls",
}
_STATISTICS = (
    *("points", "assists", "steals", "blocks", *_COUNTED_EVENTS.values()),
    *("shots_made", "three_pointers", "three_pointers_made", "free_throws_made"),
    *("offensive_rebounds", "plus_minus"),
)


class _Event(NamedTuple):
    """One row. The fields are the file's column names; an empty cell is the empty string."""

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


@dataclass
class _Stint:
    period_number: int
    lineups: list[list[str]]
    """The home and away players."""
    start_clock: int
    """Seconds left in the period."""
    duration_seconds: int = 0
    points: list[int] = field(default_factory=lambda: [0, 0])


type _BoxScore = defaultdict[str, Counter[str]]


def format_season(first_year: int) -> str:
    """Return the NBA's name for the season that starts in `first_year`, such as `2008-09`."""
    return f"{first_year}-{(first_year + 1) % 100:02}"


def read_game(table: Table, source_path: str, settings: LogSettings, records: RecordBuffer) -> None:
    """Add the game in `table` to `records`. The file's name gives its date and teams.

    Raises:
        OptMatchError: the name is not `YYYYMMDD.AWAYHOME`.
    """
    name = _FILE_NAME.search(posixpath.basename(source_path))
    try:
        game_date = date.fromisoformat(name["date"] if name else "")
    except ValueError:
        raise OptMatchError("a play-by-play file must be named YYYYMMDD.AWAYHOME.csv") from None
    assert name is not None
    match_id, teams = name[0], [name[side].upper() for side in _SIDES]
    records.formats.add("basketballgeek")
    try:
        stints, box_score = _replay_events(_read_events(table, settings), teams)
    except MatchRejectedError as error:
        records.rejections.append(Rejection(source_path, match_id, str(error)))
        return
    game: Row = {"match_id": match_id, "start_time": game_date}
    season: Row = {"season": format_season(game_date.year - (game_date.month < _FIRST_MONTH))}
    rows = [game | season | row for row in _build_appearances(stints, box_score, teams)]
    records.add_appearances(rows, source_path)
    # Consecutive substitutions leave line-ups that never played.
    played = [stint for stint in stints if stint.duration_seconds or any(stint.points)]
    for stint_number, stint in enumerate(played, start=1):
        if defect := _find_lineup_defect(stint):
            clock = f"{stint.start_clock // 60}:{stint.start_clock % 60:02}"
            reason = f"stint {stint_number} (period {stint.period_number}, {clock}) {defect}"
            records.rejections.append(Rejection(source_path, match_id, reason))
        else:
            records.stints.append(game | {"stint_number": stint_number} | _format_stint(stint))


def _read_events(table: Table, settings: LogSettings) -> list[_Event]:
    frame = table.frame
    if REASON_COLUMN in frame and (reason := frame[REASON_COLUMN].max()):
        raise MatchRejectedError(str(reason))
    schema = frame.schema
    aliases = build_alias_map(settings.aliases.players)

    def read_column(name: str) -> pl.Expr:
        if name not in schema:
            return pl.lit("").alias(name)
        is_text = schema[name] == pl.String
        text = pl.col(name).str.strip_chars() if is_text else convert_to_text(name, schema[name])
        return (text.replace(aliases) if aliases else text).fill_null("")

    lineups = pl.concat_str(map(read_column, _LINEUP_COLUMNS), separator="\0")
    events = frame.select(*map(read_column, _Event._fields[:-1]), lineups=lineups)
    if events.is_empty():
        raise MatchRejectedError("the file has no events")
    return list(map(_Event._make, zip(*(column.to_list() for column in events), strict=True)))


def _replay_events(events: list[_Event], teams: list[str]) -> tuple[list[_Stint], _BoxScore]:
    """Split the events wherever the period or a line-up changes, and total each player's."""
    stints: list[_Stint] = []
    box_score: _BoxScore = defaultdict(Counter)
    previous = None
    for event in events:
        is_new_period = previous is None or event.period != previous.period
        if previous is None or is_new_period or event.lineups != previous.lineups:
            stints.append(_start_stint(event, is_new_period=is_new_period))
        previous = event
        if points := _count_points(event):
            if event.team not in teams:
                raise MatchRejectedError(f"team {event.team!r} scores, but is not in the file name")
            stints[-1].points[teams.index(event.team)] += points
        _credit_players(event, points, box_score)
    for stint, following in pairwise([*stints, None]):
        is_last = following is None or following.period_number != stint.period_number
        end_clock = 0 if following is None or is_last else following.start_clock
        stint.duration_seconds = stint.start_clock - end_clock
        if (
            stint.duration_seconds < 0
            or (following
            and following.period_number < stint.period_number)
        ):
            raise MatchRejectedError(f"the events of period {stint.period_number} are out of order")
    return stints, box_score


def _start_stint(event: _Event, *, is_new_period: bool) -> _Stint:
    """A substitution's row lists the line-up after it, so that row starts the stint."""
    try:
        period_number = int(event.period)
        minutes, seconds = map(int, event.time.split(":")[:2])
    except ValueError:
        raise MatchRejectedError(
            f"invalid period {event.period!r} or time {event.time!r}"
        ) from None
    if is_new_period:
        minutes, seconds = (12 if period_number <= _REGULAR_PERIOD_COUNT else 5), 0
    names = event.lineups.split("\0")
    lineups = [sorted(filter(None, names[i : i + _LINEUP_SIZE])) for i in (0, _LINEUP_SIZE)]
    return _Stint(period_number, lineups, 60 * minutes + seconds)


def _count_points(event: _Event) -> int:
    if event.result != "made":
        return 0
    if event.etype == "free throw":
        return 1
    if event.points.removesuffix(".0") not in ("2", "3"):
        raise MatchRejectedError(f"points of a made shot must be 2 or 3, got {event.points!r}")
    return int(event.points[0])


def _credit_players(event: _Event, points: int, box_score: _BoxScore) -> None:
    statistic = _COUNTED_EVENTS.get(event.etype)
    if statistic is None:
        return
    totals = box_score[event.player]
    totals[statistic] += 1
    if points:
        totals["points"] += points
        totals[f"{statistic}_made"] += 1
    if points == 3 or event.type == "3pt":
        totals["three_pointers"] += 1
        totals["three_pointers_made"] += points == 3
    if statistic == "rebounds" and event.type == "off":
        totals["offensive_rebounds"] += 1
    if event.assist:
        box_score[event.assist]["assists"] += 1
    if event.steal:
        box_score[event.steal]["steals"] += 1
    if event.block:
        box_score[event.block]["blocks"] += 1


def _build_appearances(
    stints: list[_Stint], box_score: _BoxScore, teams: list[str]
) -> Iterator[Row]:
    """Yield a row per player. Defective stints count too, so that the score stays correct."""
    scores = [sum(stint.points[side_index] for stint in stints) for side_index in (0, 1)]
    seconds_by_side: defaultdict[str, Counter[int]] = defaultdict(Counter)
    for stint in stints:
        for side_index, lineup in enumerate(stint.lineups):
            margin = stint.points[side_index] - stint.points[1 - side_index]
            for player in dict.fromkeys(lineup):
                seconds_by_side[player][side_index] += stint.duration_seconds
                box_score[player]["plus_minus"] += margin
    for player, seconds in seconds_by_side.items():
        # A defective line-up can list a player on the wrong side.
        side_index, played_seconds = seconds.most_common(1)[0]
        yield {
            "side": _SIDES[side_index],
            "player_id": player,
            "team": teams[side_index],
            "won": scores[side_index] > scores[1 - side_index],
            "score": scores[side_index],
            "minutes": played_seconds / 60,
        } | {name: box_score[player][name] for name in _STATISTICS}


def _find_lineup_defect(stint: _Stint) -> str | None:
    for side, lineup in zip(_SIDES, stint.lineups, strict=True):
        if len(lineup) != _LINEUP_SIZE:
            return f"has {len(lineup)} players in the {side} line-up"
    name, count = Counter(stint.lineups[0] + stint.lineups[1]).most_common(1)[0]
    return f"has the duplicate name {name} in its line-ups" if count > 1 else None


def _format_stint(stint: _Stint) -> Row:
    return {
        "period_number": stint.period_number,
        "home_lineup": LINEUP_SEPARATOR.join(stint.lineups[0]),
        "away_lineup": LINEUP_SEPARATOR.join(stint.lineups[1]),
        "home_points": stint.points[0],
        "away_points": stint.points[1],
        "duration_seconds": stint.duration_seconds,
    }
