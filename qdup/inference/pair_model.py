"""The interface that a matcher and a trained run both implement for the public API."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import pandas as pd

from qdup.data.labels import Labels
from qdup.data.tasks import Task

SIDE_NAMES = "first", "second"  # the axis names of an alignment table


class PairModel(ABC):
    """A classifier of text pairs.

    Attributes:
        name: The display name.
        task: The task, which provides the default column names.
        labels: The class names.
        threshold: The minimum score of a duplicate.
    """

    name: str
    task: Task
    labels: Labels
    threshold = 0.5

    @abstractmethod
    def predict_probabilities(self, pairs: pd.DataFrame) -> np.ndarray:
        """Classifies pairs.

        Args:
            pairs: Has the columns `question1` and `question2`.

        Returns:
            The class probabilities, (pair_count, class_count).
        """

    @abstractmethod
    def compute_alignments(self, pair: pd.DataFrame) -> list[pd.DataFrame]:
        """Computes the attention weights of one pair.

        Args:
            pair: One row, with the columns `question1` and `question2`.

        Returns:
            One table of weights per attention call, labelled with tokens.
        """

    def verdict(self, result: dict[str, Any]) -> str:
        """Returns the label and score of a `result` from `qdup.compare` as one line of text."""
        prediction, score = result["prediction"], result["score"]
        if self.labels.are_binary:
            names = self.labels.names
            return f"{names[prediction]} (score {score:.3f} for {names[1]})"
        return f"{prediction} (score {score:.3f})"
