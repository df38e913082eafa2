"""Ridge logistic regression on player and hero indicators, fitted online."""

import numpy as np

from optmatch_ml.arrays import Array, compile_kernel, grow_array
from optmatch_ml.baselines.rating_baseline import RatingBaseline, sum_by_team
from optmatch_ml.matches import MISSING, Matches


@compile_kernel
def update_weights(
    weights: Array, curvature: Array, penalties: Array, offsets: Array, codes: Array, result: Array
) -> None:
    """Take one diagonal Newton step per match on the (feature, candidate) `weights`, in place."""
    for match in range(len(result)):
        start, middle, stop = offsets[2 * match], offsets[2 * match + 1], offsets[2 * match + 2]
        for candidate in range(len(penalties)):
            logit = variance = 0.0
            for entry in range(start, stop):
                if codes[entry] >= 0:
                    logit += (1 if entry < middle else -1) * weights[codes[entry], candidate]
                    variance += 1 / (penalties[candidate] + curvature[codes[entry], candidate])
            probability = 1 / (1 + np.exp(-logit))
            hessian = probability * (1 - probability)
            # The divisor keeps the coordinates' joint step from overshooting.
            gradient = (result[match] - probability) / (1 + hessian * variance)
            for entry in range(start, stop):
                if codes[entry] >= 0:
                    step = gradient / (penalties[candidate] + curvature[codes[entry], candidate])
                    weights[codes[entry], candidate] += step if entry < middle else -step
                    curvature[codes[entry], candidate] += hessian / (1 + hessian * variance)


def encode_features(matches: Matches, has_heroes: bool) -> Array:
    """Return (2 * row,) feature codes: even for players and odd for heroes, so both can grow."""
    is_picked = (matches.hero != MISSING) & has_heroes
    player = np.where(matches.player != MISSING, 2 * matches.player, MISSING)
    return np.column_stack([player, np.where(is_picked, 2 * matches.hero + 1, MISSING)]).ravel()


class LogisticRegression(RatingBaseline):
    """One weight per player and per hero, with the ridge penalty of least log loss."""

    hyperparameter = "penalty"
    candidates = (2.0, 8.0, 32.0, 128.0)

    def reset_state(self) -> None:
        shape = (0, len(self.candidates))
        self.state = {"weights": np.zeros(shape), "curvature": np.zeros(shape)}

    def update_state(self, matches: Matches) -> None:
        count = 2 * max(matches.cardinalities["player"], matches.cardinalities["hero"])
        self.state = {name: grow_array(values, count) for name, values in self.state.items()}
        update_weights(
            self.state["weights"],
            self.state["curvature"],
            np.array(self.candidates),
            2 * matches.team_offsets,
            encode_features(matches, self.layout.has_heroes),
            matches.result,
        )

    def compute_scores(self, matches: Matches) -> Array:
        player, hero = encode_features(matches, self.layout.has_heroes).reshape(-1, 2).T
        weights = self.state["weights"]
        sums = sum_by_team(matches, weights, player) + sum_by_team(matches, weights, hero)
        scores: Array = sums[:, 0] - sums[:, 1]
        return scores
