"""Adam with the run's learning rate schedule, and gradient clipping by global norm."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from qdup.layers.masking import Tensor
from qdup.models.config import Config

EPSILON = 1e-8  # TensorFlow's default when the paper was written


class ScheduledAdam(keras.optimizers.Adam):
    """Keras's Adam, with a table of learning rates.

    Args:
        config: Provides `beta_1` and `beta_2`.
        learning_rates: The learning rate of every step, (max_step_count,).
    """

    def __init__(self, config: Config, learning_rates: np.ndarray) -> None:
        table = ops.convert_to_tensor(learning_rates.astype(np.float32))

        def get_learning_rate() -> Any:
            return ops.take(table, ops.convert_to_tensor(self.iterations))

        super().__init__(get_learning_rate, config.beta_1, config.beta_2, EPSILON, name="adam")


def compute_global_norm(tensors: Sequence[Tensor]) -> Tensor:
    """Returns the L2 norm of the concatenation of `tensors`."""
    return ops.sqrt(sum(ops.sum(ops.square(tensor)) for tensor in tensors))


def clip_gradient(gradient: Tensor, global_norm: Tensor, clip_norm: float) -> Tensor:
    """Scales `gradient` by `min(1, clip_norm / global_norm)`, unless `clip_norm` is 0."""
    return gradient * (clip_norm / ops.maximum(global_norm, clip_norm)) if clip_norm else gradient
