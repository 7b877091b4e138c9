"""Labels as must-link and cannot-link constraints on a dendrogram.

The review page regroups by the same algorithm, in qdup/reporting/page/constraints.js.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence

from qdup.data.normalization import normalize_text
from qdup.errors import QdupError

DIFFERENT, SAME = 0, 1
MAX_QUOTED_LENGTH = 60  # characters of a text in a message

type Merge = tuple[int, int, float]  # a member of each cluster, and the level at which they merge


class ContradictionError(QdupError):
    """Some labels can't all be satisfied."""


class UnionFind[T: Hashable]:
    """Disjoint sets, in which any element that was never merged is a singleton.

    Unlike SciPy's, it needs no list of elements, and no import that delays a search.
    """

    def __init__(self) -> None:
        self.parents: dict[T, T] = {}

    def find_root(self, element: T) -> T:
        """Returns the root of the set that contains `element`."""
        root = element
        while root in self.parents:
            root = self.parents[root]
        while element != root:
            self.parents[element], element = root, self.parents[element]
        return root

    def merge(self, element_a: T, element_b: T) -> None:
        """Merges the set of `element_b` into that of `element_a`."""
        if (root_a := self.find_root(element_a)) != (root_b := self.find_root(element_b)):
            self.parents[root_b] = root_a


class Constraints[K: Hashable]:
    """The transitive closure of labels. A component is a set of keys that are connected by Same.

    Args:
        labels: Maps a pair of keys, which identify texts, to `SAME` or `DIFFERENT`.
    """

    def __init__(self, labels: Mapping[tuple[K, K], int]) -> None:
        self.labels = labels
        components = UnionFind[K]()
        for pair, label in labels.items():
            if label == SAME:
                components.merge(*pair)
        self._roots = {key: components.find_root(key) for pair in labels for key in pair}
        self._members: dict[K, list[K]] = defaultdict(list)
        for key, root in self._roots.items():
            self._members[root].append(key)
        self._conflicts: dict[K, set[K]] = {root: set() for root in self._members}
        for (key_a, key_b), label in labels.items():
            if label == DIFFERENT:
                self._conflicts[self._roots[key_a]].add(self._roots[key_b])
                self._conflicts[self._roots[key_b]].add(self._roots[key_a])

    def get_label(self, key_a: K, key_b: K) -> int | None:
        """Returns the label that is implied for `key_a` and `key_b`, or None."""
        if key_a not in self._roots or key_b not in self._roots:
            return None
        root_a, root_b = self._roots[key_a], self._roots[key_b]
        if root_a == root_b:
            return SAME
        return DIFFERENT if root_b in self._conflicts[root_a] else None

    def get_same_keys(self, key: K) -> list[K]:
        """Returns the component of `key`, which is empty if `key` has no label."""
        return self._members[self._roots[key]] if key in self._roots else []

    def find_contradiction(self) -> list[K] | None:
        """Returns a shortest chain of Same labels between two Different keys, or None."""
        for (start, end), label in self.labels.items():
            if label == DIFFERENT and self._roots[start] == self._roots[end]:
                return self._find_chain(start, end)
        return None

    def validate(self, get_text: Callable[[K], str], source_name: str) -> None:
        """Checks that all labels can be satisfied.

        Args:
            get_text: Returns the text of a key.
            source_name: The labels' origin, for the message.

        Raises:
            ContradictionError: Otherwise. Its message names the labels.
        """
        if chain := self.find_contradiction():
            raise build_contradiction_error([*map(get_text, chain)], source_name)

    def apply(
        self,
        keys: Sequence[K],
        merges: Iterable[Merge],
        threshold: float,
        collection_start: int | None = None,
        ids: Sequence[str] = (),
    ) -> UnionFind[int]:
        """Runs Kruskal's algorithm on the merges that Same implies, and then on `merges`.

        A merge is skipped if it would connect a Different pair, or two collection rows.

        Args:
            keys: Each node's key. It may be empty if there are no labels.
            merges: The dendrogram, by descending level.
            threshold: The lowest level of a merge to apply.
            collection_start: The first node of a collection that the others are matched against.
            ids: Each node's id, or empty. Same doesn't match a node to its own id.

        Returns:
            The groups. A group with a collection row has that row as its root.
        """
        start = float("inf") if collection_start is None else collection_start
        components = {node: self._roots[key] for node, key in enumerate(keys) if key in self._roots}
        components_by_root = {node: {component} for node, component in components.items()}
        groups = UnionFind[int]()
        required_merges = _generate_required_merges(components, start, ids)
        for node_a, node_b, level in itertools.chain(required_merges, merges):
            if level < threshold:
                break
            other_root, root = sorted(map(groups.find_root, (node_a, node_b)))
            if root == other_root or other_root >= start:
                continue
            if root in components_by_root or other_root in components_by_root:
                sets = (components_by_root.get(node, set()) for node in (root, other_root))
                smaller, larger = sorted(sets, key=len)
                if any(not self._conflicts[component].isdisjoint(larger) for component in smaller):
                    continue
                larger |= smaller
                components_by_root[root] = larger
            groups.merge(root, other_root)
        return groups

    def _find_chain(self, start: K, end: K) -> list[K]:
        neighbours = defaultdict(list)
        for (key_a, key_b), label in self.labels.items():
            if label == SAME:
                neighbours[key_a].append(key_b)
                neighbours[key_b].append(key_a)
        predecessors, queue = {end: end}, [end]
        for key in queue:  # a breadth-first search
            for neighbour in neighbours[key]:
                if neighbour not in predecessors:
                    predecessors[neighbour] = key
                    queue.append(neighbour)
        chain = [start]
        while chain[-1] != end:
            chain.append(predecessors[chain[-1]])
        return chain


def get_label_key(text: str) -> str:
    """Returns the key by which a label identifies `text`. Stored collections contain its hash."""
    return normalize_text(text).replace("\n", " ")


def build_contradiction_error(chain: Sequence[str], source_name: str) -> ContradictionError:
    """Builds the error for contradictory labels.

    Args:
        chain: Texts of which each is labelled Same as the next, and the first Different from the
            last.
        source_name: The labels' origin.

    Returns:
        The error, whose message quotes the texts.
    """
    quoted = [
        repr(key if len(key) <= MAX_QUOTED_LENGTH else f"{key[:MAX_QUOTED_LENGTH]}…")
        for key in map(get_label_key, chain)
    ]
    if len(quoted) == 1:
        return ContradictionError(
            f"{source_name}: {quoted[0]} is labelled Different from itself; remove that label"
        )
    same_labels = ", ".join(f"{a} is Same as {b}" for a, b in itertools.pairwise(quoted))
    return ContradictionError(
        f"{source_name}: these labels contradict each other: {same_labels}, but {quoted[0]} is "
        f"Different from {quoted[-1]}; change or remove one"
    )


def _generate_required_merges(
    components: Mapping[int, Hashable], collection_start: float, ids: Sequence[str]
) -> Iterator[Merge]:
    """Links each input node to a collection node of its component, or else to its first node."""
    nodes_by_component = defaultdict(list)
    for node, component in components.items():
        nodes_by_component[component].append(node)
    for nodes in nodes_by_component.values():
        collection_nodes = [node for node in nodes if node >= collection_start]
        for node in nodes[: len(nodes) - len(collection_nodes)]:
            node_id = ids[node] if ids else ""
            others = (other for other in collection_nodes if not node_id or ids[other] != node_id)
            for anchor in itertools.islice(others if collection_nodes else nodes, 1):
                yield node, anchor, 1.0
