"""Polyak averaging of the weights over the steps of an epoch (Polyak and Juditsky, 1992).

At a constant learning rate the weights oscillate around a minimum, and their mean is closer to it.
"""

from collections.abc import Sequence

import keras
from keras import ops


class WeightAverager:
    """Replaces `weights` with their epoch mean between epochs, without affecting training.

    Args:
        weights: The variables to average. If empty, every method is a no-op.

    Attributes:
        buffers: One variable per weight. It contains the running sum during an epoch, and the
            weight's value after the last step between epochs.
    """

    def __init__(self, weights: Sequence[keras.Variable]) -> None:
        self._weights = weights
        self.buffers = [
            keras.Variable(weight.numpy(), trainable=False, aggregation="only_first_replica")
            for weight in weights
        ]

    def begin_epoch(self) -> None:
        """Restores the weights of the last step, and resets the sums."""
        for weight, buffer in zip(self._weights, self.buffers, strict=True):
            weight.assign(buffer)
            buffer.assign(ops.zeros_like(buffer))

    def accumulate_weights(self) -> None:
        """Adds the current weights to the sums. Call it after each step."""
        for weight, buffer in zip(self._weights, self.buffers, strict=True):
            buffer.assign_add(weight)

    def end_epoch(self, step_count: int) -> None:
        """Buffers the current weights, and replaces them with their mean over `step_count`."""
        for weight, buffer in zip(self._weights, self.buffers, strict=True):
            mean = buffer / step_count
            buffer.assign(weight)
            weight.assign(mean)
