"""OpenSkill's default model: the Plackett-Luce update of Weng and Lin (2011), for two teams.

The `openskill` package rates one match per Python call, which is too slow for a nightly pass over
a large log. The tests check this kernel against it.
"""

import numpy as np

from optmatch_ml.arrays import Array, compile_kernel, grow_array
from optmatch_ml.baselines.rating_baseline import RatingBaseline, sum_by_team
from optmatch_ml.matches import Matches

# The package's defaults, except that the initial mean is 0, so that a side's size adds no strength.
INITIAL_VARIANCE = (25 / 3) ** 2
BETA = 25 / 6
KAPPA = 1e-4


@compile_kernel
def update_ratings(
    mean: Array, variance: Array, taus: Array, team_offsets: Array, codes: Array, result: Array
) -> None:
    """Apply each match in turn to the (entity, candidate) `mean` and `variance`, in place."""
    team_variance = np.zeros(2)
    for match in range(len(result)):
        start, middle = team_offsets[2 * match], team_offsets[2 * match + 1]
        stop = team_offsets[2 * match + 2]
        for candidate in range(len(taus)):
            difference = team_variance[0] = team_variance[1] = 0.0
            for row in range(start, stop):
                code, side = codes[row], int(row >= middle)
                if code >= 0:
                    variance[code, candidate] += taus[candidate] ** 2
                    difference += (1 - 2 * side) * mean[code, candidate]
                team_variance[side] += variance[code, candidate] if code >= 0 else INITIAL_VARIANCE
            scale = np.sqrt(team_variance[0] + team_variance[1] + 2 * BETA**2)
            expected = 1 / (1 + np.exp(-difference / scale))
            for row in range(start, stop):
                code, side = codes[row], int(row >= middle)
                if code >= 0:
                    gain = variance[code, candidate] / scale
                    mean[code, candidate] += (1 - 2 * side) * gain * (result[match] - expected)
                    gamma = np.sqrt(team_variance[side]) / scale
                    shrinkage = gain / scale * gamma * expected * (1 - expected)
                    variance[code, candidate] *= max(1 - shrinkage, KAPPA)


class OpenSkill(RatingBaseline):
    """OpenSkill with the drift `tau` of least log loss; the first candidate is its default."""

    hyperparameter = "tau"
    candidates = (25 / 300, 0.3, 0.8)

    def reset_state(self) -> None:
        self.state = {name: np.zeros((0, len(self.candidates))) for name in ("mean", "variance")}

    def update_state(self, matches: Matches) -> None:
        count = matches.cardinalities[self.layout.member_kind]
        mean = grow_array(self.state["mean"], count)
        variance = grow_array(self.state["variance"], count, INITIAL_VARIANCE)
        codes, taus = matches.get_codes(self.layout.member_kind), np.array(self.candidates)
        update_ratings(mean, variance, taus, matches.team_offsets, codes, matches.result)
        self.state = {"mean": mean, "variance": variance}

    def compute_scores(self, matches: Matches) -> Array:
        codes = matches.get_codes(self.layout.member_kind)
        mean = sum_by_team(matches, self.state["mean"], codes)
        variance = sum_by_team(matches, self.state["variance"], codes, INITIAL_VARIANCE)
        scores: Array = (mean[:, 0] - mean[:, 1]) / np.sqrt(variance.sum(axis=1) + 2 * BETA**2)
        return scores

    def get_ratings(self) -> Array:
        """Return the mean rating of each player code."""
        return self.state["mean"][:, self.candidate_index]
