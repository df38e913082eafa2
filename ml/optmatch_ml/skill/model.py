"""The skill filter component."""

from dataclasses import dataclass

import numpy as np

from optmatch_ml.arrays import Array, Arrays, compute_sigmoid, grow_array
from optmatch_ml.calibration import apply_calibration, fit_calibration
from optmatch_ml.component import Component, FitResult, Inputs, replay_signals
from optmatch_ml.matches import MISSING, Matches
from optmatch_ml.training_set import TrainingSet

CONTRIBUTION_NAMES = ("skill", "heroes", "synergy", "counters", "side")
PRIOR_VARIANCE = {"player": 2.0, "hero": 0.3}


@dataclass(frozen=True)
class PlayerRatings:
    """Additive ratings in logit units. Each array has the shape (player,)."""

    skill: Array
    standard_deviation: Array
    match_count: Array


class SkillFilter(Component):
    """A diagonal Kalman filter over players and heroes."""

    def fit_parameters(self, training: TrainingSet) -> FitResult:
        self.parameters = {}
        scores = replay_signals(self, training)["contributions"][:, :2]
        self.parameters = fit_calibration(scores, training.queries, training.weight)
        return FitResult(replay_signals(self, training))

    def reset_state(self) -> None:
        self.state = {name: np.zeros((1, 3)) for name in PRIOR_VARIANCE}  # mean, precision, count

    def _read_effects(self, name: str, codes: Array) -> tuple[Array, Array, Array]:
        table = self.state[name]
        is_known = (codes != MISSING) & (codes < len(table))
        mean, precision, count = (table[np.where(is_known, codes, 0)] * is_known[:, None]).T
        return mean, 1 / (precision + 1 / PRIOR_VARIANCE[name]), count

    def update_state(self, matches: Matches) -> None:
        for period in matches.iterate_periods():
            loading, match = _compute_loadings(period), period.row_team // 2
            scores, variance = self._score_matches(period)
            probability = compute_sigmoid(scores.sum(axis=1))
            curvature = probability * (1 - probability)
            damping = 1 / (1 + curvature * variance)
            for name, codes in (("player", period.player), ("hero", period.hero)):
                rows = codes != MISSING
                table = grow_array(self.state[name], period.cardinalities[name])
                np.add.at(table[:, 1], codes[rows], (loading**2 * curvature[match])[rows])
                np.add.at(table[:, 2], codes[rows], 1)
                step = loading * (damping * (period.result - probability))[match]
                step /= table[codes, 1] + 1 / PRIOR_VARIANCE[name]
                np.add.at(table[:, 0], codes[rows], step[rows])
                self.state[name] = table

    def _score_matches(self, matches: Matches) -> tuple[Array, Array]:
        loading, match = _compute_loadings(matches), matches.row_team // 2
        player = self._read_effects("player", matches.player)
        hero = self._read_effects("hero", matches.hero)
        scores = [np.bincount(match, loading * effect[0]) for effect in (player, hero)]
        return np.column_stack(scores), np.bincount(match, loading**2 * (player[1] + hero[1]))

    def compute_signals(self, matches: Matches, inputs: Inputs) -> Arrays:
        scores, variance = self._score_matches(matches)
        contributions = np.zeros((len(matches), len(CONTRIBUTION_NAMES)))
        contributions[:, :2] = scores * self.parameters.get("calibration_slope", 1.0)
        if self.parameters:
            contributions[:, 4] = apply_calibration(self.parameters, 0 * scores, matches)
        skill, skill_variance, count = self._read_effects("player", matches.player)
        hero = self._read_effects("hero", matches.hero)[0]
        columns = [np.abs(_compute_loadings(matches)), skill, skill_variance, np.log1p(count), hero]
        return {
            "logit": contributions.sum(axis=1),
            "logit_variance": variance,
            "base_logit": contributions[:, :4].sum(axis=1),
            "contributions": contributions,
            "row_features": np.column_stack(columns).astype(np.float32),
            "is_new_player": count == 0,
        }

    def rate_players(self, player: Array, time_days: float) -> PlayerRatings:
        """Return the additive rating of each player code at `time_days`."""
        skill, variance, count = self._read_effects("player", player)
        slope = self.parameters["calibration_slope"][0]
        return PlayerRatings(slope * skill, abs(slope) * np.sqrt(variance), count.astype(np.int64))


def _compute_loadings(matches: Matches) -> Array:
    loading: Array = (1 - 2 * (matches.row_team % 2)) / matches.team_size[matches.row_team]
    return loading
