import numpy as np
import pytest

from qdup.data.labels import DUPLICATE_LABELS, INFERENCE_LABELS
from qdup.inference.metrics import compute_metrics, compute_ranking_metrics


def test_binary_metrics_equal_hand_computed_values():
    scores = np.array([0.9, 0.1, 0.1, 0.1, 0.1])
    probabilities = np.c_[1 - scores, scores]
    metrics = compute_metrics(np.array([1, 1, 0, 0, 0]), probabilities, DUPLICATE_LABELS)
    expected = {
        "accuracy": 4 / 5,
        "f1_duplicate": 2 / 3,
        "f1_non_duplicate": 6 / 7,
        "loss": -(4 * np.log(0.9) + np.log(0.1)) / 5,
        "majority_accuracy": 3 / 5,
    }
    assert {name: metrics[name] for name in expected} == pytest.approx(expected)


def test_f1_of_an_absent_class_is_none():
    metrics = compute_metrics(np.array([0]), np.array([[1.0, 0.0]]), DUPLICATE_LABELS)
    assert metrics["f1_duplicate"] is None


def test_confusion_matrix_is_indexed_by_true_then_predicted_label():
    metrics = compute_metrics(np.array([0, 0, 0, 1]), np.eye(3)[[0, 2, 2, 1]], INFERENCE_LABELS)
    assert metrics["class_accuracy"] == {"entailment": 1 / 3, "neutral": 1, "contradiction": None}
    assert metrics["confusion"]["entailment"] == {"entailment": 1, "neutral": 0, "contradiction": 2}
    assert not any(metrics["confusion"]["contradiction"].values())


def compute_ranking(question_ids, class_ids, scores):
    probabilities = np.stack([1 - np.array(scores), scores], axis=1)
    return compute_ranking_metrics(np.array(class_ids), probabilities, np.array(question_ids))


def test_map_and_mrr_average_over_answerable_questions():
    # Question 0 has correct answers at ranks 2 and 3, question 1 at rank 1, and question 2 none.
    metrics = compute_ranking([0, 1, 0, 2, 0, 1], [1, 1, 0, 0, 1, 0], [0.2, 0.1, 0.9, 1, 0.5, 0])
    expected_map = ((1 / 2 + 2 / 3) / 2 + 1) / 2
    assert metrics == pytest.approx({"map": expected_map, "mrr": 0.75, "answerable_questions": 2})
    assert compute_ranking([0], [0], [0.5])["map"] is None


@pytest.mark.parametrize("class_ids", [[1, 0, 0, 0], [0, 0, 0, 1]])
def test_ties_do_not_depend_on_input_order(class_ids):
    assert compute_ranking([0] * 4, class_ids, [0.5] * 4)["map"] == 0.25
