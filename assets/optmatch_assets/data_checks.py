"""The data quality checks that precede training."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from optmatch_assets.game import Game
from optmatch_ml.persistence import read_manifest

MIN_REJECTED_COUNT = 3
VOLUME_DAY_COUNT = 28


@dataclass(frozen=True)
class DataCheck:
    """A check returns a description of the problem, or None if it passes."""

    find_problem: Callable[[Game], str | None]
    is_blocking: bool


def find_freshness_problem(game: Game) -> str | None:
    """The latest match is more recent than `checks.max_age_days`."""
    latest = game.warehouse.read_match_index()["start_time"].max()
    if not isinstance(latest, datetime):
        return "no match is stored"
    if (age := datetime.now(UTC) - latest) > timedelta(days=game.config.checks.max_age_days):
        return f"the latest match is {age.days} days old"
    return None


def find_volume_problem(game: Game) -> str | None:
    """The last complete day's match count is within `checks.max_volume_ratio` of the median."""
    dates = game.warehouse.read_match_index()["start_time"].dt.date()
    counts = dates.rle().struct.field("len").to_list()[-VOLUME_DAY_COUNT - 1 : -1]
    if len(counts) < 7:
        return None
    median, ratio = sorted(counts)[len(counts) // 2], game.config.checks.max_volume_ratio
    if not median / ratio <= counts[-1] <= median * ratio:
        return f"the last complete day has {counts[-1]} matches, and the median day {median}"
    return None


def find_schema_problem(game: Game) -> str | None:
    """The new matches still identify the players, or heroes, that the champion rates."""
    if (champion := game.registry.find_champion()) is None:
        return None
    start_after = game.registry.read_record(champion).history.last_start_time
    layout = read_manifest(str(game.registry.fetch_files(champion))).layout
    column = "player_id" if layout.has_players else "hero"
    rows = game.warehouse.read_table(
        "appearances", start_after=start_after, columns=[column], sort=False
    )
    if len(rows) and rows[column].null_count() == len(rows):
        return f"the column {column!r} is missing or empty in all {len(rows)} new rows"
    return None


def find_rejection_problem(game: Game) -> str | None:
    """At most `checks.max_rejection_rate` of the matches since the last training were rejected."""
    since = datetime.fromtimestamp(0, UTC)
    if champion := game.registry.find_champion():
        since = game.registry.read_record(champion).created_at.astimezone(UTC)
    elif game.warehouse.count_matches() < game.config.training.min_match_count:
        return None  # there is no training to block
    rejected_count, considered_count = game.warehouse.count_recent_rejections(since)
    limit = game.config.checks.max_rejection_rate
    if rejected_count < MIN_REJECTED_COUNT or rejected_count <= limit * considered_count:
        return None
    return (
        f"{rejected_count} of the {considered_count} newly ingested matches were rejected, above "
        f"checks.max_rejection_rate = {limit}; see `optmatch export rejected_records`"
    )


DATA_CHECKS = {
    "freshness": DataCheck(find_freshness_problem, is_blocking=False),
    "volume": DataCheck(find_volume_problem, is_blocking=False),
    "schema": DataCheck(find_schema_problem, is_blocking=True),
    "rejection_rate": DataCheck(find_rejection_problem, is_blocking=True),
}
