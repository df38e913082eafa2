"""Match-level validation. Rows with the same `_version_id` are validated as one match."""

from typing import NamedTuple

import polars as pl

from optmatch_warehouse.hashing import build_row_hash

VERSION_ID = "_version_id"
ROW_HASH = "_row_hash"
COMPOSITE_ID_ADVICE = "map match_id to a composite id, such as the date and the id"

_IS_UNPLAYED = pl.sum_horizontal("win_count", "loss_count", "score_count") == 0


class ValidatedRows(NamedTuple):
    """The result of `validate_rows`."""

    rows: pl.DataFrame
    """The input without duplicates, with `_row_hash`, and with `won` where it can be derived."""
    versions: pl.DataFrame
    """One row per `_version_id`. `reason` is null if the match is valid or only lacks a side."""


def validate_rows(rows: pl.DataFrame, max_side_size: int) -> ValidatedRows:
    """Drop duplicate rows, derive `won`, and give the reason why each invalid match is invalid."""
    rows = rows.with_columns(build_row_hash(rows).alias(ROW_HASH))
    rows, player_conflicts = _drop_duplicate_players(rows)
    sides = _summarize_sides(rows)
    versions = _summarize_versions(sides).join(player_conflicts, on=VERSION_ID, how="left")
    if rows["won"].has_nulls():
        rows = _derive_won(rows, sides, versions)
    checks = _list_checks(max_side_size)
    # Messages are formatted for the invalid matches only.
    reasons = versions.filter(pl.any_horizontal(condition for condition, _ in checks)).select(
        VERSION_ID,
        reason=pl.coalesce(pl.when(condition).then(message) for condition, message in checks),
    )
    versions = versions.select(
        VERSION_ID,
        "start_time",
        "updated_at",
        "season",
        "identified_count",
        "row_hash_sum",
        is_complete=pl.col("side_count") == 2,
        is_balanced=pl.col("min_side_size") == pl.col("max_side_size"),
        is_unplayed=_IS_UNPLAYED,
    )
    return ValidatedRows(rows, versions.join(reasons, on=VERSION_ID, how="left"))


