"""A model of player vectors that is trained with PyTorch and predicts with NumPy."""

from abc import abstractmethod
from types import ModuleType

import numpy as np

from optmatch_ml.arrays import Array, Arrays
from optmatch_ml.component import FitResult
from optmatch_ml.network.batches import RowInputs
from optmatch_ml.network.layers import Tensor, Tensors, select_weights
from optmatch_ml.network.objective import Objective
from optmatch_ml.network.vector_model import VectorModel


def initialize_matrix(generator: np.random.Generator, *shape: int) -> Array:
    """Return random weights that preserve the variance of an input on the last axis."""
    return generator.normal(0, shape[-1] ** -0.5, shape)


def initialize_layer(
    generator: np.random.Generator, name: str, output_width: int, input_width: int
) -> Arrays:
    """Return the weights of `apply_relu_layer`."""
    matrix = initialize_matrix(generator, output_width, input_width)
    return {name: matrix, f"{name}_bias": np.zeros((output_width, 1))}


class NeuralModel(VectorModel):
    """A subclass gives the initial weights and the forward pass."""

    l2_penalty_factor = 1.0

    @abstractmethod
    def initialize_weights(self, rows: RowInputs, generator: np.random.Generator) -> Arrays:
        """Return the weights before training."""

    @abstractmethod
    def apply_weights(self, xp: ModuleType, weights: Tensors, batch: Tensors) -> Tensor:
        """Return (match,) the output for a batch, in the array namespace `xp`."""

    def concatenate_towers(self, xp: ModuleType, batch: Tensors) -> Tensor:
        """Return (slot, total width, team) the vectors of the configured towers."""
        return xp.concatenate(
            [batch[name] for name in dict.fromkeys(self.settings.network.towers)], 1
        )

    def fit_output(self, rows: RowInputs, objective: Objective) -> FitResult:
        from optmatch_ml.network.training import Schedule, train_weights

        options, seed = self.settings.network, self.settings.seed
        schedule = Schedule(
            options.learning_rate,
            self.l2_penalty_factor * options.l2_penalty,
            options.max_steps,
            options.early_stopping_rounds,
            seed,
        )
        trained = train_weights(
            self.apply_weights,
            self.initialize_weights(rows, np.random.default_rng(seed)),
            rows,
            self.get_scaling(),
            objective,
            schedule,
        )
        self.parameters |= {f"weight.{name}": value for name, value in trained.weights.items()}
        return FitResult({}, trained.summary, trained.curves)

    def compute_output(self, rows: RowInputs) -> Array:
        weights, scaling = select_weights(self.parameters, "weight."), self.get_scaling()
        output = np.zeros(len(rows))
        for indices in rows.split_matches(np.arange(len(rows))):
            output[indices] = self.apply_weights(np, weights, rows.gather_batch(indices, scaling))
        return output
