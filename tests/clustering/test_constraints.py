"""Labels as constraints on a dendrogram, and the anchoring of its merges."""

import itertools

from hypothesis import assume, given
from hypothesis import strategies as st

from qdup.clustering.anchoring import anchor_merges
from qdup.clustering.constraints import DIFFERENT, SAME, Constraints

NODE_COUNT = 7
pairs = st.sampled_from([*itertools.combinations(range(NODE_COUNT), 2)])


@given(st.dictionaries(pairs, st.sampled_from([DIFFERENT, SAME]), max_size=6), st.lists(pairs))
def test_groups_satisfy_every_label_and_skip_no_allowed_merge(labels, merged_pairs):
    constraints = Constraints(labels)
    assume(not constraints.find_contradiction())
    groups = constraints.apply(range(NODE_COUNT), [(*pair, 0.9) for pair in merged_pairs], 0.5)

    def get_roots(pair):
        return {*map(groups.find_root, pair)}

    assert all((len(get_roots(pair)) == 1) == label for pair, label in labels.items())
    conflicts = [get_roots(pair) for pair, label in labels.items() if label == DIFFERENT]
    assert all(len(get_roots(pair)) == 1 or get_roots(pair) in conflicts for pair in merged_pairs)


def test_member_follows_its_closest_text_when_a_label_splits_the_group():
    logits = {(0, 1): 5.0, (0, 2): 1.0, (1, 2): 3.0}
    merges = anchor_merges([(0, 1, 0.99), (0, 2, 0.8)], logits)
    assert merges == [(0, 1, 0.99), (1, 2, 0.8)]
    groups = Constraints({("a", "b"): DIFFERENT}).apply("abc", merges, 0.5)
    assert groups.find_root(0) != groups.find_root(1) == groups.find_root(2)
