"""Elo ratings for teams: a side's rating is the mean of its members'."""

import numpy as np

from optmatch_ml.arrays import Array, compile_kernel, grow_array
from optmatch_ml.baselines.rating_baseline import RatingBaseline, sum_by_team
from optmatch_ml.matches import Matches


@compile_kernel
def update_ratings(
    ratings: Array, k_factors: Array, team_offsets: Array, codes: Array, result: Array
) -> None:
    """Apply each match in turn to the (entity, candidate) `ratings`, in place."""
    for match in range(len(result)):
        start, middle = team_offsets[2 * match], team_offsets[2 * match + 1]
        stop = team_offsets[2 * match + 2]
        for candidate in range(len(k_factors)):
            difference = 0.0
            for row in range(start, stop):
                if codes[row] >= 0:
                    divisor = middle - start if row < middle else middle - stop
                    difference += ratings[codes[row], candidate] / divisor
            expected = 1 / (1 + 10 ** (-difference / 400))
            step = k_factors[candidate] * (result[match] - expected)
            for row in range(start, stop):
                if codes[row] >= 0:
                    ratings[codes[row], candidate] += step if row < middle else -step


class Elo(RatingBaseline):
    """Elo with the K factor of least log loss. A new player's rating is 0."""

    hyperparameter = "k_factor"
    candidates = (1.0, 4.0, 12.0, 24.0, 48.0, 96.0)

    def reset_state(self) -> None:
        self.state = {"ratings": np.zeros((0, len(self.candidates)))}

    def update_state(self, matches: Matches) -> None:
        ratings = grow_array(self.state["ratings"], matches.cardinalities[self.layout.member_kind])
        codes = matches.get_codes(self.layout.member_kind)
        k_factors = np.array(self.candidates)
        update_ratings(ratings, k_factors, matches.team_offsets, codes, matches.result)
        self.state["ratings"] = ratings

    def compute_scores(self, matches: Matches) -> Array:
        sums = sum_by_team(
            matches, self.state["ratings"], matches.get_codes(self.layout.member_kind)
        )
        means: Array = sums / matches.team_size.reshape(-1, 2, 1)
        return np.subtract(means[:, 0], means[:, 1])

    def get_ratings(self) -> Array:
        """Return the rating of each player code."""
        return self.state["ratings"][:, self.candidate_index]
