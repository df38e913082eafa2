"""The rows of unions of versions, for comparing versions and for reading merged matches."""

from collections.abc import Sequence
from datetime import date

import polars as pl

from optmatch_warehouse.hashing import build_content_hash, build_row_hash
from optmatch_warehouse.storage.ledger import Ledger
from optmatch_warehouse.storage.version_rules import Content
from optmatch_warehouse.validation import ROW_HASH, VERSION_ID, validate_rows

_UNION_ID = "_union_id"


def describe_unions(
    unions: Sequence[tuple[int, ...]], rows: pl.DataFrame, stints: pl.DataFrame, max_side_size: int
) -> list[Content | None]:
    """Return the content of each union of version ids, or None where it is not a valid match."""
    parts = pl.DataFrame({VERSION_ID: unions}, {VERSION_ID: pl.List(pl.Int64)})
    parts = parts.with_columns(pl.int_range(pl.len()).alias(_UNION_ID)).explode(VERSION_ID)
    rows, versions = validate_rows(_relabel_rows(rows, parts), max_side_size)
    stints = _drop_duplicate_stints(_relabel_rows(stints, parts))
    player, hero = pl.col("player_id"), pl.col("hero")
    # Equal anonymous rows are distinct elements, numbered within their run.
    index, is_first = pl.int_range(pl.len()), pl.struct(VERSION_ID, ROW_HASH).is_first_distinct()
    hashes = (
        rows.sort(VERSION_ID, ROW_HASH)
        .select(
            VERSION_ID,
            "match_id",
            rows=pl.col(ROW_HASH) + index - (index * is_first).cum_max(),
            players=pl.when(player.is_not_null()).then(player.hash()),
            picks=pl.when(hero.is_not_null()).then(pl.struct("side", hero).hash()),
        )
        .with_columns(anonymous_picks=pl.when(pl.col("players").is_null()).then("picks"))
    )
    sets = ["rows", "players", "picks", "anonymous_picks"]
    stint_hashes = stints.select(VERSION_ID, stints=build_row_hash(stints)).group_by(VERSION_ID)
    described = (
        versions.filter(pl.col("reason").is_null())
        .join(
            hashes.group_by(VERSION_ID).agg(pl.first("match_id"), pl.col(sets).drop_nulls()),
            on=VERSION_ID,
        )
        .join(stint_hashes.agg("stints"), on=VERSION_ID, how="left")
        .with_columns(pl.col("stints").fill_null([]))
        .select(
            VERSION_ID,
            "start_time",
            "updated_at",
            build_content_hash(pl.col("row_hash_sum") + pl.col("stints").list.sum()),
            "is_complete",
            "is_balanced",
            "stints",
            *sets,
        )
    )
    contents: list[Content | None] = [None] * len(unions)
    for index, start, updated, content_hash, complete, balanced, *lists in described.iter_rows():
        contents[index] = Content(
            unions[index], start, updated, content_hash, complete, balanced, *map(frozenset, lists)
        )
    return contents


def read_stored_rows(ledger: Ledger, table: str, first_ids: dict[date, int]) -> pl.DataFrame:
    """Return the appearances or stints of the stored matches, from a version id in each month."""
    scans = [
        ledger.scan_versions([month]).filter("is_stored", pl.col(VERSION_ID) >= first_id)
        for month, first_id in first_ids.items()
    ]
    versions = (
        pl.concat([ledger.scan_versions([]), *scans])
        .select(VERSION_ID, "match_id", "match_hash", f"{table}_columns")
        .collect()
    )
    rows = ledger.read_rows(table, versions)
    merged_ids = versions.filter(pl.col("match_hash").is_null())["match_id"].implode()
    parts = versions.filter(pl.col("match_id").is_in(merged_ids)).select(
        VERSION_ID, pl.col(VERSION_ID).min().over("match_id").alias(_UNION_ID)
    )
    if parts.height:
        merged = _relabel_rows(rows, parts)
        if table == "stints":
            merged = _drop_duplicate_stints(merged)
        else:
            merged = validate_rows(merged, ledger.settings.limits.max_side_size).rows.drop(ROW_HASH)
        rows = pl.concat([rows.join(parts, on=VERSION_ID, how="anti"), merged])
    return rows.drop(VERSION_ID)


def _relabel_rows(rows: pl.DataFrame, parts: pl.DataFrame) -> pl.DataFrame:
    """Return the rows of each union, with the union's id as `_version_id`."""
    return (
        rows.join(parts, on=VERSION_ID)
        .sort(VERSION_ID)
        .with_columns(pl.col(_UNION_ID).alias(VERSION_ID))
        .drop(_UNION_ID)
    )


def _drop_duplicate_stints(stints: pl.DataFrame) -> pl.DataFrame:
    return stints.unique([VERSION_ID, "stint_number"], keep="first", maintain_order=True)
