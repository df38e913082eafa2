"""Bounded, unit-free forms of the statistics and the `prematch_*` columns."""

import warnings

import numpy as np

from optmatch_ml.arrays import Array, Arrays, compile_kernel
from optmatch_ml.matches import Matches
from optmatch_ml.skill.rosters import average_teams

MAX_STATISTIC_COMPONENTS = 8
MAX_PREMATCH_COLUMNS = 12
MAX_GROUP_CODES = 16
MIN_GROUP_ROWS = 30
CLIP_DEVIATIONS = 4.0
CORRUPT_DEVIATIONS = 12.0
QUANTILE_LEVELS = np.linspace(0.0, 1.0, 33)


def find_participation_column(matches: Matches) -> int | None:
    """Return the statistic that divides a fixed total among a side, as minutes do, if any."""
    values = matches.statistics.astype(np.float64)
    totals = np.add.reduceat(values, matches.team_offsets[:-1], axis=0)
    best_column, best_ratio = None, 0.2
    for column in range(values.shape[1]):
        is_present = np.isfinite(totals[:, column])
        if is_present.mean() > 0.5 and np.nanmin(values[:, column]) >= 0:
            # Independent rows would give a ratio of about 1.
            row_spread = np.ptp(np.nanquantile(values[:, column], [0.1, 0.9]))
            total_spread = np.ptp(np.quantile(totals[is_present, column], [0.1, 0.9]))
            if total_spread < best_ratio * row_spread * np.sqrt(matches.team_size.mean()):
                best_column = column
                best_ratio = total_spread / (row_spread * np.sqrt(matches.team_size.mean()))
    return best_column


def fit_measurements(matches: Matches, participation_column: int | None) -> Arrays:
    """Fit the scales of the statistics, per mode and role, and the quantiles of `prematch`."""
    parameters: Arrays = {"participation_column": np.zeros(0, np.int64)}
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # all-NaN columns
        if participation_column is not None:
            values = matches.statistics[:, participation_column]
            parameters["participation_column"] = np.array([participation_column])
            parameters["participation_scale"] = np.array([np.nanmedian(values[values > 0])])
        columns = parameters["prematch_columns"] = _select_prematch_columns(matches)
        prematch = matches.prematch[:, columns].astype(np.float64)
        quantiles = np.nanquantile(prematch, QUANTILE_LEVELS, axis=0)
        parameters["prematch_quantiles"] = np.nan_to_num(quantiles).reshape(
            len(QUANTILE_LEVELS), -1
        )
        parameters |= _fit_statistic_scales(matches, compute_exposure(matches, parameters))
    standardized = standardize_statistics(matches, parameters)
    parameters["statistic_projection"] = _fit_projection(standardized, matches.player)
    parameters["performance_weights"] = np.zeros(3 * parameters["statistic_projection"].shape[1])
    return parameters


def _select_prematch_columns(matches: Matches) -> Array:
    """Return the indices of the `prematch` columns whose side differences best predict results."""
    is_high = matches.prematch > np.nanmedian(matches.prematch, axis=0)
    means = average_teams(is_high.astype(np.float32), matches)
    difference = means[:, 0] - means[:, 1]
    relevance = np.abs((matches.result - 0.5) @ difference) / (
        np.linalg.norm(difference, axis=0) + 1
    )
    return np.sort(np.argsort(-relevance, kind="stable")[:MAX_PREMATCH_COLUMNS])


def compute_exposure(matches: Matches, parameters: Arrays) -> Array:
    """Return each row's observed participation, where a typical row has 1."""
    if not len(parameters["participation_column"]):
        return np.ones(len(matches.player), np.float32)
    values = matches.statistics[:, parameters["participation_column"][0]]
    exposure: Array = np.nan_to_num(values / parameters["participation_scale"][0], nan=1.0)
    return np.clip(exposure, 0.0, CLIP_DEVIATIONS).astype(np.float32)


