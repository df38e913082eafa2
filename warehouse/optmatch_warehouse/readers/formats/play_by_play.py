"""basketballgeek.com play-by-play files, one game each, as stints and appearances."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import date
from functools import cache

import polars as pl

from optmatch_warehouse.errors import OptMatchError
from optmatch_warehouse.readers.formats.basketball_events import (
    LINEUP_SIZE,
    NAME_SEPARATOR,
    STATISTICS,
    Event,
    Stint,
    Totals,
    replay_events,
)
from optmatch_warehouse.readers.formats.records import MatchRejectedError, RecordBuffer, Row
from optmatch_warehouse.readers.results import REASON_COLUMN, Rejection
from optmatch_warehouse.schemas import LINEUP_SEPARATOR

_LINEUP_COLUMNS = [f"{side}{slot + 1}" for side in "ha" for slot in range(LINEUP_SIZE)]
_NAME_COLUMNS = [*_LINEUP_COLUMNS, "player", "assist", "steal", "block"]
REQUIRED_COLUMNS = (*_LINEUP_COLUMNS, "period", "time", "team", "etype", "points", "result")
_SIDES = ("home", "away")
_SIDE_COLUMNS = [[f"{side}_{name}" for name in STATISTICS] for side in _SIDES]
_FILE_NAME = re.compile(r"(?P<date>\d{8})\.(?P<away>[A-Z]{3})(?P<home>[A-Z]{3})", re.IGNORECASE)
_FIRST_MONTH = 10


def format_season(first_year: int) -> str:
    """Return the NBA's name for the season that starts in `first_year`, such as `2008-09`."""
    return f"{first_year}-{(first_year + 1) % 100:02}"


def read_game(
    frame: pl.DataFrame, source_path: str, aliases: dict[str, str], records: RecordBuffer
) -> None:
    """Add the game in `frame` to `records`. `aliases` maps names to their canonical spelling.

    Raises:
        OptMatchError: the file's name, which gives the date and teams, is invalid.
    """
    match_id, game_date, teams = _parse_file_name(source_path)
    records.formats.add("basketballgeek")
    try:
        stints, box_score = replay_events(_read_events(frame, aliases), teams)
    except MatchRejectedError as error:
        records.rejections.append(Rejection(source_path, match_id, str(error)))
        return
    game: Row = {"match_id": match_id, "start_time": game_date}
    season: Row = {"season": format_season(game_date.year - (game_date.month < _FIRST_MONTH))}
    rows = [game | season | row for row in _build_appearances(stints, box_score, teams)]
    records.add_appearances(rows, source_path)
    for stint_number, stint in enumerate(filter(_is_played, stints), start=1):
        if defect := _find_lineup_defect(stint):
            clock = f"{stint.start_clock // 60}:{stint.start_clock % 60:02}"
            reason = f"stint {stint_number} (period {stint.period_number}, {clock}) {defect}"
            records.rejections.append(Rejection(source_path, match_id, reason))
        else:
            position: Row = {"stint_number": stint_number, "source_path": source_path}
            records.stints.append(game | _format_stint(stint) | position)


def _parse_file_name(source_path: str) -> tuple[str, date, list[str]]:
    """Return the match id, the date, and the home and away codes."""
    error = OptMatchError("a play-by-play file must be named YYYYMMDD.AWAYHOME.csv")
    name = _FILE_NAME.search(posixpath.basename(source_path))
    if name is None:
        raise error
    try:
        return name[0], date.fromisoformat(name["date"]), [name[side].upper() for side in _SIDES]
    except ValueError:
        raise error from None


def _read_events(frame: pl.DataFrame, aliases: dict[str, str]) -> Iterator[Event]:
    if frame.is_empty():
        raise MatchRejectedError("the file has no events")
    if REASON_COLUMN in frame and (reason := frame[REASON_COLUMN].max()):
        raise MatchRejectedError(str(reason))
    text = frame.select(_build_text_columns(tuple(frame.columns)))
    if aliases:
        text = text.with_columns(pl.col(_NAME_COLUMNS).replace(aliases))
    lineups = pl.concat_str(_LINEUP_COLUMNS, separator=NAME_SEPARATOR)
    events = text.select(pl.col(Event._fields[:-1]), lineups=lineups)
    return map(Event._make, zip(*(column.to_list() for column in events), strict=True))


@cache
def _build_text_columns(names: tuple[str, ...]) -> list[pl.Expr]:
    """Cached, since building these expressions takes longer than evaluating them on one game."""
    return [
        (pl.col(name).cast(pl.String) if name in names else pl.lit(None, pl.String))
        .str.strip_chars()
        .fill_null("")
        .alias(name)
        for name in (*_LINEUP_COLUMNS, *Event._fields[:-1])
    ]


def _build_appearances(
    stints: list[Stint], box_score: defaultdict[str, Totals], teams: list[str]
) -> Iterator[Row]:
    """Yield a row per player. Defective stints count too, so that the score stays correct."""
    scores = [sum(stint.totals[index]["points"] for stint in stints) for index in (0, 1)]
    seconds_by_side: defaultdict[str, Counter[int]] = defaultdict(Counter)
    plus_minus: Counter[str] = Counter()
    for stint in stints:
        for index, lineup in enumerate(stint.lineups):
            margin = stint.totals[index]["points"] - stint.totals[1 - index]["points"]
            for player in dict.fromkeys(lineup):
                seconds_by_side[player][index] += stint.duration_seconds
                plus_minus[player] += margin
    for player, seconds in seconds_by_side.items():
        # A defective line-up can list a player on the wrong side.
        index, played_seconds = seconds.most_common(1)[0]
        yield {
            "side": _SIDES[index],
            "player_id": player,
            "team": teams[index],
            "won": scores[index] > scores[1 - index],
            "score": scores[index],
            "minutes": played_seconds / 60,
            "plus_minus": plus_minus[player],
            **box_score[player],
        }


def _is_played(stint: Stint) -> bool:
    """Consecutive substitutions leave line-ups with neither time nor points."""
    return stint.duration_seconds > 0 or any(totals["points"] for totals in stint.totals)


def _find_lineup_defect(stint: Stint) -> str | None:
    for side, lineup in zip(_SIDES, stint.lineups, strict=True):
        if len(lineup) != LINEUP_SIZE:
            return f"has {len(lineup)} players in the {side} line-up"
    names = stint.lineups[0] + stint.lineups[1]
    if len(set(names)) == len(names):
        return None
    return f"has the duplicate name {max(names, key=names.count)} in its line-ups"


def _format_stint(stint: Stint) -> Row:
    row: Row = {"period_number": stint.period_number, "duration_seconds": stint.duration_seconds}
    for index, side in enumerate(_SIDES):
        row[f"{side}_lineup"] = LINEUP_SEPARATOR.join(stint.lineups[index])
        row.update(zip(_SIDE_COLUMNS[index], stint.totals[index].values(), strict=True))
    return row
