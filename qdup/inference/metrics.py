"""Predictions and evaluation metrics, computed from class probabilities."""

from typing import Any

import numpy as np
import pandas as pd

from qdup.data.labels import Labels

MIN_PROBABILITY = 1e-7  # keeps the cross-entropy finite; equal to Keras's epsilon


def make_prediction_columns(
    probabilities: np.ndarray, labels: Labels, threshold: float = 0.5
) -> dict[str, np.ndarray]:
    """Creates the output columns for scored pairs.

    Args:
        probabilities: (pair_count, class_count).
        labels: The class names.
        threshold: The minimum score of a duplicate. It applies to binary labels only.

    Returns:
        `prediction` and `score`. For binary labels, `score` is the probability of class 1.
        Otherwise it is that of the predicted class, and each class adds `probability_NAME`.
    """
    probabilities = probabilities.astype(float)
    if labels.are_binary:
        scores = probabilities[:, 1]
        return {"prediction": (scores >= threshold).astype(int), "score": scores}
    columns = {
        "prediction": labels.format_labels(probabilities.argmax(axis=1)),
        "score": probabilities.max(axis=1),
    }
    for class_id, class_name in enumerate(labels.names):
        columns[f"probability_{class_name}"] = probabilities[:, class_id]
    return columns


def compute_accuracy(class_ids: np.ndarray, probabilities: np.ndarray) -> float | None:
    """Returns the accuracy of `probabilities` for the true `class_ids`, or None if empty."""
    return _divide_counts(np.sum(probabilities.argmax(axis=1) == class_ids), len(class_ids))


def compute_cross_entropy(class_ids: np.ndarray, probabilities: np.ndarray) -> float:
    """Returns the mean negative log of the `probabilities` of the true `class_ids`."""
    true_probabilities = probabilities[np.arange(len(class_ids)), class_ids].astype(float)
    return float(np.log(1 / true_probabilities.clip(min=MIN_PROBABILITY)).mean())


def compute_metrics(
    class_ids: np.ndarray, probabilities: np.ndarray, labels: Labels
) -> dict[str, Any]:
    """Computes the classification metrics.

    Args:
        class_ids: The true classes, (pair_count,).
        probabilities: (pair_count, class_count).
        labels: The class names.

    Returns:
        `accuracy`, `loss`, `majority_accuracy` (the majority-class baseline), `class_accuracy`
        (the recall of each class) and `confusion[true][predicted]`. Duplicate labels add
        `f1_non_duplicate` and `f1_duplicate`. A ratio whose denominator is 0 is None.
    """
    class_names = labels.names
    confusion = np.zeros((len(class_names), len(class_names)), int)
    np.add.at(confusion, (class_ids, probabilities.argmax(axis=1)), 1)
    correct_counts = confusion.diagonal()
    true_counts, predicted_counts = confusion.sum(axis=1), confusion.sum(axis=0)

    metrics: dict[str, Any] = {"accuracy": compute_accuracy(class_ids, probabilities)}
    if labels.are_duplicates:
        f1_denominators = true_counts + predicted_counts
        f1_scores = map(_divide_counts, 2 * correct_counts, f1_denominators)
        metrics["f1_non_duplicate"], metrics["f1_duplicate"] = f1_scores
    recalls = map(_divide_counts, correct_counts, true_counts)
    confusion_rows = (dict(zip(class_names, counts, strict=True)) for counts in confusion.tolist())
    return metrics | {
        "loss": compute_cross_entropy(class_ids, probabilities),
        "majority_accuracy": _divide_counts(true_counts.max(), len(class_ids)),
        "class_accuracy": dict(zip(class_names, recalls, strict=True)),
        "confusion": dict(zip(class_names, confusion_rows, strict=True)),
    }


def compute_ranking_metrics(
    class_ids: np.ndarray, probabilities: np.ndarray, question_ids: np.ndarray
) -> dict[str, Any]:
    """Ranks each question's candidates by their probability of being a correct answer.

    A tie ranks the incorrect candidate first. Input order would leak the label: in WikiQA the
    correct sentence is often the first.

    Args:
        class_ids: 1 for a correct answer and otherwise 0, (pair_count,).
        probabilities: (pair_count, 2).
        question_ids: The question of each pair, (pair_count,).

    Returns:
        `map` (mean average precision) and `mrr` (mean reciprocal rank) over the questions that
        have a correct answer, or None if there is none, and their count, `answerable_questions`.
    """
    order = np.lexsort((class_ids, -probabilities[:, 1]))
    candidates = pd.DataFrame({"question": question_ids[order], "is_correct": class_ids[order]})
    by_question = candidates.groupby("question")["is_correct"]
    precisions = by_question.cumsum() / (by_question.cumcount() + 1)
    correct = candidates[candidates["is_correct"] == 1]
    correct_precisions = precisions[correct.index].groupby(correct["question"])
    question_count = correct_precisions.ngroups
    return {
        "map": _divide_counts(correct_precisions.mean().sum(), question_count),
        "mrr": _divide_counts(correct_precisions.first().sum(), question_count),
        "answerable_questions": question_count,
    }


def _divide_counts(numerator: float | np.integer, denominator: int | np.integer) -> float | None:
    return float(numerator / denominator) if denominator else None
