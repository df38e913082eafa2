"""The parts of the filter that a game's columns call for, and the size of its dense block."""

import numpy as np

from optmatch_ml.arrays import Arrays
from optmatch_ml.matches import Layout, Matches
from optmatch_ml.skill.drafts import HERO_FEATURE_COUNT
from optmatch_ml.skill.effects import EFFECT_KINDS, select_effect_kinds
from optmatch_ml.skill.hyperparameters import COVARIATE_GROUPS
from optmatch_ml.skill.labels import STATISTIC_COLUMN, fit_margin_scales, get_default_weights
from optmatch_ml.skill.measurements import (
    expand_prematch,
    find_participation_column,
    fit_measurements,
)
from optmatch_ml.skill.profiles import HISTORY_FEATURE_COUNT, STATISTIC_RETENTION

MAX_SCALING_VALUES = 4_000_000
COVARIANCE_BUDGET = 1e11
"""The bound on `slot_count**2 * match_count`, the multiplications of one pass."""
MIN_BUDGETED_SLOTS = 512
SPARE_SLOTS = 32
OPTIONAL_GROUPS = ("history", "picks")


def select_window(history: Matches, row_count: int) -> Matches:
    """Return the last matches of `history` that have about `row_count` rows."""
    first = np.searchsorted(history.team_offsets[::2], history.team_offsets[-1] - row_count)
    return history.select(slice(min(int(first), len(history) - 1), None))


def fit_structure(window: Matches, layout: Layout) -> Arrays:
    """Return the parameters that follow from the columns, with no pass of the filter."""
    sample = select_window(window, MAX_SCALING_VALUES // max(window.statistics.shape[1], 1))
    participation_column = find_participation_column(sample)
    # Where participation varies, a roster's length reveals that substitutes were used.
    uses_side_size = participation_column is None
    parameters = fit_measurements(sample, participation_column) | {
        "uses_side_size": np.array([uses_side_size]),
        "has_uneven_sides": np.array([uses_side_size and np.diff(window.team_size)[::2].any()]),
        "has_parties": np.array([window.party_size.max() > 1]),
        "hero_count": np.array([layout.has_heroes * window.cardinalities["hero"]]),
        "effect_kinds": select_effect_kinds(window, layout),
        "margin_scale": fit_margin_scales(window),
        "evidence_weights": get_default_weights(STATISTIC_COLUMN + 2 * window.statistics.shape[1]),
        "slot_count": np.array([0]),
    }
    group_sizes = [  # in the order of COVARIATE_GROUPS
        HISTORY_FEATURE_COUNT * layout.has_players,
        len(STATISTIC_RETENTION) * len(parameters["performance_weights"]),
        2 * expand_prematch(window.select(slice(0, 1)), parameters).shape[1],
        *np.multiply([2 * HERO_FEATURE_COUNT, 2, 2], layout.has_heroes),
    ]
    parameters["covariate_group"] = np.repeat(np.arange(len(group_sizes)), group_sizes)
    return parameters


def list_optional_variances(parameters: Arrays) -> list[str]:
    """Return the variances whose parts cost time per row and can be removed."""
    kinds = [EFFECT_KINDS[index] for index in parameters["effect_kinds"]]
    groups = {COVARIATE_GROUPS[index] for index in parameters["covariate_group"]}
    return [f"{name}_variance" for name in OPTIONAL_GROUPS if name in groups] + [
        f"{kind.name}_effect_variance" for kind in kinds if "side_pair" not in kind.columns
    ]


def remove_unused_parts(parameters: Arrays, values: dict[str, float]) -> Arrays:
    """Return `parameters` without the optional parts whose variance in `values` is zero."""
    kinds, groups = parameters["effect_kinds"], parameters["covariate_group"]
    is_used = [values[f"{EFFECT_KINDS[index].name}_effect_variance"] > 0 for index in kinds]
    unused = [name for name in OPTIONAL_GROUPS if not values.get(f"{name}_variance")]
    return parameters | {
        "effect_kinds": kinds[np.array(is_used, bool)],
        "covariate_group": groups[~np.isin(groups, list(map(COVARIATE_GROUPS.index, unused)))],
    }


def compute_slot_count(history: Matches, max_slot_count: int) -> int:
    """Return the number of players that the dense block holds within its compute budget."""
    budget_count = int(np.sqrt(COVARIANCE_BUDGET / len(history)))
    required = history.cardinalities["player"] + SPARE_SLOTS
    if budget_count < min(MIN_BUDGETED_SLOTS, required):
        return 0
    return min(budget_count, required, max_slot_count)
