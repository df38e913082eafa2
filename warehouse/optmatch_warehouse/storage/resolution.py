"""Resolution of the stored state of many matches from all of their versions."""

from itertools import groupby
from operator import itemgetter
from typing import cast

import polars as pl

from optmatch_warehouse.storage.ledger import Ledger
from optmatch_warehouse.storage.ledger_schemas import VERSION_SCHEMA
from optmatch_warehouse.storage.unions import describe_unions
from optmatch_warehouse.storage.version_rules import (
    ONE_SIDE_REASON,
    REUSE_DISTANCE,
    Command,
    Content,
    Resolution,
    Steps,
    resolve_match,
)
from optmatch_warehouse.validation import VERSION_ID

_RESULT_COLUMNS = [VERSION_ID, "outcome", "reason", "is_stored", "match_hash"]
# Bounds the Python objects that are in memory at once.
_MATCHES_PER_SLICE = 25_000


def update_matches(
    ledger: Ledger, removed: pl.DataFrame, added: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Remove and add versions, and resolve their matches again.

    Returns all versions of those matches, before and after.
    """
    before = ledger.read_versions("match_id", pl.concat([removed["match_id"], added["match_id"]]))
    retained = before.join(removed, on=VERSION_ID, how="anti")
    after = resolve_versions(ledger, pl.concat([retained, added], how="diagonal"))
    ledger.replace_versions(
        before.join(after, on=_RESULT_COLUMNS, how="anti", nulls_equal=True),
        after.join(before, on=_RESULT_COLUMNS, how="anti", nulls_equal=True),
    )
    return before, after


def resolve_versions(ledger: Ledger, versions: pl.DataFrame) -> pl.DataFrame:
    """Return `versions` with the result of the version rules, which depends on nothing else."""
    is_contested = versions["match_id"].is_duplicated()
    results = [_resolve_single(versions.filter(~is_contested))]
    if is_contested.any():
        loads = ledger.read_catalog("loads").select("load_id", "sequence", "on_conflict")
        contested = versions.filter(is_contested).join(loads, on="load_id")
        contested = contested.sort(
            "match_id", "sequence", "identified_count", "source_path", VERSION_ID
        )
        is_ordered = contested.select(_build_is_ordered()).to_series()
        results.append(_resolve_ordered(contested.filter(is_ordered)))
        slice_number = pl.col("match_id").rle_id() // _MATCHES_PER_SLICE
        for _, part in contested.filter(~is_ordered).group_by(slice_number.alias("slice")):
            results.append(_resolve_by_content(ledger, part))
    return pl.concat(result.select(VERSION_SCHEMA.names()) for result in results)


def _resolve_single(versions: pl.DataFrame) -> pl.DataFrame:
    is_complete = pl.col("is_complete")
    return versions.with_columns(
        outcome=pl.when(is_complete).then(pl.lit("added")).otherwise(pl.lit("rejected")),
        reason=pl.when(~is_complete).then(pl.lit(ONE_SIDE_REASON)),
        is_stored=is_complete,
        match_hash=pl.when(is_complete).then("content_hash"),
    )


def _build_is_ordered() -> pl.Expr:
    """Return whether a match's versions are all equal or ordered by `updated_at`.

    This is the case for overlapping exports, which are then resolved without reading any rows.
    """
    updated_at, content_count = pl.col("updated_at"), pl.col("content_hash").n_unique()
    is_dated = (updated_at.null_count() == 0) & (updated_at.n_unique() == content_count)
    return (
        (pl.col("is_complete") & (pl.col("on_conflict") != "overwrite")).all()
        & (pl.col("start_time").max() - pl.col("start_time").min() <= REUSE_DISTANCE)
        & ((content_count == 1) | is_dated)
    ).over("match_id")


def _resolve_ordered(versions: pl.DataFrame) -> pl.DataFrame:
    time = pl.col("updated_at").cast(pl.Int64).fill_null(0)
    is_first = pl.col("match_id").is_first_distinct()
    is_newer = is_first | (time > time.cum_max().over("match_id").shift())
    is_stored = is_newer & (time == time.max().over("match_id"))
    return versions.sort("match_id", "sequence", -time, maintain_order=True).with_columns(
        outcome=pl.when(is_first)
        .then(pl.lit("added"))
        .when(is_newer)
        .then(pl.lit("replaced"))
        .otherwise(pl.lit("skipped")),
        reason=pl.lit(None, pl.String),
        is_stored=is_stored,
        match_hash=pl.when(is_stored).then("content_hash"),
    )


def _resolve_by_content(ledger: Ledger, versions: pl.DataFrame) -> pl.DataFrame:
    rows, stints = ledger.read_rows("appearances", versions), ledger.read_rows("stints", versions)
    # Single versions were validated when they were loaded, under the limit of that time.
    singles = [(version_id,) for version_id in versions[VERSION_ID]]
    contents = describe_unions(singles, rows, stints, max_side_size=rows.height)
    resolutions: list[Resolution] = []
    matches = [resolve_match(commands) for commands in _group_commands(versions, contents)]
    replies: list[Content | None] = [None] * len(matches)
    while matches:
        waiting: list[Steps[Resolution]] = []
        unions = []
        for match, reply in zip(matches, replies, strict=True):
            try:
                unions.append(match.send(reply))
                waiting.append(match)
            except StopIteration as result:
                resolutions.append(result.value)
        if matches := waiting:
            replies = describe_unions(unions, rows, stints, ledger.settings.limits.max_side_size)
    return versions.drop(_RESULT_COLUMNS[1:]).join(_tabulate_results(resolutions), on=VERSION_ID)


def _group_commands(versions: pl.DataFrame, contents: list[Content | None]) -> list[list[Command]]:
    keys = versions.select("match_id", "sequence", "on_conflict").iter_rows()
    valid_contents = cast("list[Content]", contents)
    entries = [(*key, content) for key, content in zip(keys, valid_contents, strict=True)]
    return [
        [
            (policy, [entry[-1] for entry in command])
            for (_, policy), command in groupby(match, itemgetter(1, 2))
        ]
        for _, match in groupby(entries, itemgetter(0))
    ]


def _tabulate_results(resolutions: list[Resolution]) -> pl.DataFrame:
    results = []
    for resolution in resolutions:
        stored = resolution.stored
        for version_id, outcome in resolution.outcomes.items():
            is_stored = stored is not None and version_id in stored.version_ids
            is_first = stored is not None and version_id == stored.version_ids[0]
            match_hash = stored.content_hash if stored and is_first else None
            reason = resolution.reasons.get(version_id)
            results.append((version_id, outcome, reason, is_stored, match_hash))
    schema = {name: VERSION_SCHEMA[name] for name in _RESULT_COLUMNS}
    return pl.DataFrame(results, schema, orient="row")
