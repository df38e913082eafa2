"""The BalanceNet baseline of the OptMatch paper, after Delalleau et al. (2012)."""

from types import ModuleType

import numpy as np

from optmatch_ml.arrays import Arrays
from optmatch_ml.network.batches import RowInputs
from optmatch_ml.network.layers import Tensor, Tensors, apply_relu_layer, pool_players
from optmatch_ml.network.neural_model import NeuralModel, initialize_layer


class BalanceNet(NeuralModel):
    """A layer per player, pooled per team, then a hidden layer over both teams.

    The output is the difference between the two orders of the teams, so it is antisymmetric.
    """

    def initialize_weights(self, rows: RowInputs, generator: np.random.Generator) -> Arrays:
        width = self.settings.network.team_width
        return {
            **initialize_layer(generator, "player", width, rows.total_width),
            **initialize_layer(generator, "match", width, 2 * width),
            "output": np.zeros(width),
        }

    def apply_weights(self, xp: ModuleType, weights: Tensors, batch: Tensors) -> Tensor:
        players = apply_relu_layer(weights, "player", self.concatenate_towers(xp, batch))
        teams = pool_players(players, batch["share"])
        match_count = teams.shape[1] // 2
        opponents = xp.roll(teams, match_count, 1)
        hidden = apply_relu_layer(weights, "match", xp.concatenate([teams, opponents]))
        return weights["output"] @ (hidden[:, :match_count] - hidden[:, match_count:])
