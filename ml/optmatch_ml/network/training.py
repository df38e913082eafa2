"""The PyTorch training loop of OptMatch-Net and of the neural baselines."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import ModuleType

import numpy as np
import torch

from optmatch_ml.arrays import Array, Arrays
from optmatch_ml.network.batches import RowInputs
from optmatch_ml.network.layers import Tensor, Tensors
from optmatch_ml.network.objective import Objective, compute_losses
from optmatch_ml.optimizer import Adam, use_one_thread

MAX_BATCH_SIZE = 256
MAX_BATCH_PAIR_COUNT = 60_000
MAX_EPOCH_COUNT = 30
VALIDATION_INTERVAL = 20
VALIDATION_BATCH_COUNT = 24
AVERAGE_DECAY = 0.95

type Forward = Callable[[ModuleType, Tensors, Tensors], Tensor]


@dataclass(frozen=True)
class Schedule:
    """The options of one training run."""

    learning_rate: float
    l2_penalty: float
    max_steps: int
    early_stopping_rounds: int
    seed: int


@dataclass(frozen=True)
class TrainedWeights:
    """The weights with the lowest validation loss, and how training went."""

    weights: Arrays
    summary: dict[str, float | int | str]
    curves: dict[str, list[tuple[int, float]]]


def train_weights(
    forward: Forward,
    initial: Arrays,
    inputs: RowInputs,
    scaling: Arrays,
    objective: Objective,
    schedule: Schedule,
) -> TrainedWeights:
    """Minimize `objective` with Adam and early stopping, on a GPU if there is one.

    What is validated and returned is a moving average of the weights, which has less noise.
    """
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    load_batch = partial(_load_batch, inputs, scaling, objective, device)

    def compute_total_loss(flat: torch.Tensor, batch: Tensors) -> Tensor:
        output = batch["offset"] + forward(torch, _unflatten_weights(flat, initial), batch)
        return compute_losses(torch, objective.loss_name, output, batch["target"]) @ batch["count"]

    batch_size = _select_batch_size(inputs)
    steps = _sample_steps(objective, schedule, batch_size)
    validation_size = VALIDATION_BATCH_COUNT * batch_size
    queries, counts = np.unique(objective.sample_queries(True, validation_size), return_counts=True)
    validation = [
        load_batch(part, counts[np.searchsorted(queries, part)])
        for part in inputs.split_matches(queries)
    ]

    def compute_validation_loss(flat: torch.Tensor) -> float:
        return float(sum(compute_total_loss(flat, part) for part in validation)) / validation_size

    values = np.concatenate([value.ravel() for value in initial.values()], dtype=np.float32)
    current = torch.tensor(values, device=device, requires_grad=True)
    average, best = current.detach().clone(), current.detach().clone()
    optimizer = Adam(current)
    with use_one_thread():
        best_step, best_loss = 0, compute_validation_loss(average)
        curves = {"training_loss": [], "validation_loss": [(0, best_loss)]}
        recent_losses = []
        for step, queries in enumerate(steps, start=1):
            loss = (
                compute_total_loss(current, load_batch(queries, np.ones(batch_size))) / batch_size
            )
            optimizer.apply_step(loss, schedule.learning_rate, schedule.l2_penalty)
            average.lerp_(current.detach(), 1 - AVERAGE_DECAY)
            recent_losses.append(loss.detach())
            if step % VALIDATION_INTERVAL and step < len(steps):
                continue
            validation_loss = compute_validation_loss(average)
            curves["training_loss"].append((step, torch.stack(recent_losses).mean().item()))
            curves["validation_loss"].append((step, validation_loss))
            recent_losses.clear()
            if validation_loss < best_loss:
                best_step, best_loss, best = step, validation_loss, average.clone()
            elif step - best_step >= schedule.early_stopping_rounds * VALIDATION_INTERVAL:
                break
    weights = _unflatten_weights(best.cpu(), initial)
    return TrainedWeights(
        {name: value.numpy().copy() for name, value in weights.items()},
        {"best_step": best_step, "validation_loss": best_loss, "device": device.type},
        curves,
    )


def _select_batch_size(inputs: RowInputs) -> int:
    """Return a batch size that bounds a step's cost, which is quadratic in the team size."""
    team_size = np.quantile(np.diff(inputs.team_offsets), 0.995)
    return int(np.clip(MAX_BATCH_PAIR_COUNT / team_size**2, 8, MAX_BATCH_SIZE))


def _sample_steps(objective: Objective, schedule: Schedule, batch_size: int) -> Array:
    """Return (step, batch) query indices. The epoch limit regularizes a very short history."""
    epoch_limit = MAX_EPOCH_COUNT * objective.training_match_count // batch_size
    step_count = max(min(schedule.max_steps, epoch_limit), 1)
    queries = objective.sample_queries(False, step_count * batch_size)
    return np.random.default_rng(schedule.seed).permutation(queries).reshape(step_count, -1)


def _load_batch(
    inputs: RowInputs,
    scaling: Arrays,
    objective: Objective,
    device: torch.device,
    queries: Array,
    counts: Array,
) -> Tensors:
    batch = inputs.gather_batch(queries, scaling) | {
        "target": objective.target[queries].astype(np.float32),
        "offset": objective.offset[queries].astype(np.float32),
        "count": counts.astype(np.float32),
    }
    return {name: torch.from_numpy(values).to(device) for name, values in batch.items()}


def _unflatten_weights(flat: torch.Tensor, initial: Arrays) -> dict[str, torch.Tensor]:
    """Return views of `flat` with the names and shapes of `initial`."""
    parts = torch.split(flat, [value.size for value in initial.values()])
    return {name: part.view(initial[name].shape) for name, part in zip(initial, parts, strict=True)}
