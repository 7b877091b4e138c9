"""What a collection adds to the decision on a pair. A pair's reported score never includes it.

A subject that the whole collection shares raises every cosine, and a shared rare term hardly raises
one. The fused similarity corrects both, so its excess over the cosine is added to the logit:

    term = cosine_slope * (fused similarity - cosine + EXPECTED_GAP * lexical_weight)

The term is 0 in an isotropic collection, whose fused similarity is the cosine.
"""

import numpy as np

from qdup.clustering.linkage import NEAR_MISS_LOGIT
from qdup.matching.encoded_texts import OVERRIDE_LOGIT
from qdup.matching.matcher import Matcher
from qdup.search.space import SearchSpace

EXPECTED_GAP = 0.85  # of a duplicate's fused similarity below its cosine, per unit of weight
TERM_RANGE = -2.5, 2.0  # in logits


def add_collection_evidence(
    matcher: Matcher,
    space: SearchSpace,
    cosines: np.ndarray,
    similarities: np.ndarray,
    logits: np.ndarray | None = None,
) -> np.ndarray:
    """Computes the logits on which groups and matches are decided.

    Args:
        matcher: The matcher that encoded the texts.
        space: The collection's search space.
        cosines: (pairs,), the products of the sentence vectors.
        similarities: (pairs,), the products of the search vectors.
        logits: (pairs,), the scorer's logits. None uses the prior logits, to select pairs to score.

    Returns:
        `logits` plus the term. It never raises a near miss, nor changes an overridden logit.
    """
    slope = matcher.settings.cosine_slope
    priors = slope * (cosines - matcher.settings.cosine_midpoint)
    terms = (slope * (similarities - cosines + EXPECTED_GAP * space.lexical_weight)).clip(
        *TERM_RANGE
    )
    if logits is None:
        return priors + terms
    terms = np.where(logits - priors < NEAR_MISS_LOGIT, np.minimum(terms, 0), terms)
    return np.where(np.abs(logits) == OVERRIDE_LOGIT, logits, logits + terms)
