"""The built-in tabular formats, which are the column mappings in this directory's TOML files."""

import tomllib
from functools import cache
from importlib.resources import files

import polars as pl

from optmatch_warehouse.readers.formats.play_by_play import format_season
from optmatch_warehouse.settings import Mapping

NBA_PLAYER_LOGS = "nba-player-logs"
_FORMAT_NAMES = (NBA_PLAYER_LOGS, "opendota-public-matches", "oracles-elixir")
_FIRST_NBA_YEAR = 1946
# Five players for 48 minutes, less the rounding of each player's minutes.
_MIN_COMPLETE_MINUTES = 235


@cache
def load_built_in_mappings() -> dict[str, Mapping]:
    """Return the mappings by format name."""
    directory = files("optmatch_warehouse.readers.formats")
    tables = {
        name: tomllib.loads(directory.joinpath(f"{name}.toml").read_text("utf-8"))["mapping"]
        for name in _FORMAT_NAMES
    }
    tables[NBA_PLAYER_LOGS]["columns"]["season"]["values"] = {
        str(year)[2:]: format_season(year) for year in range(_FIRST_NBA_YEAR, _FIRST_NBA_YEAR + 100)
    }
    return {name: Mapping.model_validate(table) for name, table in tables.items()}


def remove_partial_scores(appearances: pl.DataFrame) -> pl.DataFrame:
    """Clear the score of an NBA game whose file lacks players, since it is their points' sum."""
    if "minutes" not in appearances:
        return appearances
    side_minutes = pl.col("minutes").sum().over("source_path", "match_id", "side")
    return (
        appearances.with_columns(_is_complete=side_minutes >= _MIN_COMPLETE_MINUTES)
        .with_columns(pl.when(pl.col("_is_complete").all().over("match_id")).then("score"))
        .drop("_is_complete")
    )
