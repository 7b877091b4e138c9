"""The callback that writes a model's graph, weight histograms and embeddings to TensorBoard."""

import time
from pathlib import Path

import keras
import numpy as np
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import HistogramProto, Summary

from qdup.training.history import get_best_epoch
from qdup.training.tensorboard.event_writer import EventWriter, report_write_errors
from qdup.training.tensorboard.graph import build_graph_def
from qdup.training.tensorboard.projector import select_frequent_words, write_projector_files
from qdup.training.trainer import Callback, Trainer

BUCKET_COUNT = 30
MAX_SAMPLE_SIZE = 20_000  # per weight; bounds the time of a histogram


class ModelLogger(Callback):
    """Writes the graph, histograms after each epoch, and the embeddings of the best epoch.

    Args:
        log_directory: The directory of the TensorBoard run.
    """

    def __init__(self, log_directory: Path) -> None:
        self._log_directory = log_directory

    def on_train_begin(self, trainer: Trainer) -> None:
        """Writes the graph, and the initial weights of a new `trainer` as epoch 0."""
        self._writer = EventWriter(self._log_directory, trainer)
        self._word_counts = select_frequent_words(trainer.data)
        if not self._writer.is_resumed:
            graph = build_graph_def(trainer.train_step.model).SerializeToString()
            self._writer.write_events([Event(wall_time=time.time(), graph_def=graph)])
        if not trainer.step_count:
            self._write_histograms(trainer, self._read_word_vectors(trainer))

    def on_epoch_end(self, trainer: Trainer) -> None:
        """Writes the current weights of `trainer`."""
        embeddings = self._read_word_vectors(trainer)
        self._write_histograms(trainer, embeddings)
        is_best = get_best_epoch(trainer.history) is trainer.history[-1]
        if is_best and embeddings.shape[1] > 1:  # a width of 1 is a hash code
            with report_write_errors(self._log_directory):
                words = trainer.data.tokens.words
                write_projector_files(self._log_directory, embeddings, words, self._word_counts)

    def _read_word_vectors(self, trainer: Trainer) -> np.ndarray:
        """Returns the embeddings of the frequent words, without copying the whole matrix."""
        word_ids = np.array(list(self._word_counts), np.int32)
        rows = keras.ops.take(trainer.train_step.embeddings, word_ids, axis=0)
        return np.asarray(rows, np.float32)

    def _write_histograms(self, trainer: Trainer, embeddings: np.ndarray) -> None:
        weights = {"embeddings": embeddings} if trainer.config.tune_embeddings else {}
        for index, weight in enumerate(trainer.train_step.model.trainable_weights):
            tag = f"{weight.path}_{index}" if weight.path in weights else weight.path
            weights[tag] = weight.numpy()
        values = [
            Summary.Value(tag=f"weights/{tag}", histo=_compute_histogram(weight))
            for tag, weight in weights.items()
        ]
        self._writer.write_values(len(trainer.history), values)


def _compute_histogram(weight: np.ndarray) -> HistogramProto:
    """Returns the histogram of the finite elements of `weight`, or of a fixed sample of them."""
    sample = weight.ravel()
    if sample.size > MAX_SAMPLE_SIZE:
        sample = sample[np.random.default_rng(0).integers(sample.size, size=MAX_SAMPLE_SIZE)]
    sample = sample[np.isfinite(sample)].astype(float)
    counts, edges = np.histogram(sample, BUCKET_COUNT if sample.size and np.ptp(sample) else 1)
    return HistogramProto(
        min=sample.min(initial=edges[-1]),
        max=sample.max(initial=edges[0]),
        num=sample.size,
        bucket_limit=edges[1:],
        bucket=counts,
    )
