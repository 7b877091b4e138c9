"""The per-epoch metrics of a run."""

import math
from collections.abc import Sequence
from typing import NamedTuple


class EpochMetrics(NamedTuple):
    """One entry of `history` in metrics.json.

    Attributes:
        epoch: The epoch number, from 1.
        train_loss: The mean over the epoch, with dropout enabled and without the L2 penalty.
        train_accuracy: The mean over the epoch, with dropout enabled.
        dev_loss: The cross-entropy on the dev pairs, or NaN if there are none.
        dev_accuracy: The accuracy on the dev pairs, or NaN if there are none.
        train_pairs_per_second: The training throughput, excluding dev evaluation.
        dev_map: For answer selection, the mean average precision on dev; otherwise None.
        dev_mrr: For answer selection, the mean reciprocal rank on dev; otherwise None.
    """

    epoch: int
    train_loss: float
    train_accuracy: float
    dev_loss: float
    dev_accuracy: float
    train_pairs_per_second: float
    dev_map: float | None = None
    dev_mrr: float | None = None

    @property
    def dev_score(self) -> float:
        """The metric that selects the best epoch: `dev_map` if defined, or else `dev_accuracy`."""
        return self.dev_accuracy if self.dev_map is None else self.dev_map

    def to_dict(self) -> dict[str, float]:
        """Returns the fields that are not None, by name."""
        return {name: value for name, value in self._asdict().items() if value is not None}

    def __str__(self) -> str:
        """Returns the log line. Accuracies are omitted if there are no dev pairs."""
        line = f"epoch {self.epoch:2}: train loss {self.train_loss:.4f}"
        if not math.isnan(self.dev_accuracy):
            line += f", accuracy {self.train_accuracy:.2%}"
            line += f"; dev loss {self.dev_loss:.4f}, accuracy {self.dev_accuracy:.2%}"
        if self.dev_map is not None:
            line += f", MAP {self.dev_map:.4f}, MRR {self.dev_mrr:.4f}"
        return f"{line}; {self.train_pairs_per_second:,.0f} pairs/s"


def get_best_epoch(history: Sequence[EpochMetrics]) -> EpochMetrics:
    """Returns the entry of `history` with the highest `dev_score`; the dev loss breaks ties."""
    return max(history, key=lambda metrics: (metrics.dev_score, -metrics.dev_loss))
