"""Hybrid retrieval of the pairs to score, and their logits with the collection's evidence."""

from collections.abc import Sequence
from typing import SupportsInt

import numpy as np

from qdup.clustering.evidence import add_collection_evidence
from qdup.matching.encoded_texts import EncodedTexts
from qdup.matching.encoder import compute_products
from qdup.matching.matcher import MIN_CANDIDATE_LOGIT, Matcher
from qdup.matching.preprocessing.literals import has_shared_name
from qdup.search.neighbours import find_neighbour_pairs
from qdup.search.space import SearchSpace

ROUNDING_MARGIN = 0.01  # exceeds the error of a cosine from the index


class CandidateSearch:
    """Queries and a collection, in the collection's search space.

    Args:
        matcher: The matcher that encoded the texts.
        queries: The texts to look up.
        collection: The texts to search, which may be `queries` itself.
        space: The search space. None fits it to `collection`.
    """

    def __init__(
        self,
        matcher: Matcher,
        queries: EncodedTexts,
        collection: EncodedTexts,
        space: SearchSpace | None = None,
    ) -> None:
        self.matcher, self.queries, self.collection = matcher, queries, collection
        self.space = space or SearchSpace.fit(
            collection.vectors, collection.texts, matcher.settings.anisotropy_offset
        )
        self._collection_vectors = self.space.transform(
            collection.vectors, collection.texts, np.float16
        )
        self._query_vectors = self._collection_vectors
        if queries is not collection:
            self._query_vectors = self.space.transform(queries.vectors, queries.texts, np.float16)

    def retrieve_pairs(self, min_logit: float = MIN_CANDIDATE_LOGIT) -> np.ndarray:
        """Pairs each query with its nearest neighbours, down to a prior logit of `min_logit`.

        Texts in an unsupported script have uninformative embeddings, so they are instead paired
        with the first text that has the same out-of-vocabulary characters.

        Returns:
            (pairs, 2), indices into `queries` and `collection`. If they are one object, the lower
            index is first.
        """
        queries, collection = self.queries, self.collection
        is_self_search = queries is collection
        min_similarity = 0.0
        if not self.space.lexical_weight:  # the similarity is the cosine
            min_similarity = self.matcher.convert_logit_to_cosine(min_logit) - ROUNDING_MARGIN
        pair_indices = find_neighbour_pairs(
            self._query_vectors,
            min_similarity,
            None if is_self_search else self._collection_vectors,
        )
        is_candidate = (
            (self.add_evidence(pair_indices) >= min_logit)
            & ~queries.is_unsupported[pair_indices[:, 0]]
            & ~collection.is_unsupported[pair_indices[:, 1]]
        )
        first_indices = {
            collection.unknown_characters[index]: index
            for index in np.flatnonzero(collection.is_unsupported)[::-1]
        }
        unsupported_pairs = [
            (index, first_indices[queries.unknown_characters[index]])
            for index in np.flatnonzero(queries.is_unsupported)
            if queries.unknown_characters[index] in first_indices
        ]
        if is_self_search:
            unsupported_pairs = [pair[::-1] for pair in unsupported_pairs if pair[0] != pair[1]]
        return np.concat([pair_indices[is_candidate], make_pair_array(unsupported_pairs)])

    def add_evidence(
        self, pair_indices: np.ndarray, logits: np.ndarray | None = None
    ) -> np.ndarray:
        """Returns `add_collection_evidence` for `pair_indices`, whose scores are `logits`."""
        cosines = compute_products(self.queries.vectors, self.collection.vectors, pair_indices)
        similarities = cosines
        if self.space.lexical_weight:
            similarities = compute_products(
                self._query_vectors, self._collection_vectors, pair_indices
            )
        levels = add_collection_evidence(self.matcher, self.space, cosines, similarities, logits)
        if logits is not None and self.space.lexical_weight:
            # A long name has so many rare n-grams that two faults of one site would match.
            for position in np.flatnonzero(levels > logits).tolist():
                index_a, index_b = pair_indices[position]
                if has_shared_name(self.queries.texts[index_a], self.collection.texts[index_b]):
                    levels[position] = logits[position]
        return levels


def make_pair_array(pairs: Sequence[tuple[SupportsInt, SupportsInt]]) -> np.ndarray:
    """Returns `pairs` as an integer array of shape (pairs, 2), even if there are none."""
    return np.array(pairs, int).reshape(-1, 2)
