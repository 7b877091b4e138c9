"""The callback that writes attention heatmaps to TensorBoard."""

import io
import time
from pathlib import Path

import numpy as np
from tensorboard.compat.proto.summary_pb2 import Summary

from qdup.data.tokens import Tokens
from qdup.display.heatmaps import MAX_PLOT_TOKENS, heatmaps
from qdup.inference.alignments import Aligner
from qdup.training.tensorboard.event_writer import EventWriter
from qdup.training.trainer import Callback, Trainer

IMAGE_COUNT = 3
MAX_TIME_FRACTION = 0.01
TARGET_SEQUENCE_LENGTH = 8  # keeps the axis labels legible


class AlignmentLogger(Callback):
    """Writes the alignments of `IMAGE_COUNT` pairs, if the model has attention.

    Plotting takes about a second. So between the first epoch and the last, an epoch is skipped if
    plotting would take more than `MAX_TIME_FRACTION` of the time.

    Args:
        log_directory: The directory of the TensorBoard run.
    """

    def __init__(self, log_directory: Path) -> None:
        self._log_directory, self._next_time = log_directory, time.perf_counter()

    def on_train_begin(self, trainer: Trainer) -> None:
        """Selects dev pairs of `trainer`."""
        self._writer = EventWriter(self._log_directory, trainer)
        self._tokens, self._aligner = trainer.data.tokens, Aligner(trainer.train_step.model)
        self._pair_indices: list[int] = []
        if self._aligner.has_attention and trainer.data.dev_indices is not None:
            self._pair_indices = _select_pairs(self._tokens, trainer.data.dev_indices)

    def on_epoch_end(self, trainer: Trainer) -> None:
        """Writes one image per selected pair, with the current weights of `trainer`."""
        start_time = time.perf_counter()
        if start_time < self._next_time and not trainer.is_finished():
            return
        for image_number, pair_index in enumerate(self._pair_indices, 1):
            alignments = self._aligner(trainer.train_step.embeddings, self._tokens, pair_index)
            heatmaps(alignments).savefig(png := io.BytesIO(), format="png")
            image = Summary.Image(encoded_image_string=png.getvalue())
            value = Summary.Value(tag=f"alignments/{image_number}", image=image)
            self._writer.write_values(len(trainer.history), [value])
        self._next_time = start_time + (time.perf_counter() - start_time) / MAX_TIME_FRACTION


def _select_pairs(tokens: Tokens, pair_indices: np.ndarray) -> list[int]:
    """Returns the `pair_indices` whose two lengths are closest to `TARGET_SEQUENCE_LENGTH`."""
    distances = np.abs(tokens.lengths[pair_indices] - TARGET_SEQUENCE_LENGTH).max(axis=1)
    closest_indices = pair_indices[np.argsort(distances, kind="stable")[:IMAGE_COUNT]]
    return [
        index
        for index in closest_indices.tolist()
        if tokens.lengths[index].max() <= MAX_PLOT_TOKENS
    ]
