"""The systems that the accuracy benchmark compares, behind one protocol."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd
from scipy.cluster.vq import kmeans2

from experiments.matcher.baseline import Baseline
from qdup.api.find import find
from qdup.api.topics import topics
from qdup.matching.matcher import Matcher
from qdup.matching.preprocessing import preprocess_text
from qdup.matching.store import open_store
from qdup.matching.templates import Templates
from qdup.search.space import SearchSpace


class System(Protocol):
    """A duplicate finder at its default settings."""

    @property
    def threshold(self) -> float:
        """The lowest score of a duplicate."""

    def score_pairs(self, pairs: pd.DataFrame) -> np.ndarray:
        """Returns the score of `question1` and `question2` in each row of `pairs`."""

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        """Returns the vectors by whose inner product the collection `texts` is searched."""

    def group_texts(self, texts: Sequence[str]) -> np.ndarray:
        """Returns the duplicate group of each of `texts`."""

    def find_topics(self, texts: Sequence[str], true_count: int) -> np.ndarray:
        """Returns the topic of each of `texts`. Only a peer uses `true_count`."""


class QdupSystem(NamedTuple):
    """qdup with one matcher."""

    matcher: Matcher

    @property
    def threshold(self) -> float:
        """The matcher's threshold."""
        return self.matcher.threshold

    def score_pairs(self, pairs: pd.DataFrame) -> np.ndarray:
        """Returns the probability that each of `pairs` is a duplicate."""
        return self.matcher.predict_probabilities(pairs)[:, 1]

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        """Returns the search vectors of the collection `texts`."""
        texts = [*map(preprocess_text, texts)]
        texts = [*map(Templates.fit(texts).strip, texts)]
        with open_store() as store:
            vectors = self.matcher.encode(texts, store).vectors
        space = SearchSpace.fit(vectors, texts, self.matcher.settings.anisotropy_offset)
        return space.transform(vectors, texts)

    def group_texts(self, texts: Sequence[str]) -> np.ndarray:
        """Returns the groups of `qdup.find(texts)`."""
        return find(texts, model=self.matcher)["group"].to_numpy()

    def find_topics(self, texts: Sequence[str], true_count: int) -> np.ndarray:
        """Returns the topics of `qdup.topics(texts)`, without using `true_count`."""
        return topics(texts, model=self.matcher)["topic"].to_numpy()


class PeerSystem(NamedTuple):
    """A peer library, with its cosine `threshold`."""

    baseline: Baseline
    threshold: float

    def score_pairs(self, pairs: pd.DataFrame) -> np.ndarray:
        """Returns the cosine of each of `pairs`."""
        return self.baseline.compute_cosines(pairs)

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        """Returns the normalized embeddings of `texts`."""
        return self.baseline.embed_texts(texts)

    def group_texts(self, texts: Sequence[str]) -> np.ndarray:
        """Returns the library's clusters of `texts`."""
        return self.baseline.cluster_texts(texts, self.threshold)

    def find_topics(self, texts: Sequence[str], true_count: int) -> np.ndarray:
        """Returns the k-means clusters of `texts`, with k = `true_count`."""
        return kmeans2(self.embed_texts(texts), true_count, iter=20, minit="++", rng=0)[1]
