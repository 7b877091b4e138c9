"""Top-k nearest-neighbour search by cosine similarity, with Faiss."""

import math
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from qdup.console import create_progress_bar

DEFAULT_TOP_K = 10
MAX_EXACT_COMPARISONS = 10**8  # query count times collection size
MIN_APPROXIMATE_SIZE = 4096  # with fewer queries or vectors, training an index costs more
QUERY_CHUNK_SIZE = 4096
ADD_CHUNK_SIZE = 65_536
POINTS_PER_CENTROID = 48
PROBE_COUNT = 24  # inverted lists scanned per query
RERANK_FACTOR = 4  # approximate results per requested neighbour, reranked with 8-bit vectors


def find_neighbour_pairs(
    queries: np.ndarray,
    min_cosine: float,
    collection: np.ndarray | None = None,
    *,
    top_k: int = DEFAULT_TOP_K,
    exact: bool = False,
) -> np.ndarray:
    """Pairs each query with its nearest neighbours.

    Args:
        queries: (queries, dimension), L2-normalized vectors.
        min_cosine: The lowest cosine of a returned pair.
        collection: The vectors to search. None searches `queries` themselves.
        top_k: The maximum number of neighbours per query.
        exact: Whether to search exhaustively even above `MAX_EXACT_COMPARISONS`.

    Returns:
        (pairs, 2), indices into `queries` and `collection`. If `collection` is None, each pair of
        different queries appears once, with the lower index first.
    """
    vectors = queries if collection is None else collection
    if not len(queries) or not len(vectors):
        return np.empty((0, 2), np.int64)
    exact = (
        exact
        or len(queries) * len(vectors) <= MAX_EXACT_COMPARISONS
        or len(queries) < MIN_APPROXIMATE_SIZE
        or len(vectors) <= MIN_APPROXIMATE_SIZE
    )
    result_count = top_k + (collection is None)  # in a self-search, each query retrieves itself
    max_squared_distance = 2 - 2 * min_cosine  # holds for unit vectors
    pair_chunks = []
    with (
        _create_faiss_executor() as executor,
        create_progress_bar(len(queries), "Searching", "questions") as progress_bar,
    ):
        index = executor.submit(_build_index, vectors, exact).result()
        for start in range(0, len(queries), QUERY_CHUNK_SIZE):
            chunk = queries[start : start + QUERY_CHUNK_SIZE]
            distances, result_indices = executor.submit(index.search, chunk, result_count).result()
            offsets, ranks = np.nonzero(distances <= max_squared_distance)
            pair_chunks.append(np.stack([start + offsets, result_indices[offsets, ranks]], axis=1))
            progress_bar.update(len(chunk))
    pair_indices = np.concat(pair_chunks)
    return _deduplicate_pairs(pair_indices, len(vectors)) if collection is None else pair_indices


def _deduplicate_pairs(pair_indices: np.ndarray, vector_count: int) -> np.ndarray:
    """Returns the unique unordered pairs, sorted and without self-pairs."""
    lower, higher = np.sort(pair_indices[pair_indices[:, 0] != pair_indices[:, 1]]).T
    return np.stack(np.divmod(np.unique(lower * vector_count + higher), vector_count), axis=1)


def _create_faiss_executor() -> ThreadPoolExecutor:
    """Returns a single-thread executor for Faiss calls, with the caller's OpenMP thread count.

    GNU OpenMP keeps one worker pool per calling thread. A forked child inherits the pool without
    its workers, and deadlocks on it. A short-lived thread neither uses nor leaks such a pool.
    """
    import faiss  # imported lazily, because `compare` and `score` don't use it

    thread_count = faiss.omp_get_max_threads()
    return ThreadPoolExecutor(1, initializer=faiss.omp_set_num_threads, initargs=(thread_count,))


def _build_index(vectors: np.ndarray, exact: bool) -> Any:
    """Returns a flat or IVF-PQ index. Unlike HNSW, both are deterministic with multiple threads."""
    import faiss

    dimension = vectors.shape[1]
    if exact:
        index: Any = faiss.IndexFlatL2(dimension)
    else:
        list_count = 2 * math.isqrt(len(vectors))
        description = f"IVF{list_count},PQ{dimension // 4}x4fs,Refine(SQ8)"
        index = faiss.index_factory(dimension, description, faiss.METRIC_L2)
        index.k_factor = RERANK_FACTOR
        ivf_index = faiss.extract_index_ivf(index)
        ivf_index.nprobe = PROBE_COUNT
        kmeans_parameters = ivf_index.cp
        kmeans_parameters.niter = 8
        kmeans_parameters.min_points_per_centroid = 1
        sample_size = min(len(vectors), POINTS_PER_CENTROID * list_count)
        index.train(vectors[np.random.default_rng(0).permutation(len(vectors))[:sample_size]])
    for start in range(0, len(vectors), ADD_CHUNK_SIZE):  # Faiss copies its input as float32
        index.add(vectors[start : start + ADD_CHUNK_SIZE])
    return index
