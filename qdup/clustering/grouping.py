"""Retrieves and scores candidate pairs, then clusters texts or matches them to a collection."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qdup.clustering.anchoring import anchor_merges
from qdup.clustering.candidates import CandidateSearch, make_pair_array
from qdup.clustering.constraints import Merge
from qdup.clustering.linkage import AgglomerativeClustering
from qdup.matching.encoded_texts import EncodedTexts
from qdup.matching.logistic import compute_logit, sigmoid
from qdup.matching.matcher import MIN_CANDIDATE_LOGIT, Matcher
from qdup.matching.pair_scorer import PairScorer
from qdup.search.neighbours import DEFAULT_TOP_K, find_neighbour_pairs

MIN_PRIOR_LOGIT = -1.5  # the head almost never raises a lower prior logit to 0
MIN_BEST_LEVEL, MIN_OTHER_LEVEL = 0.01, 0.2  # of the candidates that are kept below the threshold


class Grouping(NamedTuple):
    """Duplicates by text index. A collection's indices are offset by the number of queries.

    Attributes:
        representatives: Maps each duplicate to its representative and their score.
        merges: The dendrogram, with levels as probabilities.
        scores: The scores of the merged pairs, where those are known.
    """

    representatives: dict[int, tuple[int, float]]
    merges: list[Merge]
    scores: dict[tuple[int, int], float]


class CachedScorer:
    """A `PairScorer` within one set of texts, which passes each pair to `score_pairs` only once.

    Attributes:
        logits: The pairs that have been scored, with the lower index first.
    """

    def __init__(self, score_pairs: PairScorer) -> None:
        self._score_pairs = score_pairs
        self.logits: dict[tuple[int, int], float] = {}

    def __call__(self, pair_indices: np.ndarray) -> np.ndarray:
        """Returns the logits of `pair_indices`, (pairs, 2)."""
        pairs = [(index_a, index_b) for index_a, index_b in np.sort(pair_indices).tolist()]
        if new_pairs := [pair for pair in pairs if pair not in self.logits]:
            new_logits = self._score_pairs(make_pair_array(new_pairs)).tolist()
            self.logits.update(zip(new_pairs, new_logits, strict=True))
        return np.array([self.logits[pair] for pair in pairs])


def cluster_texts(
    matcher: Matcher,
    encoded: EncodedTexts,
    score_pairs: PairScorer,
    threshold: float,
    *,
    for_review: bool,
    keep_first: bool = False,
) -> Grouping:
    """Clusters texts into duplicate groups.

    Args:
        matcher: The matcher that encoded the texts.
        encoded: The texts.
        score_pairs: A scorer for pairs of indices into `encoded`.
        threshold: The probability at which to cut the dendrogram, in (0, 1].
        for_review: Whether to extend the dendrogram down to `MIN_CANDIDATE_LOGIT` and to anchor
            its merges, for labels or the review page. The groups at `threshold` are unaffected.
        keep_first: Whether a group's representative is its first text, instead of its medoid.

    Returns:
        The groups at `threshold`, and the dendrogram.
    """
    search, scorer = CandidateSearch(matcher, encoded, encoded), CachedScorer(score_pairs)
    needs_weak_pairs = for_review or threshold < 0.5
    min_logit = MIN_CANDIDATE_LOGIT if needs_weak_pairs else get_min_prior_logit(matcher)
    clustering = build_dendrogram(
        search,
        search.retrieve_pairs(min_logit),
        scorer,
        threshold,
        merge_below_threshold=for_review,
    )
    clusters = clustering.extract_clusters(compute_logit(threshold))
    member_pairs = [
        (member, members[0])
        for members in (
            (np.sort(cluster) if keep_first else cluster).tolist() for cluster in clusters
        )
        for member in members[1:]
    ]
    merges = anchor_merges(clustering.merges, scorer.logits) if for_review else clustering.merges
    levels = sigmoid(np.array([level for _, _, level in merges])).tolist()
    merged_pairs = [(index_a, index_b) for index_a, index_b, _ in merges]
    reported_pairs = member_pairs + (merged_pairs if for_review else [])
    reported_scores = sigmoid(scorer(make_pair_array(reported_pairs))).tolist()
    scores = dict(zip(reported_pairs, reported_scores, strict=True))
    return Grouping(
        {member: (other, scores[member, other]) for member, other in member_pairs},
        [(*pair, level) for pair, level in zip(merged_pairs, levels, strict=True)],
        {pair: scores[pair] for pair in merged_pairs if for_review},
    )


def build_dendrogram(
    search: CandidateSearch,
    candidate_pairs: np.ndarray,
    score_pairs: PairScorer,
    threshold: float,
    *,
    merge_below_threshold: bool = False,
) -> AgglomerativeClustering:
    """Scores the promising pairs, and merges clusters down to a threshold, or at least to 0.5.

    Args:
        search: The texts, as both its queries and its collection.
        candidate_pairs: (pairs, 2), the nearest neighbours among them.
        score_pairs: A scorer for such pairs.
        threshold: The probability at which the dendrogram will be cut.
        merge_below_threshold: Whether to continue down to `MIN_CANDIDATE_LOGIT`.

    Returns:
        The finished clustering.
    """
    matcher, settings = search.matcher, search.matcher.settings
    is_similar = search.add_evidence(candidate_pairs) >= get_min_prior_logit(matcher)
    similar_pairs, deferred_pairs = candidate_pairs[is_similar], candidate_pairs[~is_similar]

    def score_with_evidence(pair_indices: np.ndarray) -> np.ndarray:
        return search.add_evidence(pair_indices, score_pairs(pair_indices))

    clustering = AgglomerativeClustering(
        search.queries.vectors, settings.cosine_slope, settings.cosine_midpoint
    )
    clustering.add_edges(similar_pairs, score_with_evidence(similar_pairs))
    clustering.merge_clusters(0)
    _merge_large_clusters(
        clustering, score_with_evidence, matcher.convert_logit_to_cosine(MIN_CANDIDATE_LOGIT)
    )

    threshold_logit = compute_logit(threshold)
    if merge_below_threshold or threshold_logit < 0:
        clustering.add_edges(deferred_pairs, score_with_evidence(deferred_pairs))
        clustering.merge_clusters(MIN_CANDIDATE_LOGIT)
    if threshold_logit < MIN_CANDIDATE_LOGIT:
        clustering.merge_clusters(threshold_logit)
    return clustering


def get_min_prior_logit(matcher: Matcher) -> float:
    """Returns the lowest prior logit of a pair that `matcher` may score above 0."""
    # An adapted correction can raise a pair with a low prior logit above 0.
    return MIN_CANDIDATE_LOGIT if matcher.settings.correction else MIN_PRIOR_LOGIT


def match_to_collection(
    search: CandidateSearch, score_pairs: PairScorer, threshold: float
) -> Grouping:
    """Ranks each query's candidates, with the collection's evidence. The lowest index breaks ties.

    Args:
        search: The queries and the collection.
        score_pairs: A scorer for pairs of indices into them.
        threshold: The lowest probability of a duplicate, with the evidence.

    Returns:
        The best matches that reach `threshold`. The merges are each query's best candidate and any
        others that are plausible, since a label or an id may exclude the best.
    """
    collection_indices = {text: index for index, text in enumerate(search.collection.texts)}
    identical_pairs = [
        (query_index, collection_indices[text])
        for query_index, text in enumerate(search.queries.texts)
        if text in collection_indices
    ]
    pair_indices = np.concat([make_pair_array(identical_pairs), search.retrieve_pairs()])
    pair_indices = np.unique(pair_indices, axis=0)
    logits = score_pairs(pair_indices)
    scores, levels = sigmoid(logits), sigmoid(search.add_evidence(pair_indices, logits))
    query_indices, match_indices = pair_indices.T
    order = np.lexsort((match_indices, -levels, query_indices))
    is_best = np.diff(query_indices[order], prepend=-1) > 0
    min_levels = np.minimum(threshold, np.where(is_best, MIN_BEST_LEVEL, MIN_OTHER_LEVEL))
    grouping, offset = Grouping({}, [], {}), len(search.queries.texts)
    for position in order[levels[order] >= min_levels].tolist():
        pair = int(query_indices[position]), offset + int(match_indices[position])
        grouping.merges.append((*pair, float(levels[position])))
        grouping.scores[pair] = float(scores[position])
        if levels[position] >= threshold:
            grouping.representatives.setdefault(pair[0], (pair[1], grouping.scores[pair]))
    return grouping


def rescore_with_templates(
    matcher: Matcher, grouping: Grouping, texts: Sequence[str], stripped_texts: Sequence[str]
) -> Grouping:
    """Makes each reported score depend on its two texts alone. The groups are unchanged.

    Args:
        matcher: The matcher that scored `stripped_texts`.
        grouping: The groups of `stripped_texts`.
        texts: The preprocessed texts, by their index in `grouping`.
        stripped_texts: The same without their collection's templates.

    Returns:
        `grouping`, with the score of `texts` wherever a template was stripped.
    """
    pairs = [
        (member, representative)
        for member, (representative, _) in grouping.representatives.items()
        if any(texts[index] != stripped_texts[index] for index in (member, representative))
    ]
    if not pairs:
        return grouping
    sides = ([texts[index] for index in indices] for indices in zip(*pairs, strict=True))
    scores = sigmoid(matcher.score_texts(*sides)).tolist()
    rescored = {
        member: (representative, score)
        for (member, representative), score in zip(pairs, scores, strict=True)
    }
    return grouping._replace(representatives=grouping.representatives | rescored)


def _merge_large_clusters(
    clustering: AgglomerativeClustering, score_pairs: PairScorer, min_cosine: float
) -> None:
    """Adds edges between the medoids of large clusters, and merges until convergence.

    The top-k neighbours of a large cluster's members may all be within it, which disconnects it
    from an equivalent cluster.
    """
    previous_merge_count, scored_pairs = 0, set[tuple[int, ...]]()
    while len(clustering.merges) > previous_merge_count:
        previous_merge_count = len(clustering.merges)
        clusters = clustering.extract_clusters(0)
        medoids = np.array(
            [members[0] for members in clusters if len(members) >= DEFAULT_TOP_K], int
        )
        pair_indices = medoids[find_neighbour_pairs(clustering.vectors[medoids], min_cosine)]
        pair_keys = [tuple(sorted(pair)) for pair in pair_indices]
        new_pairs = pair_indices[np.array([key not in scored_pairs for key in pair_keys], bool)]
        scored_pairs.update(pair_keys)
        if len(new_pairs):
            clustering.add_edges(new_pairs, score_pairs(new_pairs))
            clustering.merge_clusters(0)