def _index_groups(matches: Matches, mode_count: int, role_count: int) -> tuple[Array, Array]:
    """Return each row's mode and role index; the last index pools missing and unseen codes."""
    mode = matches.context["mode"][matches.row_team // 2]
    return (
        np.where(mode < mode_count - 1, mode, -1) % mode_count,
        np.where(matches.role < role_count - 1, matches.role, -1) % role_count,
    )


def _fit_statistic_scales(matches: Matches, exposure: Array) -> Arrays:
    def fit_scale(rows: Array | slice, fallback: Array) -> Array:
        values, weight = matches.statistics[rows].astype(np.float64), exposure[rows, None]
        if values.size == 0 or len(values) < MIN_GROUP_ROWS:
            return fallback
        lower, median, upper = np.nanquantile(values, [0.25, 0.5, 0.75], axis=0)
        is_corrupt = np.abs(values - median) > CORRUPT_DEVIATIONS * (upper - lower)
        values[is_corrupt & (upper > lower)] = np.nan
        values = np.clip(values, *np.nanquantile(values, [0.005, 0.995], axis=0, method="nearest"))
        rate = np.nansum(values, axis=0) / np.sum(weight * np.isfinite(values), axis=0)
        scale = np.array([rate, np.nanstd(values - weight * rate, axis=0)])
        return np.where(scale[1] > 0, scale, fallback)

    shape = [min(matches.cardinalities[name], MAX_GROUP_CODES) for name in ("mode", "role")]
    mode, role = _index_groups(matches, *shape)
    scales = np.zeros((2, *shape, matches.statistics.shape[1]), np.float32)
    pooled = fit_scale(slice(None), np.full_like(scales[:, 0, 0], np.nan))
    for mode_index in range(shape[0]):
        in_mode = mode == mode_index
        mode_scale = pooled if in_mode.all() else fit_scale(in_mode, pooled)
        for role_index in range(shape[1]):
            in_role = in_mode & (role == role_index)
            scale = mode_scale if shape[1] == 1 else fit_scale(in_role, mode_scale)
            scales[:, mode_index, role_index] = scale
    return {"statistic_rate": scales[0], "statistic_deviation": scales[1]}


def standardize_statistics(matches: Matches, parameters: Arrays) -> Array:
    """Return (row, statistic) deviations from the expected value; 0 where absent or corrupt."""
    rate, deviation = parameters["statistic_rate"], parameters["statistic_deviation"]
    group = _index_groups(matches, *rate.shape[:2]) if rate.shape[:2] != (1, 1) else (0, 0)
    with np.errstate(over="ignore", invalid="ignore"):
        # In place, since a log can have hundreds of statistics.
        values: Array = -compute_exposure(matches, parameters)[:, None] * rate[group]
        values += matches.statistics
        values /= deviation[group]
    values[:, parameters["participation_column"]] = 0
    values[~((values > -CORRUPT_DEVIATIONS) & (values < CORRUPT_DEVIATIONS))] = 0
    return values.clip(-CLIP_DEVIATIONS, CLIP_DEVIATIONS, out=values)


def _fit_projection(values: Array, player: Array) -> Array:
    """Return the combinations of statistics that persist most from match to match of a player."""
    if values.shape[1] <= MAX_STATISTIC_COMPONENTS:
        return np.eye(values.shape[1], dtype=np.float32)
    order = np.argsort(player, kind="stable")
    is_repeat = (np.diff(player[order]) == 0) & (player[order[1:]] >= 0)
    lagged = values[order[:-1][is_repeat]].T @ values[order[1:][is_repeat]]
    variances, axes = np.linalg.eigh((values.T @ values).astype(np.float64) / len(values))
    whitening = axes / np.sqrt(variances + 0.2)
    components = np.linalg.eigh(whitening.T @ (lagged + lagged.T) @ whitening)[1]
    projection: Array = whitening @ components[:, -MAX_STATISTIC_COMPONENTS:]
    return projection.astype(np.float32)


def compute_performance(standardized: Array, matches: Matches, parameters: Arrays) -> Array:
    """Return (row, 3 * component) statistics: as they are, less the match's, less the side's."""
    values = standardized @ parameters["statistic_projection"]
    exposure = compute_exposure(matches, parameters)
    return _center_performance(values, exposure, matches.team_offsets.astype(np.int64))


@compile_kernel
def _center_performance(values: Array, exposure: Array, offsets: Array) -> Array:
    width = values.shape[1]
    performance, means = np.empty((len(values), 3 * width), np.float32), np.zeros((2, 2))
    for match in range(len(offsets) // 2):
        for column in range(width):
            for side in range(2):  # each side's mean exposure and mean value
                first, last = offsets[2 * match + side], offsets[2 * match + side + 1]
                means[side, 0] = means[side, 1] = 0.0
                for row in range(first, last):
                    means[side, 0] += exposure[row] / (last - first)
                    means[side, 1] += values[row, column] / (last - first)
            match_rate = (means[0, 1] + means[1, 1]) / max(means[0, 0] + means[1, 0], 2e-3)
            for side in range(2):
                side_rate = means[side, 1] / max(means[side, 0], 1e-3)
                for row in range(offsets[2 * match + side], offsets[2 * match + side + 1]):
                    value = performance[row, column] = values[row, column]
                    performance[row, width + column] = value - exposure[row] * match_rate
                    performance[row, 2 * width + column] = value - exposure[row] * side_rate
    return performance


def rate_performance(performance: Array, parameters: Arrays) -> Array:
    """Return each row's statistics as one number of unit variance; NaN if it has none."""
    rating = performance @ parameters["performance_weights"]
    is_present = performance[:, : performance.shape[1] // 3].any(axis=1)
    return np.where(is_present, rating, np.nan).astype(np.float64)


def expand_prematch(matches: Matches, parameters: Arrays) -> Array:
    """Return (row, column) features of the party size, the side size and each `prematch` column.

    A column enters by value and by rank, so a rating and a skewed count are both near linear, and
    by squared rank, which lets an age have a peak.
    """
    quantiles = parameters["prematch_quantiles"]
    columns = []
    if parameters["has_parties"][0]:
        columns += [matches.party_size > 1, np.log(matches.party_size)]
    if parameters["has_uneven_sides"][0]:
        sizes = matches.team_size.reshape(-1, 2)
        is_larger = (sizes > sizes[:, ::-1]).ravel()
        columns += [is_larger[matches.row_team], 3 * np.log(matches.team_size)[matches.row_team]]
    for column, knots in zip(parameters["prematch_columns"], quantiles.T, strict=True):
        values = matches.prematch[:, column]
        is_present = np.isfinite(values)
        distinct, inverse = np.unique(knots, return_inverse=True)
        levels = np.bincount(inverse, QUANTILE_LEVELS) / np.bincount(inverse)
        rank = np.where(is_present, np.interp(values, distinct, levels), 0.5)
        inner = knots[1:-1]
        scaled = (values - inner.mean()) / (inner.std() or np.ptp(knots) or 1.0)
        scaled = np.clip(np.where(is_present, scaled, 0.0), -CLIP_DEVIATIONS, CLIP_DEVIATIONS)
        normal_rank = 0.6 * np.log((rank + 0.005) / (1.005 - rank))
        columns += [scaled, normal_rank, 0.5 * normal_rank**2, ~is_present]
    features = np.array(columns, np.float32).reshape(len(columns), len(matches.player))
    return np.ascontiguousarray(features.T)
