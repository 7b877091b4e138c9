"""An incremental vector index: Faiss's Hamming search over sign bits, which needs no training.

The Hamming distance between the signs of two randomly rotated vectors estimates their angle
(SimHash). The nearest codes are reranked by their product with the unquantized query, which has a
lower variance, so the caller reads few exact vectors from disk.
"""

import functools
import hashlib
import threading
from typing import Any

import numpy as np

RERANK_FACTOR = 6  # codes that are reranked per result


class BinaryIndex:
    """A thread-safe index of binary codes by id.

    Args:
        dimension: The length of the vectors that are encoded.
    """

    def __init__(self, dimension: int) -> None:
        import faiss  # imported lazily, because only a search uses it

        self._faiss, self._lock = faiss, threading.Lock()
        self._index: Any = faiss.IndexBinaryFlat(_count_bits(dimension))
        self._ids = np.empty(0, np.int64)
        self.max_id = 0

    def __len__(self) -> int:
        return len(self._ids)

    def add(self, ids: np.ndarray, codes: np.ndarray) -> None:
        """Adds the results of `compute_codes` in `codes`, unless their `ids` precede `max_id`."""
        with self._lock:
            is_new = ids > self.max_id
            self._index.add(codes[is_new])
            self._ids = np.concat([self._ids, ids[is_new]])
            self.max_id = int(ids.max(initial=self.max_id))

    def remove(self, ids: np.ndarray) -> None:
        """Removes `ids`, in time that is linear in the index's size."""
        with self._lock:
            positions = np.flatnonzero(np.isin(self._ids, ids))
            self._index.remove_ids(self._faiss.IDSelectorBatch(positions))
            self._ids = np.delete(self._ids, positions)

    def search(self, vector: np.ndarray, count: int) -> np.ndarray:
        """Returns the ids of at most `count` codes that are nearest to `vector`."""
        # One query gains nothing from OpenMP, whose worker pool would deadlock a forked child.
        thread_count = self._faiss.omp_get_max_threads()
        self._faiss.omp_set_num_threads(1)
        with self._lock:
            _, [positions] = self._index.search(compute_codes(vector[None]), RERANK_FACTOR * count)
            positions = positions[positions >= 0]
            ids, codes = self._ids[positions], self._gather_codes(positions)
        self._faiss.omp_set_num_threads(thread_count)
        products = np.vecdot(np.unpackbits(codes, axis=1), vector @ _build_rotation(len(vector)))
        return ids[np.argsort(-products, stable=True)[:count]]

    def _gather_codes(self, positions: np.ndarray) -> np.ndarray:
        if not len(self):  # Faiss's buffer is then a null pointer
            return np.empty((0, self._index.code_size), np.uint8)
        buffer = self._faiss.rev_swig_ptr(self._index.xb.data(), self._index.xb.size())
        return buffer.reshape(len(self), -1)[positions]


def compute_codes(vectors: np.ndarray) -> np.ndarray:
    """Returns the (vectors, bytes) codes of `vectors`. Stored collections contain them."""
    return np.packbits(vectors @ _build_rotation(vectors.shape[1]) > 0, axis=1)


def _count_bits(dimension: int) -> int:
    """Returns the order of the smallest Hadamard matrix that fits. A larger repeats its bits."""
    return 1 << (dimension - 1).bit_length()


@functools.cache
def _build_rotation(dimension: int) -> np.ndarray:
    """Returns a randomized Hadamard matrix. Unlike NumPy's generators, SHAKE never changes."""
    indices = np.arange(_count_bits(dimension), dtype=np.uint16)
    row_signs = np.frombuffer(hashlib.shake_128(b"qdup").digest(dimension), np.uint8)
    parities = (np.bitwise_count(indices[:dimension, None] & indices) ^ row_signs[:, None]) & 1
    return 1 - 2 * parities.astype(np.float32)
