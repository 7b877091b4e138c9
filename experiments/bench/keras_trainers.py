"""The benchmark worker that trains with qdup's train step or with plain Keras."""

import os
import sys
import timeit
from pathlib import Path

import numpy as np

from experiments.bench.worker import BenchmarkInputs, serve_training_requests
from qdup.data.tokens import Tokens
from qdup.models.config import Config
from qdup.models.registry import build_model
from qdup.runtime.startup import start_tensorflow
from qdup.training.data import TrainingData


def main(input_directory: str, implementation: str) -> None:
    """Builds the model, then times each list of batches that it reads from stdin.

    Args:
        input_directory: Contains the row, the settings and the arrays of the benchmark.
        implementation: `"qdup"` or `"plain"`.
    """
    if implementation == "plain":
        os.environ["TF_NUM_INTRAOP_THREADS"] = "0"  # TensorFlow's default
    start_tensorflow()
    from experiments.bench.plain_keras import PlainKerasTrainer
    from qdup.training.cpu.train_step import RowwiseTrainStep

    row, settings, arrays, *_ = BenchmarkInputs.read(Path(input_directory))
    config, embeddings, class_ids = Config(**settings), arrays["table"], arrays["classes"]
    tokens = Tokens([], arrays["ids"], arrays["starts"], arrays["lengths"])
    model = build_model(row, config, embeddings.shape[1], int(class_ids.max()) + 1)
    if implementation == "plain":
        # The Quora paper pads to `max_tokens`. The SNLI paper specifies no limit.
        padded_length = config.max_tokens if row.startswith("quora/") else int(tokens.lengths.max())
        baseline = PlainKerasTrainer(model, embeddings, tokens, class_ids, config, padded_length)
        serve_training_requests(lambda batches: baseline.time_epoch(np.concat(batches)))
        return

    data = TrainingData(tokens, class_ids, arrays["train"])
    train_step = RowwiseTrainStep(model, embeddings, data, config)
    # The first call includes tracing.
    flush_seconds = timeit.repeat(train_step.embedding_table.flush_updates, number=1, repeat=2)[-1]

    def time_batches(batches: list[np.ndarray]) -> float:
        """Returns the seconds to train on `batches`, plus the amortized per-epoch flush."""
        step_seconds = timeit.timeit(lambda: list(train_step.train_batches(batches)), number=1)
        return step_seconds + flush_seconds * sum(map(len, batches)) / len(data.train_indices)

    serve_training_requests(time_batches)


if __name__ == "__main__":
    main(*sys.argv[1:])
