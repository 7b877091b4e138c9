"""The evidence that a collection adds to a pair's logit."""

import numpy as np

from qdup.clustering.candidates import CandidateSearch
from qdup.matching.store import open_store
from qdup.search.space import SearchSpace

TEXTS = [
    "www.zyxwvutsrq.com - the login page does not load",
    "www.zyxwvutsrq.com - the login page is slow",
    "zyxwvutsrq - the login page does not load",
    "zyxwvutsrq - the login page is slow",
]


def test_shared_rare_term_raises_a_logit_unless_it_is_a_host_name(matcher):
    pair_indices, logits = np.array([[0, 1], [2, 3]]), np.array([2.0, 2.0])
    with open_store() as store:
        encoded = matcher.encode(TEXTS, store)
    space = SearchSpace.fit(encoded.vectors, TEXTS)._replace(lexical_weight=np.float32(0.4))
    levels = CandidateSearch(matcher, encoded, encoded, space).add_evidence(pair_indices, logits)
    assert levels[0] == logits[0]
    assert levels[1] > logits[1]
