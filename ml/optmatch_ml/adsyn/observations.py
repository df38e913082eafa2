"""AdSyn's training set: one row per stint, and one per match that has no stints."""

from dataclasses import dataclass

import numpy as np

from optmatch_ml.adsyn.settings import AdSynSettings
from optmatch_ml.adsyn.synergy import Lineups
from optmatch_ml.arrays import Array, Arrays
from optmatch_ml.matches import MAX_MODE_COUNT, Matches

MIN_EXPOSURE = 0.1  # points are scored with the clock stopped, in stints of zero duration
MAX_MARGIN_RATIO = 8.0  # to the median magnitude; bounds the influence of a corrupt score
DAYS_PER_YEAR = 365.25


@dataclass(frozen=True)
class Observations:
    """Rows in time order, each modelled as `margin = exposure * synergy + noise`."""

    lineups: Lineups
    margin: Array  # (row,) points of the first team less those of the second
    exposure: Array  # (row,) duration in mean stints; the noise variance is proportional to it
    recency: Array  # (row,) weight in (0, 1]

    def __len__(self) -> int:
        return len(self.margin)

    @property
    def target(self) -> Array:
        """(row,) the margin per unit of exposure."""
        target: Array = self.margin / self.exposure
        return target

    @property
    def weight(self) -> Array:
        """(row,) the least-squares weight of `target`."""
        weight: Array = self.exposure * self.recency
        return weight

    def select(self, rows: Array) -> Observations:
        """Return the rows at these indices."""
        return Observations(
            self.lineups.select(rows), self.margin[rows], self.exposure[rows], self.recency[rows]
        )


def compute_exposure(settings: AdSynSettings, relative_duration: Array) -> Array:
    """Return the exposure of stints, given each one's duration over the mean duration."""
    if not settings.duration_weighting:
        return np.ones(len(relative_duration))
    exposure: Array = np.maximum(relative_duration, MIN_EXPOSURE)
    return exposure


def compute_recency(settings: AdSynSettings, age_days: Array) -> Array:
    """Return the weight of observations of this age."""
    recency: Array = settings.annual_decay ** (age_days / DAYS_PER_YEAR)
    return recency


def fit_units(matches: Matches) -> Arrays:
    """Return the parameters that put the margins of all stints, matches and modes in one unit.

    That unit is points per mean stint if there are stints, else points in the commonest mode.
    """
    magnitude = np.abs(matches.margin)
    is_scored = magnitude > 0
    mode = matches.index_modes(MAX_MODE_COUNT)[is_scored]
    median = np.ones(MAX_MODE_COUNT + 1)
    commonest = np.bincount(mode, minlength=1).argmax()
    if is_scored.any():
        median[:] = np.median(magnitude[is_scored][mode == commonest])
    stint_seconds, stints_per_match = 0.0, 1.0
    if (stints := matches.stints) and len(stints.match_index):
        stint_seconds = max(stints.duration_seconds.mean(), 1.0)
        stints_per_match = len(stints.match_index) / len(np.unique(stints.match_index))
    else:
        for code in np.unique(mode):
            median[code] = np.median(magnitude[is_scored][mode == code])
    return {
        "median_margin": median[[commonest]],
        "mode_scale": median / median[commonest],
        "stint_seconds": np.array([stint_seconds]),
        "stints_per_match": np.array([stints_per_match]),
    }


def get_mode_scale(units: Arrays, matches: Matches) -> Array:
    """Return the factor from the unit of `fit_units` to the points of each match's mode."""
    scale: Array = units["mode_scale"][matches.index_modes(MAX_MODE_COUNT)]
    return scale


def build_observations(
    settings: AdSynSettings, units: Arrays, matches: Matches, lineups: Lineups, agent_index: Array
) -> Observations:
    """Return the rows of `matches`, given their rosters and the agent of each player code."""
    median = units["median_margin"][0]
    margin = matches.margin / get_mode_scale(units, matches)
    margin = np.where(np.isnan(margin), (2 * matches.result - 1) * median, margin)
    rosters = Observations(
        lineups,
        np.clip(margin, -MAX_MARGIN_RATIO * median, MAX_MARGIN_RATIO * median),
        np.full(len(matches), units["stints_per_match"][0]),
        compute_recency(settings, matches.time_days[-1:] - matches.time_days),
    )
    stints = matches.stints
    if stints is None or not units["stint_seconds"][0]:
        return rosters

    stint_count, _, lineup_size = stints.player.shape
    without_stints = np.setdiff1d(np.arange(len(matches)), stints.match_index)
    match_index = np.append(stints.match_index, without_stints)
    others = rosters.select(without_stints)
    exposure = compute_exposure(settings, stints.duration_seconds / units["stint_seconds"][0])
    return Observations(
        Lineups(
            np.append(np.full(2 * stint_count, lineup_size), others.lineups.team_size),
            np.append(agent_index[stints.player], others.lineups.agent),
        ),
        np.append(stints.points[:, 0] - stints.points[:, 1], others.margin),
        np.append(exposure, others.exposure),
        rosters.recency[match_index],
    ).select(np.argsort(match_index, kind="stable"))
