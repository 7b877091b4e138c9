"""Agglomerative clustering with a modified average linkage, on a k-nearest-neighbour graph.

Only clusters with a scored pair (an edge) between them can merge, greedily, by descending linkage.
For clusters A and B with |A| <= |B|, and the set E of edges between them, the linkage is the logit

    linkage(A, B) = prior(c_A, c_B) + mean(r_ij for (i, j) in E) - penalty(A, B)

    prior(u, v)   = cosine_slope * (u · v - cosine_midpoint)
    c_A           = m_A / |m_A| ** 0.6, where m_A is the mean of A's unit vectors v_i
    r_ij          = logit_ij - prior(v_i, v_j)
    penalty(A, B) = min(3, ln(max(1, |A| * min(7, |B|) / |E|)) / 2)

An edge is a near miss if both logit_ij and r_ij are below -1.5. If over 25% of E are near misses,
the linkage is capped at -1.5, so "turn it on or off" can't connect "turn it on" to "turn it off".

For two singletons, the linkage equals the pair's logit. With an exponent of 0, the first term is
the average linkage (UPGMA) of the prior over all |A| * |B| pairs, scored or not. Unlike single
linkage, it doesn't chain: one strong edge can't merge two dissimilar clusters.
"""

import heapq
import math
import operator
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from qdup.clustering.constraints import Merge, UnionFind
from qdup.console import create_progress_bar
from qdup.matching.encoder import compute_products

# Partial normalization offsets average linkage's bias against clusters with varied wording.
CENTROID_NORM_EXPONENT = 0.6
EXPECTED_EDGES_PER_MEMBER = 7  # of the smaller cluster; fewer edges incur the support penalty
MAX_SUPPORT_PENALTY = 3.0  # in logits
NEAR_MISS_LOGIT = -1.5
MAX_NEAR_MISS_FRACTION = 0.25
LEVEL_EPSILON = 1e-6

# Over the scored pairs between two clusters: their count, the sum of their residuals r_ij, and the
# count of near misses.
type EdgeStatistics = tuple[int, float, int]


