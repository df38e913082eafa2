"""Selection of matches by date range and season, in a game's time zone."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

import polars as pl

from optmatch_warehouse.errors import OptMatchError
from optmatch_warehouse.settings import LogSettings


@dataclass(frozen=True)
class Selection:
    """Inclusive dates and a season. A field that is None selects every match."""

    first: date | None = None
    last: date | None = None
    season: str | None = None

    def __post_init__(self) -> None:
        if self.first and self.last and self.first > self.last:
            raise OptMatchError(f"from ({self.first}) must not be after to ({self.last})")

    def build_predicate(self, settings: LogSettings) -> pl.Expr:
        """Return a filter on `start_time` and, if a season is selected, on `season`."""
        predicate = pl.lit(True)
        if self.first:
            predicate &= build_local_date(settings.time_zone) >= self.first
        if self.last:
            predicate &= build_local_date(settings.time_zone) <= self.last
        if self.season is not None:
            predicate &= build_season(settings) == self.season
        return predicate


ALL_MATCHES = Selection()


def build_local_date(time_zone: str) -> pl.Expr:
    """Return the date of `start_time` in `time_zone`."""
    return pl.col("start_time").dt.convert_time_zone(time_zone).dt.date()


def build_local_month(time_zone: str) -> pl.Expr:
    """Return the first day of the month of `start_time` in `time_zone`."""
    return build_local_date(time_zone).dt.truncate("1mo")


def build_season(settings: LogSettings) -> pl.Expr:
    """Return the log's season, else the first configured one that fits, else the year."""
    day = build_local_date(settings.time_zone)
    configured = [
        pl.when(day.is_between(season.first_date, season.last_date)).then(pl.lit(name))
        for name, season in settings.seasons.items()
    ]
    return pl.coalesce("season", *configured, day.dt.year().cast(pl.String))


def compute_season_ranges(
    matches: pl.LazyFrame, settings: LogSettings
) -> dict[str, tuple[date, date]]:
    """Return the first and last date of each known season.

    A season is known if a match belongs to it, if it is configured, or if it is a year without
    matches between two calendar-year seasons.
    """
    day = build_local_date(settings.time_zone)
    observed = matches.group_by(build_season(settings)).agg(first=day.min(), last=day.max())
    ranges = {name: (first, last) for name, first, last in observed.collect().iter_rows()}
    years = [first.year for name, (first, last) in ranges.items() if name == str(first.year)]
    for year in range(min(years, default=0), max(years, default=0)):
        ranges.setdefault(str(year), (date(year, 1, 1), date(year, 12, 31)))
    for name, season in settings.seasons.items():
        dates = (season.first_date, season.last_date, *ranges.get(name, ()))
        ranges[name] = (min(dates), max(dates))
    return ranges


def check_season(season: str, known_seasons: Iterable[str]) -> None:
    """Raise an OptMatchError that lists `known_seasons` unless `season` is one of them."""
    names = sorted(known_seasons)
    if season not in names:
        raise OptMatchError(
            f"season {season!r} is unknown; known seasons: {', '.join(names) or 'none'}"
        )
