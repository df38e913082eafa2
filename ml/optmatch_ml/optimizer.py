"""Adam (Kingma and Ba, 2015). `torch.optim` imports its compiler, which takes about 2 seconds."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

MEAN_DECAY = 0.9
SQUARE_DECAY = 0.999
EPSILON = 1e-8


class Adam:
    """Minimizes a loss over one tensor, in place."""

    def __init__(self, parameters: torch.Tensor) -> None:
        self.parameters = parameters
        self.step_count = 0
        self.mean = torch.zeros_like(parameters)
        self.square = torch.zeros_like(parameters)

    def apply_step(self, loss: torch.Tensor, learning_rate: float, l2_penalty: float) -> None:
        """Take one step on `loss + l2_penalty * sum(parameters**2) / 2`."""
        (gradient,) = torch.autograd.grad(loss, self.parameters)
        self.step_count += 1
        with torch.no_grad():
            gradient = gradient.add(self.parameters, alpha=l2_penalty)
            self.mean.lerp_(gradient, 1 - MEAN_DECAY)
            self.square.lerp_(gradient.square_(), 1 - SQUARE_DECAY)
            scale = (self.square / (1 - SQUARE_DECAY**self.step_count)).sqrt_().add_(EPSILON)
            step_size = learning_rate / (1 - MEAN_DECAY**self.step_count)
            self.parameters.addcdiv_(self.mean, scale, value=-step_size)


@contextmanager
def use_one_thread() -> Iterator[None]:
    """Run PyTorch on one thread, so that rounding does not depend on the machine's core count."""
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(thread_count)
