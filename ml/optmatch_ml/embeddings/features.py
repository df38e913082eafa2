"""The player feature vector of section 4.3.1 and Table 5, from whatever columns a log has."""

import numpy as np

from optmatch_ml.arrays import Array, Arrays, grow_array
from optmatch_ml.embeddings.pooling import gather_rows
from optmatch_ml.matches import Layout, Matches

MAX_STATISTIC_COUNT = 24
MIN_MODE_ROW_COUNT = 100
MAX_SCALING_ROW_COUNT = 50_000
MAX_STANDARD_SCORE = 4.0
PRIOR_MATCH_COUNT = 3.0  # every average starts with this many matches at the population mean
COUNT_NAMES = ("log_match_count", "log_win_count", "log_loss_count", "win_rate")


def fit_feature_scaling(history: Matches) -> Arrays:
    """Select the statistics that correlate most with winning, and fit each column's scale.

    `statistic_scaling` is (mode + 1, 2, statistic): a mean and a standard deviation for each mode,
    then the pooled ones for any other mode.
    """
    stride = 1 + len(history.player) // MAX_SCALING_ROW_COUNT
    sample = history.select(np.arange(0, len(history), stride))
    mode = sample.context["mode"][sample.row_team // 2]
    pooled = _fit_scaling(sample.statistics)
    mode_count = history.mode_count
    by_mode = [
        _fit_scaling(sample.statistics[mode == code])
        if np.sum(mode == code) >= MIN_MODE_ROW_COUNT
        else pooled
        for code in range(mode_count)
    ]
    scaling = np.stack([*by_mode, pooled])
    scores = np.nan_to_num(_standardize_by_mode(sample.statistics, scaling, mode))
    relevance = np.abs(sample.spread_to_rows(2 * sample.result - 1) @ scores)
    selected = np.sort(np.argsort(-relevance, kind="stable")[:MAX_STATISTIC_COUNT])
    return {
        "statistic_index": selected,
        "statistic_scaling": scaling.take(selected, axis=2),
        "prematch_scaling": _fit_scaling(sample.prematch),
    }


def list_feature_names(parameters: Arrays, layout: Layout) -> list[str]:
    """Return the name of each column of `compute_features`; `_z` marks a standard score."""
    return [
        *COUNT_NAMES,
        "mean_relative_outcome",
        *(f"mean_{layout.statistic_names[index]}_z" for index in parameters["statistic_index"]),
        *(f"{name}_z" for name in layout.prematch_names),
    ]


def create_feature_state(parameters: Arrays) -> Arrays:
    """Return the totals of no players."""
    statistic_count = len(parameters["statistic_index"])
    return {
        # matches, wins, losses, relative outcome, each statistic's sum, each statistic's count
        "totals": np.zeros((0, 4 + 2 * statistic_count)),
        "latest_prematch": np.zeros((0, parameters["prematch_scaling"].shape[1]), np.float32),
    }


def update_feature_state(
    state: Arrays, parameters: Arrays, matches: Matches, player: Array, player_count: int
) -> None:
    """Add the rows of `matches` to the totals of `player` (row,), except where it is negative."""
    rows = np.flatnonzero(player >= 0)
    sign = matches.spread_to_rows(2 * matches.result - 1)[rows]
    outcome = matches.spread_to_rows(matches.relative_outcome)[rows]
    scores = _standardize_by_mode(
        matches.statistics.take(parameters["statistic_index"], axis=1)[rows],
        parameters["statistic_scaling"],
        matches.context["mode"][matches.row_team[rows] // 2],
    )
    is_present = ~np.isnan(scores)
    values = np.column_stack(
        [
            np.ones(len(rows)),
            sign > 0,
            sign < 0,
            outcome,
            np.where(is_present, scores, 0),
            is_present,
        ]
    )
    totals = state["totals"] = grow_array(state["totals"], player_count)
    cells = player[rows, None] * totals.shape[1] + np.arange(totals.shape[1])
    np.add.at(totals.reshape(-1), cells.ravel(), values.ravel())

    latest = state["latest_prematch"] = grow_array(state["latest_prematch"], player_count)
    for column, prematch in enumerate(standardize_prematch(parameters, matches)[rows].T):
        newest_first = np.flatnonzero(~np.isnan(prematch))[::-1]
        codes, first = np.unique(player[rows[newest_first]], return_index=True)
        latest[codes, column] = prematch[newest_first[first]]


def compute_features(state: Arrays, player: Array) -> Array:
    """Return (player, feature), ending with each player's latest `prematch_*` values."""
    totals = gather_rows(state["totals"], player)
    match_count, win_count, loss_count, outcome_sum = totals[:, :4].T
    sums, counts = np.split(totals[:, 4:], 2, axis=1)
    columns = [
        np.log1p(totals[:, :3]),
        0.5 + 0.5 * (win_count - loss_count) / (match_count + PRIOR_MATCH_COUNT),
        outcome_sum / (match_count + PRIOR_MATCH_COUNT),
        sums / (counts + PRIOR_MATCH_COUNT),
        gather_rows(state["latest_prematch"], player),
    ]
    return np.column_stack(columns).astype(np.float32)


def standardize_prematch(parameters: Arrays, matches: Matches) -> Array:
    """Return (row, prematch column) bounded standard scores, NaN where absent."""
    return _standardize(matches.prematch, *parameters["prematch_scaling"])


def _fit_scaling(values: Array) -> Array:
    """Return (2, column) the mean and standard deviation, with the outer percentiles clipped."""
    scaling = np.array([[0.0], [1.0]]).repeat(values.shape[1], axis=1)
    for index, column in enumerate(values.T):
        if len(finite := np.sort(column[np.isfinite(column)]).astype(np.float64)):
            tail_count = min(1 + len(finite) // 100, (len(finite) - 1) // 2)
            finite = finite.clip(finite[tail_count], finite[-1 - tail_count])
            scaling[:, index] = finite.mean(), finite.std() or 1.0
    return scaling


def _standardize(values: Array, mean: Array, deviation: Array) -> Array:
    scores: Array = ((values - mean) / deviation).clip(-MAX_STANDARD_SCORE, MAX_STANDARD_SCORE)
    return scores


def _standardize_by_mode(values: Array, scaling: Array, mode: Array) -> Array:
    index = np.minimum(mode, len(scaling) - 1)  # `MISSING` is -1, so it selects the pooled entry
    return _standardize(values, scaling[index, 0], scaling[index, 1])
