"""The HOI baseline of the OptMatch paper: higher-order interactions, after Li et al. (2018)."""

from types import ModuleType

import numpy as np

from optmatch_ml.arrays import Array, Arrays
from optmatch_ml.component import Inputs
from optmatch_ml.matches import Matches
from optmatch_ml.network.batches import RowInputs
from optmatch_ml.network.layers import Tensor, Tensors
from optmatch_ml.network.neural_model import NeuralModel

ID_NAMES = ("player", "hero")
FACTOR_COUNT = 4
FACTOR_SCALE = 0.02
VALIDATION_STRIDE = 8


class HigherOrderInteractions(NeuralModel):
    """A team's score sums a weight per player and hero, and a factorized term per pair of heroes.

    It takes ids instead of vectors, so it has no state, and an id that is new since the fit adds 0.
    """

    l2_penalty_factor = 0.025  # the penalty is on a mean loss, and each id is in few matches

    def select_validation(self, match_rank: Array) -> Array:
        # Holding out the latest matches would leave the newest players without a weight.
        is_validation: Array = match_rank % VALIDATION_STRIDE == 1
        return is_validation

    def collect_rows(self, matches: Matches, inputs: Inputs) -> RowInputs:
        ids = {"player": matches.player, "hero": matches.hero}
        return RowInputs(matches.team_offsets, np.ones(len(matches.player), np.float32), {}, ids)

    def initialize_weights(self, rows: RowInputs, generator: np.random.Generator) -> Arrays:
        player_count, hero_count = (max(rows.unscaled[name].max(), 0) + 1 for name in ID_NAMES)
        return {
            "player": np.zeros((player_count, 1)),
            "hero": np.zeros((hero_count, 1)),
            "factors": generator.normal(0, FACTOR_SCALE, (hero_count, FACTOR_COUNT)),
        }

    def apply_weights(self, xp: ModuleType, weights: Tensors, batch: Tensors) -> Tensor:
        def gather_values(table: Tensor, codes: Tensor) -> Tensor:
            """Return (slot, team, column), with zeros in padding and for unknown codes."""
            is_known = (batch["share"] > 0) & (codes >= 0) & (codes < len(table))
            return table[codes * is_known] * is_known[..., None]

        linear = sum(gather_values(weights[name], batch[name]).sum((0, 2)) for name in ID_NAMES)
        factors = gather_values(weights["factors"], batch["hero"])
        # The sum over pairs of inner products, in time linear in the team size.
        score = linear + (factors.sum(0) ** 2 - (factors**2).sum(0)).sum(1) / 2
        return score[: len(score) // 2] - score[len(score) // 2 :]