def drop_repeated_matches(rows: pl.DataFrame) -> pl.DataFrame:
    """Keep one copy of each match that a single file lists several times.

    Copies with different `updated_at` leave the latest. Exact copies are recognized as a whole,
    since an anonymous row may legitimately equal another.
    """
    if rows["updated_at"].null_count() < rows.height:
        updated_at = pl.col("updated_at")
        outdated = rows.filter(_find_repeated_players(rows)).filter(
            updated_at < updated_at.max().over(VERSION_ID, "player_id")
        )
        rows = rows.join(outdated, on=[VERSION_ID, "updated_at"], how="anti", maintain_order="left")
    if not rows["player_id"].has_nulls():
        return rows
    row_key = build_row_hash(rows) ^ pl.col(VERSION_ID)
    keys = rows.select(VERSION_ID, key=row_key)
    if keys["key"].n_unique() == keys.height:
        return rows
    keys = keys.with_columns(count=pl.len().over("key"))
    copy_count = pl.col("count").min().over(VERSION_ID)
    # With one distinct row per side, the repetition may be the side's size.
    is_repeated = (pl.col("count") % copy_count == 0).all().over(VERSION_ID) & (
        pl.col("key").n_unique().over(VERSION_ID) > 2
    )
    is_copy = is_repeated & (pl.int_range(pl.len()).over("key") >= pl.col("count") // copy_count)
    return rows.filter(keys.select(~is_copy).to_series())


def _find_repeated_players(rows: pl.DataFrame) -> pl.Series:
    """Return a mask that holds every row whose player occurs twice in its match."""
    if rows["player_id"].null_count() < rows.height:
        key = pl.when(pl.col("player_id").is_not_null()).then(
            pl.col("player_id").hash() ^ pl.col(VERSION_ID).cast(pl.UInt64)
        )
        keys = rows.select(key).to_series()
        if keys.drop_nulls().n_unique() < keys.count():
            return keys.is_duplicated() & keys.is_not_null()
    return pl.repeat(False, rows.height, eager=True)


def _drop_duplicate_players(rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the rows without exact duplicates, and a reason for each version with conflicts."""
    is_repeated = _find_repeated_players(rows)
    repeated = rows.filter(is_repeated).unique(
        [VERSION_ID, "player_id", ROW_HASH, "won"], keep="first", maintain_order=True
    )
    conflicts = (
        repeated.group_by(VERSION_ID, "player_id")
        .agg(row_count=pl.len(), side_count=pl.col("side").n_unique())
        .filter(pl.col("row_count") > 1)
        .select(
            VERSION_ID,
            player_conflict=pl.when(pl.col("side_count") > 1)
            .then(pl.format("player {} is on both sides", "player_id"))
            .otherwise(pl.format("player {} has conflicting rows", "player_id")),
        )
        .group_by(VERSION_ID)
        .min()
    )
    if repeated.height:
        rows = pl.concat([rows.filter(~is_repeated), repeated]).sort(VERSION_ID)
    return rows, conflicts


def _summarize_sides(rows: pl.DataFrame) -> pl.DataFrame:
    return (
        rows.lazy()
        .group_by(VERSION_ID, "side")
        .agg(
            pl.col("won", "score", "updated_at", "season").max(),
            pl.col("start_time").min(),
            min_won=pl.col("won").min(),
            min_score=pl.col("score").min(),
            last_time=pl.col("start_time").max(),
            size=pl.len(),
            identified_count=pl.col("player_id").count(),
            row_hash_sum=pl.col(ROW_HASH).sum(),
        )
        .collect()
    )


def _summarize_versions(sides: pl.DataFrame) -> pl.DataFrame:
    won, score = pl.col("won"), pl.col("score")
    return (
        sides.lazy()
        .group_by(VERSION_ID)
        .agg(
            pl.col("updated_at", "season", "last_time").max(),
            pl.col("start_time").min(),
            pl.col("identified_count", "row_hash_sum").sum(),
            side_count=pl.len(),
            min_side_size=pl.col("size").min(),
            max_side_size=pl.col("size").max(),
            win_count=won.sum(),
            loss_count=(~won).sum(),
            score_count=score.count(),
            low_score=score.min(),
            high_score=score.max(),
            winner_score=pl.when(won).then(score).max(),
            loser_score=pl.when(~won).then(score).max(),
            has_mixed_won=(won != pl.col("min_won")).max(),
            has_mixed_score=(score != pl.col("min_score")).max(),
        )
        .collect()
    )


def _list_checks(max_side_size: int) -> list[tuple[pl.Expr, pl.Expr]]:
    """Return each condition that rejects a match, with its message, in order of precedence."""
    low, high = pl.col("low_score"), pl.col("high_score")
    has_scores = pl.col("score_count") == 2
    has_result = has_scores | (pl.col("win_count") == 1) | (pl.col("loss_count") == 2)
    is_contradictory = (pl.col("winner_score") == low) | (pl.col("loser_score") > low)
    return [
        (_IS_UNPLAYED, pl.lit("the match has no result: won and score are empty (unplayed)")),
        (
            pl.col("start_time") != pl.col("last_time"),
            pl.format(
                "rows conflict on start_time ({} and {}); if the id is reused, {}",
                pl.col("start_time").dt.to_string("%F %T UTC"),
                pl.col("last_time").dt.to_string("%F %T UTC"),
                pl.lit(COMPOSITE_ID_ADVICE),
            ),
        ),
        (pl.col("side_count") > 2, pl.format("the match has {} sides, expected 2", "side_count")),
        (pl.col("player_conflict").is_not_null(), pl.col("player_conflict")),
        (
            pl.col("max_side_size") > max_side_size,
            pl.format(
                f"a side has {{}} players, more than limits.max_side_size = {max_side_size}",
                "max_side_size",
            ),
        ),
        (pl.col("has_mixed_won"), pl.lit("rows of one side conflict on won")),
        (pl.col("has_mixed_score"), pl.lit("rows of one side conflict on score")),
        (pl.col("win_count") == 2, pl.lit("both sides won")),
        (has_scores & is_contradictory, pl.format("won contradicts score ({} to {})", high, low)),
        (
            (pl.col("side_count") == 2) & ~has_result,
            pl.lit("the result is incomplete: one side has no won or no score"),
        ),
    ]


def _derive_won(rows: pl.DataFrame, sides: pl.DataFrame, versions: pl.DataFrame) -> pl.DataFrame:
    is_winner = (
        pl.when(pl.col("score_count") == 2)
        .then(pl.col("score") > pl.col("low_score"))
        .otherwise(pl.col("won").fill_null(False))
    )
    results = sides.join(
        versions.filter(side_count=2).select(VERSION_ID, "score_count", "low_score"), on=VERSION_ID
    ).select(VERSION_ID, "side", _won=is_winner)
    return (
        rows.join(results, on=[VERSION_ID, "side"], how="left", maintain_order="left")
        .with_columns(pl.coalesce("won", "_won"))
        .drop("_won")
    )
