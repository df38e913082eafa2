"""How far the latest matches' distributions are from those of the matches before them."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from optmatch_ml.arrays import Array
from optmatch_warehouse.schemas import list_prematch_columns, list_statistic_columns

BIN_COUNT = 10
MAX_CATEGORY_COUNT = 50
MIN_MATCH_COUNT = 50
SHIFT_THRESHOLD = 0.25
"""The conventional stability index of a major shift."""
CATEGORICAL_COLUMNS = ("hero", "role", "mode", "map", "patch", "region")
DRIFT_SCHEMA = pl.Schema(
    {
        "feature": pl.String(),
        "measure": pl.String(),  # what `earlier` and `recent` are
        "earlier": pl.Float64(),
        "recent": pl.Float64(),
        "stability_index": pl.Float64(),
    }
)


def measure_drift(earlier: pl.DataFrame, recent: pl.DataFrame) -> pl.DataFrame:
    """Return one row per feature of two appearance frames, the most shifted first.

    The population stability index is reduced by its expected value under no shift, so that a
    small sample does not look like drift. It is empty if either frame has too few matches.
    """
    match_counts = earlier["match_id"].n_unique(), recent["match_id"].n_unique()
    rows = []
    if min(match_counts) >= MIN_MATCH_COUNT:
        noise = sum(1 / count for count in match_counts)
        for before, after in zip(_list_features(earlier), _list_features(recent), strict=True):
            if before.null_count() < len(before) or after.null_count() < len(after):
                compare = _compare_numbers if before.dtype.is_numeric() else _compare_categories
                *summary, counts = compare(before, after)
                rows.append((before.name, *summary, _compute_stability_index(counts, noise)))
    return (
        pl.DataFrame(rows, DRIFT_SCHEMA, orient="row")
        .with_columns(is_shifted=pl.col("stability_index") >= SHIFT_THRESHOLD)
        .sort("stability_index", descending=True, maintain_order=True)
    )


def _list_features(appearances: pl.DataFrame) -> Iterator[pl.Series]:
    score, columns = pl.col("score"), appearances.columns
    result = pl.when(pl.col("won").any()).then(pl.lit("decisive")).otherwise(pl.lit("draw"))
    matches = appearances.group_by("match_id").agg(
        side_size=pl.len() / 2, score_difference=score.max() - score.min(), result=result
    )
    yield from matches.drop("match_id")
    is_anonymous = pl.when(pl.col("player_id").is_null()).then(pl.lit("anonymous"))
    yield from appearances.select(
        is_anonymous.otherwise(pl.lit("identified")).alias("player_id"),
        *CATEGORICAL_COLUMNS,
        "score",
        *list_statistic_columns(columns),
        *list_prematch_columns(columns),
    )


type Comparison = tuple[str, float | None, float | None, Array]
"""A measure, its earlier and recent values, and the (2, bin) counts."""


def _compare_numbers(*samples: pl.Series) -> Comparison:
    values = [np.sort(sample.drop_nulls().to_numpy()) for sample in samples]
    edges = np.quantile(np.concatenate(values), np.arange(1, BIN_COUNT) / BIN_COUNT)
    counts = [
        np.diff([0, *np.searchsorted(each, edges, side="right"), len(each), len(sample)])
        for each, sample in zip(values, samples, strict=True)
    ]
    missing = [sample.null_count() / len(sample) for sample in samples]
    if abs(missing[0] - missing[1]) > 0.1:
        return "% missing", 100 * missing[0], 100 * missing[1], np.array(counts)
    earlier, recent = (float(each.mean()) if len(each) else None for each in values)
    return "mean", earlier, recent, np.array(counts)


def _compare_categories(*samples: pl.Series) -> Comparison:
    shares = [
        sample.fill_null("missing").alias("value").value_counts(name=name, normalize=True)
        for sample, name in zip(samples, ("earlier", "recent"), strict=True)
    ]
    joined = shares[0].join(shares[1], on="value", how="full", coalesce=True).fill_null(0.0)
    joined = joined.sort(pl.col("earlier") + pl.col("recent"), "value", descending=True)
    matrix = joined.select("earlier", "recent").to_numpy().T
    value, earlier, recent = joined.row(int(np.abs(matrix[1] - matrix[0]).round(9).argmax()))
    rare = matrix[:, MAX_CATEGORY_COUNT:].sum(axis=1, keepdims=True)
    counts = np.hstack([matrix[:, :MAX_CATEGORY_COUNT], rare]) * [[len(each)] for each in samples]
    return f"% {value}", 100 * earlier, 100 * recent, counts


def _compute_stability_index(counts: Array, noise: float) -> float:
    counts = counts[:, counts.any(axis=0)] + 0.5
    earlier, recent = counts / counts.sum(axis=1, keepdims=True)
    index = np.sum((recent - earlier) * np.log(recent / earlier))
    return max(float(index) - (len(earlier) - 1) * noise, 0.0)
