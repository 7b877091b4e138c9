"""The replicas over which a batch is split. Without TensorFlow there is one."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

type FitBatch = tuple[tuple[np.ndarray, ...], np.ndarray, np.ndarray]  # inputs, labels, weights


class Replicas:
    """A single replica on any backend. `StrategyReplicas` extends it to `tf.distribute`.

    Attributes:
        count: The number of replicas, over all workers.
    """

    count = 1

    def scope(self) -> AbstractContextManager[Any]:
        """Returns the context in which variables must be created."""
        return nullcontext()

    def sum_tensors(self, tensors: list[Any]) -> list[Any]:
        """Sums each of `tensors` over the replicas. Call it within a training step."""
        return tensors

    def make_input(self, generate_batches: Callable[[], Iterator[FitBatch]]) -> Any:
        """Returns the argument of `fit` for the global batches of `generate_batches()`."""
        return (batch for batch in generate_batches())

    def is_same_on_all_workers(self, value: int) -> bool:
        """Returns whether every worker passed the same 32-bit `value`."""
        return True