class AgglomerativeClustering:
    """Builds a dendrogram incrementally, with the linkage defined in the module's docstring.

    Args:
        vectors: (texts, dimension), L2-normalized embeddings.
        cosine_slope: The slope of the prior logit as a function of the cosine.
        cosine_midpoint: The cosine whose prior logit is 0.

    Attributes:
        merges: The dendrogram. The clusters at a given logit are the connected components of the
            merges whose level is at least that logit.
    """

    def __init__(self, vectors: np.ndarray, cosine_slope: float, cosine_midpoint: float) -> None:
        self.vectors = vectors
        self.cosine_slope, self.cosine_midpoint = cosine_slope, cosine_midpoint
        self.merges: list[Merge] = []
        self._clusters = UnionFind[int]()
        self._min_level, self._max_level = 0.0, np.inf
        self._dirty_indices: set[int] = set()  # texts whose clusters' linkages must be recomputed
        # The dictionaries are keyed by a cluster's root. Only `_edges` includes singletons.
        self._edges: dict[int, dict[int, EdgeStatistics]] = defaultdict(dict)
        self._vector_sums: dict[int, np.ndarray] = {}
        self._centroid_scales: dict[int, float] = {}  # c_A over the sum of A's vectors
        self._levels: dict[int, float] = {}
        self._sizes: dict[int, int] = {}

    def add_edges(self, pair_indices: np.ndarray, logits: np.ndarray) -> None:
        """Adds scored pairs to the graph.

        Args:
            pair_indices: (pairs, 2), indices into `vectors`.
            logits: (pairs,), the logit that each pair is a duplicate.
        """
        cosines = compute_products(self.vectors, self.vectors, pair_indices)
        residuals = logits - self._compute_prior(cosines.astype(float))
        are_near_misses = (np.maximum(logits, residuals) < NEAR_MISS_LOGIT).astype(int)
        # Iterating over a `memoryview` yields Python scalars, without a list of all of them.
        columns = (memoryview(array) for array in (*pair_indices.T, residuals, are_near_misses))
        find_root = self._clusters.find_root
        for index_a, index_b, residual, is_near_miss in zip(*columns, strict=True):
            self._dirty_indices.add(index_a)
            self._accumulate_edges(
                find_root(index_a), find_root(index_b), (1, residual, is_near_miss)
            )

    def merge_clusters(self, min_level: float) -> None:
        """Merges clusters until no linkage is at least `min_level`.

        Args:
            min_level: A logit, which must be 0 in the first call. A call that lowers it preserves
                the clusters at and above its previous value.
        """
        if min_level < self._min_level:
            self._min_level, self._max_level = min_level, self._min_level - LEVEL_EPSILON
            self._dirty_indices = set(self._edges)
        with create_progress_bar(len(self._edges), "Grouping", "questions") as progress_bar:
            while dirty_roots := {*map(self._clusters.find_root, self._dirty_indices)}:
                previous_merge_count = len(self.merges)
                for root_a, root_b, level in self._generate_merges(dirty_roots, min_level):
                    self._apply_merge(root_a, root_b, level)
                    progress_bar.update()
                self._dirty_indices = {root for root, _, _ in self.merges[previous_merge_count:]}

    def extract_clusters(self, min_level: float) -> list[np.ndarray]:
        """Cuts the dendrogram.

        Args:
            min_level: The lowest level of a merge to include.

        Returns:
            The member indices of each cluster that is not a singleton. The first is the medoid,
            or the lower index in a cluster of two.
        """
        components, members_by_root = UnionFind[int](), defaultdict(list)
        for root_a, root_b, level in self.merges:
            if level >= min_level:
                components.merge(root_a, root_b)
        for index in [*components.parents]:
            members_by_root[components.find_root(index)].append(index)
        clusters = [np.array(sorted([root, *others])) for root, others in members_by_root.items()]
        for members in clusters:
            if len(members) > 2:
                vectors = self.vectors[members].astype(np.float32)
                medoid_position = int(np.argmax(vectors @ vectors.sum(axis=0)))
                members[[0, medoid_position]] = members[[medoid_position, 0]]
        return clusters

    def _generate_merges(self, dirty_roots: set[int], min_level: float) -> Iterator[Merge]:
        """Yields merges from a priority queue. The caller must apply each before the next.

        Priorities are updated lazily, when an entry is popped, so the cost of a merge doesn't grow
        with the number of adjacent clusters.
        """
        heap = [
            (-level, root_a, root_b)
            for root_a, root_b in self._generate_adjacent_pairs(dirty_roots)
            if (level := self._compute_linkage(root_a, root_b)) >= min_level
        ]
        heapq.heapify(heap)
        queued_pairs = {(root_a, root_b) for _, root_a, root_b in heap}
        while heap:
            negated_level, index_a, index_b = heapq.heappop(heap)
            queued_pairs.discard((index_a, index_b))
            root_a, root_b = sorted(map(self._clusters.find_root, (index_a, index_b)))
            if root_a == root_b or (root_a, root_b) in queued_pairs:
                continue
            if (level := self._compute_linkage(root_a, root_b)) < min_level:
                continue
            if level < -negated_level:
                heapq.heappush(heap, (-level, root_a, root_b))
                queued_pairs.add((root_a, root_b))
            else:
                yield root_a, root_b, level

    def _generate_adjacent_pairs(self, roots: set[int]) -> Iterator[tuple[int, int]]:
        """Yields each pair of adjacent clusters that includes one of `roots`, lower root first."""
        for root in roots:
            for adjacent_root in self._edges[root]:
                if root < adjacent_root or adjacent_root not in roots:
                    yield min(root, adjacent_root), max(root, adjacent_root)

    def _compute_linkage(self, root_a: int, root_b: int) -> float:
        edge_count, residual_sum, near_miss_count = self._edges[root_a][root_b]
        scale = self._centroid_scales.get(root_a, 1) * self._centroid_scales.get(root_b, 1)
        product = self._get_vector_sum(root_a).dot(self._get_vector_sum(root_b))
        level = self._compute_prior(scale * float(product))
        smaller_size, larger_size = sorted((self._sizes.get(root_a, 1), self._sizes.get(root_b, 1)))
        expected_edge_count = smaller_size * min(EXPECTED_EDGES_PER_MEMBER, larger_size)
        support_penalty = math.log(max(1, expected_edge_count / edge_count)) / 2
        level += residual_sum / edge_count - min(support_penalty, MAX_SUPPORT_PENALTY)
        if near_miss_count > MAX_NEAR_MISS_FRACTION * edge_count:
            return min(level, NEAR_MISS_LOGIT)
        return level

    def _compute_prior[T: (float, np.ndarray)](self, cosine: T) -> T:
        return self.cosine_slope * (cosine - self.cosine_midpoint)

    def _get_vector_sum(self, root: int) -> np.ndarray:
        vector_sum = self._vector_sums.get(root)
        return self.vectors[root].astype(np.float32) if vector_sum is None else vector_sum

    def _accumulate_edges(self, root_a: int, root_b: int, statistics: EdgeStatistics) -> None:
        if existing := self._edges[root_a].get(root_b):
            statistics = tuple(map(operator.add, existing, statistics, strict=True))
        if root_a != root_b:
            self._edges[root_a][root_b] = self._edges[root_b][root_a] = statistics

    def _apply_merge(self, root_a: int, root_b: int, level: float) -> None:
        # Capping the level at both children's levels keeps the dendrogram monotonic.
        child_levels = (self._levels.pop(root, level) for root in (root_a, root_b))
        level = min(level, self._max_level, *child_levels)
        self.merges.append((root_a, root_b, level))
        size_a, size_b = self._sizes.pop(root_a, 1), self._sizes.pop(root_b, 1)
        new_root, removed_root = (root_a, root_b) if size_a >= size_b else (root_b, root_a)
        self._clusters.merge(new_root, removed_root)

        size, vector_sum = (
            size_a + size_b,
            self._get_vector_sum(root_a) + self._get_vector_sum(root_b),
        )
        mean_norm = math.sqrt(vector_sum.dot(vector_sum)) / size
        self._sizes[new_root], self._levels[new_root] = size, level
        self._vector_sums[new_root] = vector_sum
        self._centroid_scales[new_root] = 1 / (size * mean_norm**CENTROID_NORM_EXPONENT)
        self._vector_sums.pop(removed_root, None)
        self._centroid_scales.pop(removed_root, None)
        for adjacent_root, statistics in self._edges.pop(removed_root).items():
            del self._edges[adjacent_root][removed_root]
            self._accumulate_edges(new_root, adjacent_root, statistics)
