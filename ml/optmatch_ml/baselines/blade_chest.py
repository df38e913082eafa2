"""The Blade-Chest baseline of the OptMatch paper, after Chen and Joachims (2016)."""

from types import ModuleType

import numpy as np

from optmatch_ml.arrays import Arrays
from optmatch_ml.network.batches import RowInputs
from optmatch_ml.network.layers import Tensor, Tensors, pool_players
from optmatch_ml.network.neural_model import NeuralModel, initialize_matrix

BLADE_WIDTH = 8


class BladeChest(NeuralModel):
    """A team's score is its strength, plus its blade vector times the opponent's chest vector.

    The product is intransitive: it can express that A beats B, B beats C and C beats A.
    """

    def initialize_weights(self, rows: RowInputs, generator: np.random.Generator) -> Arrays:
        return {
            "blade": initialize_matrix(generator, BLADE_WIDTH, rows.total_width),
            "chest": np.zeros((BLADE_WIDTH, rows.total_width)),
            "strength": np.zeros(rows.total_width),
        }

    def apply_weights(self, xp: ModuleType, weights: Tensors, batch: Tensors) -> Tensor:
        teams = pool_players(self.concatenate_towers(xp, batch), batch["share"])
        match_count = teams.shape[1] // 2
        blade, chest = xp.tanh(weights["blade"] @ teams), xp.tanh(weights["chest"] @ teams)
        score = weights["strength"] @ teams + (blade * xp.roll(chest, match_count, 1)).sum(0)
        return score[:match_count] - score[match_count:]
