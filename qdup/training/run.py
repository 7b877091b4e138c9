"""Produces a run directory: trains a job, then evaluates its best epoch on the test pairs."""

import statistics
from collections.abc import Sequence
from typing import Any

import numpy as np

from qdup.data.pairs import format_pairs, hash_pairs
from qdup.data.tasks import get_task
from qdup.data.text_encoding import MAX_CHARACTERS
from qdup.data.tokens import Tokens, tokenise
from qdup.data.vectors import is_uncased
from qdup.inference.metrics import (
    compute_accuracy,
    compute_metrics,
    compute_ranking_metrics,
    make_prediction_columns,
)
from qdup.inference.run_directory import Metrics, RunDirectory
from qdup.inference.saved_model import SavedModel
from qdup.io.atomic import write_json, write_text
from qdup.io.serialization import Arrays, pack_json, write_arrays
from qdup.io.tables.export import format_csv
from qdup.runtime.devices import describe_device, get_versions
from qdup.training.best_model import BestModelSaver
from qdup.training.checkpoint import CheckpointSaver, restore_checkpoint
from qdup.training.epoch_logger import EpochLogger
from qdup.training.factory import build_trainer
from qdup.training.history import EpochMetrics, get_best_epoch
from qdup.training.job import Job, JobInputs
from qdup.training.tensorboard.callbacks import make_tensorboard_callbacks
from qdup.training.trainer import Callback
from qdup.training.worker import check_workers_agree

TRAIN_ACCURACY_SAMPLE_SIZE = 10_000  # the 95% confidence interval is within ±1 percentage point
DEV_METRICS = "dev_accuracy", "dev_map", "dev_mrr"


def train_run(
    run_directory: RunDirectory, job: Job, inputs: JobInputs, callbacks: Sequence[Callback] = ()
) -> Metrics:
    """Trains `job`, resuming from a checkpoint if there is one, and writes the files of a run.

    Args:
        run_directory: The output directory, which the caller has locked.
        job: The row, the settings and the corpus.
        inputs: The result of `job.read_inputs`.
        callbacks: The user's callbacks, which are called after the standard ones.

    Returns:
        The contents of metrics.json.
    """
    corpus, tokens = job.corpus, inputs.tokens
    write_json(run_directory.vocabulary, tokens.words)
    write_arrays(run_directory.other_words, inputs.vectors.to_arrays(set(tokens.words)))
    history = _fit_model(run_directory, job, inputs, callbacks)

    train_summary = _summarize_train_set(job, inputs)
    write_arrays(run_directory.trained_pairs, train_summary)
    best_epoch = get_best_epoch(history)
    metrics = {
        "row": job.row,
        "data": corpus.name,
        "is_sample": corpus.is_sample,
        "vectors": job.source.name,
        "config": job.settings["config"],
        "best_epoch": best_epoch.epoch,
        **{name: value for name, value in best_epoch.to_dict().items() if name in DEV_METRICS},
        **_evaluate_saved_model(run_directory, job, tokens, train_summary["test_unseen"]),
        "train_pairs_per_second": statistics.median(
            entry.train_pairs_per_second for entry in history
        ),
        "device": describe_device(),
        "versions": get_versions(),
        "history": [entry.to_dict() for entry in history],
    }
    write_json(run_directory.metrics, metrics)
    run_directory.checkpoint.unlink()
    return metrics


def _fit_model(
    run_directory: RunDirectory, job: Job, inputs: JobInputs, callbacks: Sequence[Callback]
) -> list[EpochMetrics]:
    """Runs the `Trainer` with the standard callbacks and `callbacks`, and returns its history."""
    trainer = build_trainer(job, inputs)
    restore_checkpoint(run_directory, trainer)
    check_workers_agree(run_directory, job, trainer)
    return trainer.fit(
        [
            *make_tensorboard_callbacks(run_directory, job.settings),
            CheckpointSaver(run_directory),
            BestModelSaver(run_directory),
            EpochLogger(run_directory.log),
            *callbacks,
        ]
    )


def _summarize_train_set(job: Job, inputs: JobInputs) -> Arrays:
    """Returns the arrays of trained_pairs.npz, which replace the corpus in later evaluation."""
    corpus, tokens, arrays = job.corpus, inputs.tokens, {}
    pair_hashes = hash_pairs(corpus.pairs.iloc[corpus.train])
    if job.parent:
        pair_hashes = np.union1d(pair_hashes, job.parent.pair_hashes)
    # `analyse` counts the corpus's own words, with their case.
    if job.parent or job.source.kind == "encoder" or is_uncased(inputs.vectors):
        tokens = tokenise(corpus.pairs, MAX_CHARACTERS, cache=True)
        arrays["words"] = pack_json(tokens.words)
    return arrays | {
        "keys": pair_hashes,
        "word_counts": tokens.counts(corpus.train),
        "test_unseen": corpus.unseen(corpus.test),
    }


def _evaluate_saved_model(
    run_directory: RunDirectory, job: Job, tokens: Tokens, unseen_mask: np.ndarray
) -> dict[str, Any]:
    """Writes test_predictions.csv, and returns the train and test metrics.

    The model is reloaded from disk, so that the metrics describe the model that users load.
    `unseen_mask` is True for each test pair that shares no question with the training pairs.
    """
    corpus, saved_model = job.corpus, SavedModel(run_directory)
    sample_indices = np.random.default_rng(0).permutation(corpus.train)[:TRAIN_ACCURACY_SAMPLE_SIZE]
    pair_indices = np.concat([sample_indices, corpus.test])
    probabilities = saved_model.predict(saved_model.embeddings, tokens, pair_indices)
    train_probabilities, test_probabilities = np.split(probabilities, [len(sample_indices)])

    task = get_task(job.row, corpus.labels)
    test_pairs = format_pairs(corpus.pairs.iloc[corpus.test], corpus.labels, task)
    prediction_columns = make_prediction_columns(test_probabilities, corpus.labels)
    write_text(run_directory.predictions, format_csv(test_pairs.assign(**prediction_columns)))

    test_class_ids = corpus.label_ids[corpus.test]
    test_metrics = compute_metrics(test_class_ids, test_probabilities, corpus.labels)
    if (question_ids := corpus.question_ids) is not None:
        test_metrics |= compute_ranking_metrics(
            test_class_ids, test_probabilities, question_ids[corpus.test]
        )
    return {
        "train_accuracy": compute_accuracy(corpus.label_ids[sample_indices], train_probabilities),
        **{f"test_{name}": value for name, value in test_metrics.items()},
        "test_unseen_accuracy": compute_accuracy(
            test_class_ids[unseen_mask], test_probabilities[unseen_mask]
        ),
        "train_pairs": len(corpus.train),
        "dev_pairs": len(corpus.dev),
        "test_pairs": len(corpus.test),
        "test_unseen_pairs": int(unseen_mask.sum()),
        "unlabelled_rows_skipped": corpus.skipped_row_count,
    }
