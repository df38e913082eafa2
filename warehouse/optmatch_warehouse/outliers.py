"""Detection of placeholder and mistyped dates, by their distance from a game's other matches."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

# All values are month numbers, 12 * year + month - 1, or differences between them.
_CLUSTER_GAP = 12
_EPOCH_GAP = 5 * 12
_ISOLATION_GAP = 20 * 12
# Unix time 0 in any time zone, and seconds that were read as milliseconds.
_EPOCH_MONTHS = range(1969 * 12 + 11, 1970 * 12 + 1)
_VALID_MONTHS = range(1800 * 12, 3000 * 12)


@dataclass
class _Cluster:
    """Months with matches, each at most `_CLUSTER_GAP` after the previous one."""

    months: list[int]
    match_count: int


def find_outlier_months(match_counts: Mapping[int, int], current_month: int) -> set[int]:
    """Return the months of `match_counts` whose matches have implausible dates.

    A cluster of months is an outlier if it is the Unix epoch, far from any other; if it is in the
    future and either far ahead or not the largest; or if it is one small, isolated month. Sparse
    history and old seasons are none of these.
    """
    clusters = _build_clusters(match_counts)
    clusters = [
        cluster
        for cluster in clusters
        if not _is_epoch(cluster, clusters) and cluster.months[0] <= current_month + _ISOLATION_GAP
    ]
    largest = max(clusters, key=lambda cluster: cluster.match_count, default=None)
    clusters = [
        cluster for cluster in clusters if cluster is largest or cluster.months[0] <= current_month
    ]
    return set(match_counts).difference(
        *(cluster.months for cluster in clusters if not _is_isolated(cluster, clusters))
    )


def _build_clusters(match_counts: Mapping[int, int]) -> list[_Cluster]:
    clusters: list[_Cluster] = []
    for month in sorted(month for month in match_counts if month in _VALID_MONTHS):
        if not clusters or month - clusters[-1].months[-1] > _CLUSTER_GAP:
            clusters.append(_Cluster([], 0))
        clusters[-1].months.append(month)
        clusters[-1].match_count += match_counts[month]
    return clusters


def _is_epoch(cluster: _Cluster, clusters: list[_Cluster]) -> bool:
    is_inside = all(month in _EPOCH_MONTHS for month in cluster.months)
    return is_inside and _measure_gap(cluster, clusters) > _EPOCH_GAP


def _is_isolated(cluster: _Cluster, clusters: list[_Cluster]) -> bool:
    is_minority = 3 * cluster.match_count <= sum(other.match_count for other in clusters)
    # More than two matches may be an old tournament, so they need a larger gap.
    max_gap = _ISOLATION_GAP if cluster.match_count <= 2 else 3 * _ISOLATION_GAP
    return len(cluster.months) == 1 and is_minority and _measure_gap(cluster, clusters) > max_gap


def _measure_gap(cluster: _Cluster, clusters: list[_Cluster]) -> float:
    """Return the number of months to the nearest other cluster."""
    other_months = (month for other in clusters if other is not cluster for month in other.months)
    return min((abs(month - cluster.months[0]) for month in other_months), default=math.inf)
