"""Two-dimensional views of an embedding space, and the outliers of section 6.2 of the paper."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from optmatch_ml.arrays import Array

MAX_POINT_COUNT = 400
MIN_ROLE_SIZE = 4
MIN_OUTLIER_MATCH_COUNT = 20
MIN_CLUSTERED_SHARE = 2 / 3
OUTLIER_DEVIATIONS = 3.0
DEVIATION_PER_MEDIAN_DEVIATION = 1.4826  # of a normal distribution


@dataclass(frozen=True)
class Projection:
    """The most frequent heroes and players, as `id, role, match_count, x, y`, on shared axes."""

    heroes: pl.DataFrame  # also role_distance (in robust deviations), nearest_role and is_outlier
    players: pl.DataFrame | None

    @property
    def has_role_clusters(self) -> bool:
        """Whether most of the compared heroes are nearer to their own role than to any other."""
        compared = self.heroes.drop_nans("role_distance")
        own_count = (compared["role"] == compared["nearest_role"]).sum()
        return own_count > MIN_CLUSTERED_SHARE * len(compared)


def project_space(
    space: str, heroes: pl.DataFrame, players: pl.DataFrame | None
) -> Projection | None:
    """Project on the heroes' first two principal components; None if there are too few of them.

    Both frames have `id, role, match_count` and the columns `SPACE_N`. A player's first columns
    are a mean of hero embeddings, so a linear projection puts them among the heroes they pick.
    """
    columns = heroes.select(f"^{space}_\\d+$").columns
    heroes, vectors = _select_points(heroes, columns)
    if min(vectors.shape) < 2 or len(vectors) < 3:
        return None
    center = vectors.mean(axis=0)
    axes = np.linalg.svd(vectors - center, full_matrices=False)[2][:2].T

    def add_coordinates(points: pl.DataFrame, values: Array) -> pl.DataFrame:
        x, y = ((values - center) @ axes).T
        return points.with_columns(x=x, y=y)

    return Projection(
        add_coordinates(find_role_outliers(heroes, vectors), vectors),
        None if players is None else add_coordinates(*_select_points(players, columns)),
    )


def find_role_outliers(heroes: pl.DataFrame, vectors: Array) -> pl.DataFrame:
    """Add each hero's Euclidean distance from its role's median vector, and mark large ones."""
    is_frequent = pl.col("match_count") >= MIN_OUTLIER_MATCH_COUNT
    groups = (
        heroes.with_row_index()
        .filter(is_frequent, pl.col("role").is_not_null())
        .group_by("role")
        .agg("index")
        .filter(pl.col("index").list.len() >= MIN_ROLE_SIZE)
        .sort("role")
    )
    deviations, nearest_role = np.full(len(heroes), np.nan), pl.lit(None, pl.String)
    if len(groups) > 1:
        members = groups["index"].to_list()
        centers = np.array([np.median(vectors[indices], axis=0) for indices in members])
        distances = np.linalg.norm(vectors[:, None] - centers, axis=2)  # (hero, role)
        for column, indices in enumerate(members):
            deviations[indices] = np.log(distances[indices, column] + 1e-9)  # distances are skewed
        deviations -= np.nanmedian(deviations)
        deviations /= DEVIATION_PER_MEDIAN_DEVIATION * np.nanmedian(np.abs(deviations)) + 1e-9
        nearest_role = pl.lit(groups["role"].gather(distances.argmin(axis=1)))
    return heroes.with_columns(
        role_distance=deviations,
        nearest_role=nearest_role,
        is_outlier=deviations > OUTLIER_DEVIATIONS,
    )


def _select_points(points: pl.DataFrame, columns: list[str]) -> tuple[pl.DataFrame, Array]:
    is_embedded = pl.any_horizontal(pl.col(columns) != 0)
    points = points.filter(is_embedded).sort("match_count", "id", descending=[True, False])
    points = points.head(MAX_POINT_COUNT)
    return points.select("id", "role", "match_count"), points.select(columns).to_numpy()
