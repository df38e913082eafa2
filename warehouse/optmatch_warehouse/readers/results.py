"""What the readers return for one batch."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import polars as pl

from optmatch_warehouse.schemas import APPEARANCE_SCHEMA, STINT_SCHEMA

REJECTED_SCHEMA = pl.Schema(
    {
        "source_path": pl.String(),
        "match_id": pl.String(),
        "reason": pl.String(),
        "is_unplayed": pl.Boolean(),
    }
)

# Columns that the readers add to a table. A normalized column name never starts with "_".
PATH_COLUMN = "_source_path"
REASON_COLUMN = "_reason"
"""Why the row's match is rejected; null for a valid row."""

_EMPTY_APPEARANCES = pl.DataFrame(schema={**APPEARANCE_SCHEMA, "source_path": pl.String()})
_EMPTY_STINTS = pl.DataFrame(schema={**STINT_SCHEMA, "source_path": pl.String()})
_EMPTY_REJECTED = pl.DataFrame(schema=REJECTED_SCHEMA)


class Rejection(NamedTuple):
    """One row of `REJECTED_SCHEMA`."""

    source_path: str
    match_id: str | None
    reason: str
    is_unplayed: bool = False


@dataclass(frozen=True)
class ParsedBatch:
    """The typed rows of a batch, before match-level validation."""

    appearances: pl.DataFrame = field(default_factory=_EMPTY_APPEARANCES.clone)
    """`APPEARANCE_SCHEMA`, then Float64 statistics and `prematch_*`, then `source_path`."""
    stints: pl.DataFrame = field(default_factory=_EMPTY_STINTS.clone)
    """`STINT_SCHEMA`, then Float64 event counts `home_*` and `away_*`, then `source_path`."""
    rejected: pl.DataFrame = field(default_factory=_EMPTY_REJECTED.clone)
    ignored_columns: list[str] = field(default_factory=list)
    formats: list[str] = field(default_factory=list)


def build_rejected(rejections: Iterable[Rejection]) -> pl.DataFrame:
    """Return `rejections` as a frame of `REJECTED_SCHEMA`."""
    rows = list(rejections)
    return pl.DataFrame(rows, REJECTED_SCHEMA, orient="row") if rows else _EMPTY_REJECTED.clone()


def combine_batches(parts: list[ParsedBatch]) -> ParsedBatch:
    """Concatenate the results of a batch's files."""
    if not parts:
        return ParsedBatch()
    appearances = _concatenate_frames([part.appearances for part in parts])
    if appearances.columns[-1] != "source_path":
        appearances = appearances.select(pl.exclude("source_path"), "source_path")
    return ParsedBatch(
        appearances,
        _concatenate_frames([part.stints for part in parts]),
        _concatenate_frames([part.rejected for part in parts]),
        sorted({name for part in parts for name in part.ignored_columns}),
        sorted({name for part in parts for name in part.formats}),
    )


def split_batch(batch: ParsedBatch, paths: list[str]) -> list[ParsedBatch]:
    """Return the part of a `batch` without stints that comes from each of its files' `paths`."""
    appearances, rejected = (
        frame.partition_by("source_path", as_dict=True)
        for frame in (batch.appearances, batch.rejected)
    )
    return [
        replace(
            batch,
            appearances=appearances.get((path,), _EMPTY_APPEARANCES),
            rejected=rejected.get((path,), _EMPTY_REJECTED),
        )
        for path in paths
    ]


def _concatenate_frames(frames: list[pl.DataFrame]) -> pl.DataFrame:
    frames = [frame for frame in frames if frame.height] or frames[:1]
    return frames[0] if len(frames) == 1 else pl.concat(frames, how="diagonal")
