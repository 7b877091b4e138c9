"""The three pipelines of `qdup.find`, from rows to their dendrogram."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from qdup.api.loading import DEFAULT_MATCHER_NAME, load_matcher
from qdup.clustering.candidates import CandidateSearch
from qdup.clustering.grouping import (
    Grouping,
    cluster_texts,
    match_to_collection,
    rescore_with_templates,
)
from qdup.clustering.label_files import LabelFile
from qdup.collection.candidates import read_candidate_items
from qdup.collection.stored_collection import StoredCollection
from qdup.collection.texts import CollectionStore
from qdup.errors import QdupError
from qdup.inference.pair_model import PairModel
from qdup.matching.encoded_texts import EncodedTexts
from qdup.matching.logistic import sigmoid
from qdup.matching.matcher import Matcher
from qdup.matching.pair_scorer import create_pair_scorer, encode_queries_and_collection
from qdup.matching.preprocessing import preprocess_text
from qdup.matching.templates import Templates
from qdup.reporting.result_columns import UniqueTexts
from qdup.reporting.review_page import ReviewData
from qdup.reporting.row_dendrogram import build_match_dendrogram, build_row_dendrogram
from qdup.search.space import SearchSpace


class RowSearch(NamedTuple):
    """Scores with `model`, and retrieves with it or, if it is a run, with the default matcher.

    A pipeline takes `rows`, a `ReviewData` without merges, and returns it with them.
    """

    model: PairModel
    mask_numbers: bool

    @property
    def matcher(self) -> Matcher:
        """The matcher that retrieves."""
        return self.model if isinstance(self.model, Matcher) else load_matcher(None)

    def cluster(self, rows: ReviewData, *, for_review: bool, keep_first: bool) -> ReviewData:
        """Clusters `rows`. `for_review` and `keep_first` are the arguments of `cluster_texts`."""
        unique = UniqueTexts(rows.texts, mask_numbers=self.mask_numbers)
        if not unique.texts:
            return rows
        texts = [*map(Templates.fit(unique.texts).strip, unique.texts)]
        with encode_queries_and_collection(self.matcher, texts, None, None) as (encoded, _):
            grouping = cluster_texts(
                self.matcher,
                encoded,
                create_pair_scorer(self.model, encoded, encoded, *[unique.raw_texts] * 2),
                rows.threshold,
                for_review=for_review or bool(rows.labels),
                keep_first=keep_first,
            )
        return build_row_dendrogram(rows, unique, self._rescore(grouping, unique.texts, texts))

    def match_table(
        self, rows: ReviewData, cells: Sequence[str], ids: Sequence[str], source: object
    ) -> ReviewData:
        """Matches `rows` to the `cells` and `ids` of `source`, whose embeddings are cached."""
        queries, collection = self._preprocess(rows.texts, cells)
        grouping = Grouping({}, [], {})
        if queries.texts:
            texts = _strip_templates(queries, collection, Templates.fit(collection.texts))
            with encode_queries_and_collection(self.matcher, *texts, source) as encoded:
                grouping = self._match(queries, collection, *encoded, rows.threshold)
        row_numbers = range(1, len(cells) + 1)
        return build_match_dendrogram(rows, queries, collection, ids, row_numbers, grouping)

    def match_stored(
        self,
        rows: ReviewData,
        storage: StoredCollection,
        label_file: LabelFile,
        threshold: float | None,
    ) -> tuple[RowSearch, ReviewData]:
        """Matches rows to a stored collection, of which it reads only their nearest items.

        Args:
            rows: The queries.
            storage: The collection.
            label_file: Labels that extend and override the collection's.
            threshold: None uses the collection's.

        Returns:
            The search with the collection's model and settings, and the dendrogram.

        Raises:
            QdupError: If this search's model or `mask_numbers` contradicts the collection's.
        """
        with storage.read_index() as (transaction, index):
            sources = DEFAULT_MATCHER_NAME, index.matcher.source
            is_same_model = isinstance(self.model, Matcher) and self.model.source in sources
            if not is_same_model or self.mask_numbers > index.mask_numbers:
                raise QdupError(
                    f"{storage.directory}: has its own --model and --mask-numbers; omit them here, "
                    "or change them with `qdup collection groups`"
                )
            search, store = (
                RowSearch(index.matcher, index.mask_numbers),
                CollectionStore(transaction),
            )
            items = read_candidate_items(transaction, index, store, rows.texts, label_file.labels)
            queries, collection = search._preprocess(rows.texts, items.texts)
            encoded_a, encoded_b = (
                index.matcher.encode(texts, store)
                for texts in _strip_templates(queries, collection, index.templates)
            )
            threshold = threshold or index.get_threshold(transaction)
            grouping = search._match(
                queries, collection, encoded_a, encoded_b, threshold, index.space
            )
        LabelFile(items.labels).build_constraints().validate(str, label_file.source_name)
        name = storage.directory.absolute().name
        rows = rows._replace(threshold=threshold, labels=items.labels, collection_name=name)
        return search, build_match_dendrogram(
            rows, queries, collection, items.ids, items.row_numbers, grouping
        )

    def score_texts(self, texts_a: Sequence[str], texts_b: Sequence[str]) -> list[float]:
        """Scores the pairs of raw `texts_a` and `texts_b`. A run's scores average both orders."""
        if not isinstance(self.model, Matcher):
            pairs = {"question1": [*texts_a, *texts_b], "question2": [*texts_b, *texts_a]}
            scores = self.model.predict_probabilities(pd.DataFrame(pairs))[:, 1]
            return scores.reshape(2, -1).mean(axis=0).tolist()
        sides = (
            [preprocess_text(text, mask_numbers=self.mask_numbers) for text in texts]
            for texts in (texts_a, texts_b)
        )
        return sigmoid(self.matcher.score_texts(*sides)).tolist()

    def _preprocess(self, *columns: Sequence[str]) -> list[UniqueTexts]:
        return [UniqueTexts(cells, mask_numbers=self.mask_numbers) for cells in columns]

    def _match(
        self,
        queries: UniqueTexts,
        collection: UniqueTexts,
        encoded_a: EncodedTexts,
        encoded_b: EncodedTexts,
        threshold: float,
        space: SearchSpace | None = None,
    ) -> Grouping:
        scorer = create_pair_scorer(
            self.model, encoded_a, encoded_b, queries.raw_texts, collection.raw_texts
        )
        search = CandidateSearch(self.matcher, encoded_a, encoded_b, space)
        return self._rescore(
            match_to_collection(search, scorer, threshold),
            queries.texts + collection.texts,
            [*encoded_a.texts, *encoded_b.texts],
        )

    def _rescore(self, grouping: Grouping, texts: list[str], stripped_texts: list[str]) -> Grouping:
        if not isinstance(self.model, Matcher):  # a run scores the raw texts
            return grouping
        return rescore_with_templates(self.matcher, grouping, texts, stripped_texts)


def _strip_templates(
    queries: UniqueTexts, collection: UniqueTexts, collection_templates: Templates
) -> tuple[list[str], list[str]]:
    """The collection's texts don't depend on the queries, so its embeddings stay valid."""
    templates = Templates(Templates.fit(queries.texts).digests | collection_templates.digests)
    return [*map(templates.strip, queries.texts)], [
        *map(collection_templates.strip, collection.texts)
    ]
