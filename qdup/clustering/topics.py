"""Clusters texts into topics, without a given number of topics.

1. The sentence vectors are centred, which removes what the whole collection shares.
2. A sample's texts are linked to their nearest neighbours, with the Jaccard index of the two
   neighbourhoods as the weight.
3. Each text is represented by where a short random walk from it ends. Unlike a cosine, this
   doesn't depend on how varied a topic's wording is.
4. Average linkage clusters those distributions by their squared Hellinger distance.
5. Each text outside the sample joins the topic with the nearest centroid.

Only step 5 reads all texts, so the time is linear in their number.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import csr_array, diags_array
from scipy.spatial.distance import squareform

from qdup.matching.encoder import normalize_rows

MAX_SAMPLE_SIZE = 5000  # its similarity matrix takes 100 MB
MEAN_SHRINKAGE_COUNT = 20  # pseudo-count: the mean of n vectors is scaled by n / (n + 20)
MAX_NEIGHBOUR_COUNT = 15  # including the text itself; a small sample has fewer
WALK_LENGTH = 5
MIN_WALK_PROBABILITY = 1e-3  # lower ones are dropped, to keep the matrix sparse
MAX_LINKAGE_DISTANCE = 0.3
MIN_NEIGHBOUR_COSINE = 0.3  # below it, a text is not linked to another, nor added to a topic
MIN_COVERAGE_COSINE = 0.45
MAX_COVERAGE_GAP = 0.15  # in cosine, between an entry's nearest topic and another that it covers
CHUNK_SIZE = 256  # rows of a similarity matrix


class Topics(NamedTuple):
    """A clustering of texts.

    Attributes:
        topic_indices: (texts,). An outlier has a topic of its own, after those with a centroid.
        centralities: (texts,), each text's cosine with its topic's centroid.
        centroids: (topics, dimension), L2-normalized, in the centred space.
        mean: (dimension,), the origin of the centred space.
    """

    topic_indices: np.ndarray
    centralities: np.ndarray
    centroids: np.ndarray
    mean: np.ndarray

    @classmethod
    def fit(cls, vectors: np.ndarray, is_supported: np.ndarray) -> Self:
        """Clusters texts, deterministically.

        Args:
            vectors: (texts, dimension), L2-normalized sentence vectors.
            is_supported: (texts,), False for a text that the encoder can't read: an outlier.

        Returns:
            The topics.
        """
        sample_indices = np.random.default_rng(0).permutation(np.flatnonzero(is_supported))
        sample_indices = np.sort(sample_indices[:MAX_SAMPLE_SIZE])
        mean = vectors[sample_indices].sum(axis=0) / (len(sample_indices) + MEAN_SHRINKAGE_COUNT)
        topic_indices, centralities = np.zeros(len(vectors), int), np.zeros(len(vectors))
        centroids = sample = normalize_rows(vectors[sample_indices] - mean)
        if len(sample) > 1:
            sample_topics = _cluster_sample(sample)
            membership = csr_array(
                (np.ones(len(sample), "f4"), (sample_topics, range(len(sample))))
            )
            centroids = normalize_rows(membership @ sample)
            topic_indices, centralities = _find_nearest(vectors, centroids, mean)
            topic_indices[sample_indices] = sample_topics
            centralities[sample_indices] = np.vecdot(sample, centroids[sample_topics])
        is_outlier = (centralities < MIN_NEIGHBOUR_COSINE) | ~is_supported
        topic_indices[is_outlier] = len(centroids) + np.arange(is_outlier.sum())
        outlier_centroids = (
            normalize_rows(vectors[is_outlier] - mean) * is_supported[is_outlier, None]
        )
        return cls(topic_indices, centralities, np.concat([centroids, outlier_centroids]), mean)

    def find_covering_entries(self, entry_vectors: np.ndarray) -> np.ndarray:
        """Finds the entry of an FAQ that covers each topic.

        An entry covers a topic if it is near the centroid, and not much nearer to another one.

        Args:
            entry_vectors: (entries, dimension), L2-normalized sentence vectors.

        Returns:
            (topics,), the index of the nearest entry that covers the topic, or -1.
        """
        if not len(entry_vectors) or not len(self.centroids):
            return np.full(len(self.centroids), -1)
        entries = normalize_rows(entry_vectors - self.mean)
        _, best_cosines = _find_nearest(entries, self.centroids, 0)
        min_cosines = np.maximum(best_cosines - MAX_COVERAGE_GAP, MIN_COVERAGE_COSINE)
        entry_indices = []
        for start in range(0, len(self.centroids), CHUNK_SIZE):
            cosines = self.centroids[start : start + CHUNK_SIZE] @ entries.T
            cosines[cosines < min_cosines] = 0
            entry_indices.append(np.where(cosines.any(axis=1), cosines.argmax(axis=1), -1))
        return np.concat(entry_indices)


def _cluster_sample(vectors: np.ndarray) -> np.ndarray:
    """Returns the topic index of each of two or more centred `vectors`."""
    weights = _build_neighbour_graph(vectors)
    distributions = transitions = diags_array(1 / weights.sum(axis=1)) @ weights
    for _step in range(WALK_LENGTH - 1):
        distributions = transitions @ distributions
        distributions.data[distributions.data < MIN_WALK_PROBABILITY] = 0
        distributions.eliminate_zeros()
    roots = (diags_array(1 / distributions.sum(axis=1).clip(1e-9)) @ distributions).sqrt()
    distances = squareform(1 - (roots @ roots.T).toarray(), checks=False).clip(0)
    return fcluster(linkage(distances, "average"), MAX_LINKAGE_DISTANCE, "distance") - 1


def _build_neighbour_graph(vectors: np.ndarray) -> csr_array:
    """Returns the symmetric matrix of Jaccard weights, in which each text is its own neighbour."""
    count = len(vectors)
    neighbour_count = min(math.isqrt(count) // 2 + 2, MAX_NEIGHBOUR_COUNT)
    cosines = vectors @ vectors.T
    np.fill_diagonal(cosines, 2)
    rows = np.arange(count).repeat(neighbour_count)
    columns = np.concat(
        [row.argpartition(-neighbour_count)[-neighbour_count:].copy() for row in cosines]
    )
    is_near = cosines[rows, columns] >= MIN_NEIGHBOUR_COSINE
    neighbours = csr_array((is_near, (rows, columns)), (count, count), np.float32)
    weights = ((neighbours @ neighbours.T) * (neighbours + neighbours.T > 0)).tocoo()
    sizes = neighbours.sum(axis=1)
    weights.data /= sizes[weights.row] + sizes[weights.col] - weights.data
    return weights.tocsr()


def _find_nearest(
    vectors: np.ndarray, centroids: np.ndarray, mean: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the index of each centred vector's nearest centroid, and their cosine."""
    indices, best_cosines = [], []
    for start in range(0, len(vectors), CHUNK_SIZE):
        cosines = normalize_rows(vectors[start : start + CHUNK_SIZE] - mean) @ centroids.T
        indices.append(cosines.argmax(axis=1))
        best_cosines.append(cosines.max(axis=1))
    return np.concat(indices), np.concat(best_cosines)
