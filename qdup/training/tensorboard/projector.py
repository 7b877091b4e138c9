"""Writes the files of TensorBoard's embedding projector."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from tensorboard.plugins.projector.projector_config_pb2 import ProjectorConfig

from qdup.io.atomic import write_bytes, write_text
from qdup.training.data import TrainingData

MAX_WORD_COUNT = 5000  # the projector's UMAP samples this many points
VECTORS_NAME, METADATA_NAME = "embeddings.bytes", "words.tsv"


def select_frequent_words(data: TrainingData) -> dict[int, int]:
    """Returns the counts of the `MAX_WORD_COUNT` most frequent training words of `data`, by id."""
    counts = data.tokens.counts(data.train_indices)
    word_ids = np.argsort(-counts, kind="stable")[:MAX_WORD_COUNT].tolist()
    return {word_id: int(counts[word_id]) for word_id in word_ids if counts[word_id]}


def write_projector_files(
    log_directory: Path, vectors: np.ndarray, words: Sequence[str], counts: Mapping[int, int]
) -> None:
    """Replaces the projector's vectors, labels and configuration.

    Args:
        log_directory: The directory of a TensorBoard run.
        vectors: One float32 row per key of `counts`.
        words: The vocabulary.
        counts: The result of `select_frequent_words`.
    """
    write_bytes(log_directory / VECTORS_NAME, vectors.tobytes())
    rows = "".join(f"{words[word_id]}\t{count}\n" for word_id, count in counts.items())
    write_bytes(log_directory / METADATA_NAME, f"word\tcount\n{rows}".encode(errors="replace"))
    config = ProjectorConfig()
    config.embeddings.add(
        tensor_name="words",
        tensor_path=VECTORS_NAME,
        tensor_shape=vectors.shape,
        metadata_path=METADATA_NAME,
    )
    write_text(log_directory / "projector_config.pbtxt", str(config))
