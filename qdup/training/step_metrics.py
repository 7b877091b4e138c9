"""The per-step metrics of a run."""

from typing import NamedTuple

import numpy as np


class StepMetrics(NamedTuple):
    """The metrics of consecutive training steps. Each array has one element per step.

    Attributes:
        loss: The batch's mean loss, with dropout enabled and without the L2 penalty.
        l2_penalty: The sum of the model's regularization losses.
        learning_rate: The scheduled learning rate.
        gradient_norm: The global norm of the gradient before clipping, embeddings included.
    """

    loss: np.ndarray
    l2_penalty: np.ndarray
    learning_rate: np.ndarray
    gradient_norm: np.ndarray
