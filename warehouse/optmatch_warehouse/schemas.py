"""Column names and types of the match log, shared by every package."""

from collections.abc import Callable

import polars as pl
from pydantic import BaseModel, ConfigDict

PREMATCH_PREFIX = "prematch_"
LINEUP_SEPARATOR = "|"
MATCH_TABLES = ("appearances", "stints")
EDGE_TABLES = ("synergy_edges", "suppression_edges")

APPEARANCE_SCHEMA = pl.Schema(
    {
        "match_id": pl.String(),
        "start_time": pl.Datetime("us", "UTC"),
        "side": pl.String(),
        "player_id": pl.String(),
        "hero": pl.String(),
        "won": pl.Boolean(),
        "score": pl.Float64(),
        "player_name": pl.String(),
        "role": pl.String(),
        "party_id": pl.String(),
        "team": pl.String(),
        "mode": pl.String(),
        "map": pl.String(),
        "patch": pl.String(),
        "season": pl.String(),
        "region": pl.String(),
        "updated_at": pl.Datetime("us", "UTC"),
    }
)
"""One row per player per match. Every further column is Float64: a statistic or `prematch_*`."""

STINT_SCHEMA = pl.Schema(
    {
        "match_id": pl.String(),
        "start_time": pl.Datetime("us", "UTC"),
        "period_number": pl.Int64(),
        "stint_number": pl.Int64(),
        "home_lineup": pl.String(),
        "away_lineup": pl.String(),
        "home_points": pl.Int64(),
        "away_points": pl.Int64(),
        "duration_seconds": pl.Int64(),
    }
)
"""One row per interval with unchanged line-ups. `stint_number` counts from 1 within a match."""

EDGE_SCHEMA = pl.Schema(
    {
        "date": pl.Date(),
        "source": pl.String(),
        "target": pl.String(),
        "weight": pl.Int64(),
        "match_count": pl.Int64(),
    }
)
"""One row per day and pair of heroes."""

type ProgressCallback = Callable[[int, int], None]
"""Receives the count of finished items and their total."""


class StrictModel(BaseModel):
    """Base class of configuration tables and requests: immutable, and unknown keys are errors."""

    model_config = ConfigDict(extra="forbid", frozen=True)


def list_prematch_columns(columns: list[str]) -> list[str]:
    """Return the sorted names of the numeric columns that are known before a match."""
    return sorted(name for name in columns if name.startswith(PREMATCH_PREFIX))


def list_statistic_columns(columns: list[str]) -> list[str]:
    """Return the sorted names of the numeric columns that are known only after a match."""
    return sorted(
        name
        for name in columns
        if name not in APPEARANCE_SCHEMA and not name.startswith(PREMATCH_PREFIX)
    )
