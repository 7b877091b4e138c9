"""Attaches each merge of a dendrogram to the best-scoring pair that it connects."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from qdup.clustering.constraints import Merge, UnionFind


def anchor_merges(merges: Iterable[Merge], logits: Mapping[tuple[int, int], float]) -> list[Merge]:
    """Replaces the arbitrary endpoints of each merge. The clusters at every level are unchanged.

    When a label splits a cluster, each member then follows the text that it is closest to, and a
    merge below the threshold is a pair that is worth reviewing.

    Args:
        merges: The dendrogram, in the order in which it was built.
        logits: The scored pairs, with the lower index first. Each merge must connect one.

    Returns:
        The merges by descending level, each with a key of `logits` as its endpoints.
    """
    edges_by_root = defaultdict(list)  # the edges that leave a cluster, and some that are inside it
    for pair in logits:
        for index in pair:
            edges_by_root[index].append(pair)
    clusters, anchored_merges = UnionFind[int](), []
    for index_a, index_b, level in merges:
        roots = {clusters.find_root(index_a), clusters.find_root(index_b)}
        smaller, larger = sorted(roots, key=lambda root: len(edges_by_root[root]))
        edges = edges_by_root.pop(smaller)
        connecting_edges = (pair for pair in edges if {*map(clusters.find_root, pair)} == roots)
        anchored_merges.append((*max(connecting_edges, key=logits.__getitem__), level))
        edges_by_root[larger] += edges
        clusters.merge(larger, smaller)
    return sorted(anchored_merges, key=lambda merge: -merge[2])
