"""OptMatch-Net (section 4.4) as a component: its inputs and its initial weights."""

from dataclasses import replace
from types import ModuleType

import numpy as np

from optmatch_ml.arrays import Array, Arrays
from optmatch_ml.component import Inputs
from optmatch_ml.matches import Matches
from optmatch_ml.network.batches import RowInputs
from optmatch_ml.network.layers import Tensor, Tensors, compute_network_output
from optmatch_ml.network.neural_model import NeuralModel, initialize_layer, initialize_matrix
from optmatch_ml.network.objective import LossName
from optmatch_warehouse.errors import OptMatchError

MIN_PARTICIPATION = 1e-6
HERO_TABLE_SCALE = 0.1


class OptMatchNet(NeuralModel):
    """Three self-attention towers. They start at zero, so they learn what the offset misses."""

    def collect_rows(self, matches: Matches, inputs: Inputs) -> RowInputs:
        rows, options = super().collect_rows(matches, inputs), self.settings.network
        if options.use_skill_filter:
            states = inputs["skill-filter"]["row_features"]
            rows = replace(rows, participation=np.maximum(states[:, 0], MIN_PARTICIPATION))
            if "features" in rows.vectors:
                # Participation only weights the pooling: as a feature it reveals the roster size,
                # which in a sport's box score depends on how one-sided the match was.
                rows.vectors["features"].append(np.ascontiguousarray(states[:, 1:]))
        if options.embedding_layer:
            mixtures = {
                name: inputs["player-vectors"][name] for name in ("mixture_hero", "mixture_rate")
            }
            rows = replace(rows, unscaled=mixtures)
        return rows

    def build_offset_features(self, matches: Matches, inputs: Inputs) -> Array:
        options = self.settings.network
        features = super().build_offset_features(matches, inputs)
        if options.comparison_bias:
            features = features[:, :0]
        if options.use_skill_filter:
            features = np.column_stack([features, inputs["skill-filter"]["base_logit"]])
        return features

    def select_win_loss(self) -> LossName:
        return self.settings.network.win_loss

    def initialize_weights(self, rows: RowInputs, generator: np.random.Generator) -> Arrays:
        options = self.settings.network
        if not options.shared_encoders and len(self.layout.side_pairs) != 1:
            raise OptMatchError(
                "model.network.shared_encoders = false needs one recurring pair of side labels, "
                f"such as attack and defense, got {list(self.layout.side_pairs)}"
            )
        weights: Arrays = {}
        for name, blocks in rows.vectors.items():
            encoder = self._initialize_encoder(sum(block.shape[1] for block in blocks), generator)
            tower = encoder | {"comparison": np.zeros(options.team_width), "output": np.ones(1)}
            if not options.shared_encoders:
                tower |= {f"second.{key}": value for key, value in encoder.items()}
            if options.comparison_bias:
                tower["comparison_bias"] = np.zeros(1)
            if options.embedding_layer and name != "features":
                # The last row serves every hero that is first seen after this fit.
                hero_count = rows.unscaled["mixture_hero"].max() + 2
                shape = (hero_count, self.settings.embeddings.dimension)
                tower["heroes"] = generator.normal(0, HERO_TABLE_SCALE, shape)
            weights |= {f"{name}.{key}": value for key, value in tower.items()}
        return weights

    def apply_weights(self, xp: ModuleType, weights: Tensors, batch: Tensors) -> Tensor:
        return compute_network_output(xp, weights, batch)

    def _initialize_encoder(self, width: int, generator: np.random.Generator) -> Arrays:
        options = self.settings.network
        if not options.attention:
            return initialize_layer(generator, "team", options.team_width, width)
        shape = (3, options.head_count, options.head_width, width)  # queries, keys and values
        heads_width = options.head_count * options.head_width
        return {
            "attention": initialize_matrix(generator, *shape),
            "attention_output": initialize_matrix(generator, heads_width, heads_width),
            **initialize_layer(generator, "team", options.team_width, heads_width),
        }
