"""Metrics for clusterings, for retrieval and for probability calibration."""

import numpy as np
import pandas as pd

CALIBRATION_BIN_COUNT = 10
QUERY_CHUNK_SIZE = 512


def compute_pairwise_metrics(cluster_ids: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """Evaluates a clustering as a classifier of all pairs of rows.

    Args:
        cluster_ids: Each row's predicted cluster.
        labels: Each row's true cluster.

    Returns:
        The pairwise precision and F1.
    """
    true_positive_count = _count_pairs_with_equal_keys(cluster_ids, labels)
    predicted_count = _count_pairs_with_equal_keys(cluster_ids)
    positive_count = _count_pairs_with_equal_keys(labels)
    precision = true_positive_count / max(predicted_count, 1)
    return precision, 2 * true_positive_count / max(predicted_count + positive_count, 1)


def compute_recall(vectors: np.ndarray, links: np.ndarray, top_k: int = 5) -> float:
    """Computes the share of texts with a known duplicate that have one among their nearest.

    Args:
        vectors: (texts, dimension), searched exhaustively by inner product.
        links: (pairs, 2), the indices of each known duplicate pair, in either order.
        top_k: The number of nearest texts.

    Returns:
        The recall at `top_k`.
    """
    links = np.concat([links, links[:, ::-1]])
    duplicates = pd.Series(links[:, 1]).groupby(links[:, 0]).agg(list)
    hit_count = 0
    for start in range(0, len(duplicates), QUERY_CHUNK_SIZE):
        chunk = duplicates.iloc[start : start + QUERY_CHUNK_SIZE]
        similarities = vectors[chunk.index] @ vectors.T
        similarities[np.arange(len(chunk)), chunk.index] = -np.inf
        for row, indices in zip(similarities, chunk, strict=True):
            hit_count += int(np.count_nonzero(row > row[indices].max()) < top_k)
    return hit_count / len(duplicates)


def compute_calibration_error(scores: np.ndarray, labels: np.ndarray) -> float:
    """Computes the expected calibration error over `CALIBRATION_BIN_COUNT` equal-width bins.

    Args:
        scores: The predicted probabilities of label 1.
        labels: The true labels, 0 or 1.

    Returns:
        The absolute difference between mean score and mean label, weighted by bin size.
    """
    bin_indices = (scores * CALIBRATION_BIN_COUNT).astype(int).clip(max=CALIBRATION_BIN_COUNT - 1)
    return float(np.abs(np.bincount(bin_indices, scores - labels)).sum() / len(scores))


def _count_pairs_with_equal_keys(*key_columns: np.ndarray) -> int:
    group_sizes = pd.DataFrame(dict(enumerate(key_columns))).value_counts()
    return int((group_sizes * (group_sizes - 1) // 2).sum())
