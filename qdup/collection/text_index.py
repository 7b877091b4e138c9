"""A collection's search index: the statistics that it was fitted with, and its binary codes."""

import functools
import io
import itertools
import json
from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np

from qdup.collection.blobs import erase_blobs, read_blob, write_blob
from qdup.collection.database import Transaction
from qdup.collection.items import iterate_items
from qdup.collection.texts import (
    CollectionStore,
    Embedding,
    erase_unused_texts,
    find_text_id,
    read_codes,
    read_search_vectors,
    write_texts,
)
from qdup.console import track_progress
from qdup.matching.matcher import Matcher
from qdup.matching.preprocessing import preprocess_text
from qdup.matching.templates import Templates
from qdup.search.binary_index import BinaryIndex
from qdup.search.space import MAX_SAMPLE_SIZE, SearchSpace

# Increase it when the meaning of a derived table changes, so that collections are indexed again.
INDEX_VERSION = 2
TEXTS_PER_BATCH = 1024
REFIT_FRACTION = 0.5  # of the fitted items; more changes than this refit the statistics
MIN_CANDIDATE_COUNT = 20  # binary codes whose exact vectors are reranked
CANDIDATES_PER_RESULT = 4
MAX_STALE_FRACTION = 0.25  # of the candidates; more removed texts are purged from memory


class TextIndex:
    """One generation of the index. It is immutable, except that it caches the committed codes.

    Args:
        matcher: The matcher that encodes the texts.
        mask_numbers: The argument of `preprocess_text`.
        templates: The collection's boilerplate.
        space: The collection's search space.
        generation: The number of times that the collection has been fitted.
    """

    def __init__(
        self,
        matcher: Matcher,
        mask_numbers: bool,
        templates: Templates,
        space: SearchSpace,
        generation: int,
    ) -> None:
        self.matcher, self.templates, self.space = matcher, templates, space
        self.mask_numbers, self.generation = mask_numbers, generation
        self.preprocess = functools.partial(preprocess_text, mask_numbers=mask_numbers)

    @classmethod
    def load(cls, transaction: Transaction, matcher: Matcher) -> Self | None:
        """Returns the index within `transaction`, or None unless it was built with `matcher`."""
        mask_numbers = bool(transaction.get_setting("mask_numbers"))
        if transaction.get_setting("fingerprint") != _get_fingerprint(matcher, mask_numbers):
            return None
        content = read_blob(transaction, transaction.get_setting("statistics_blob"))
        arrays = dict(np.load(io.BytesIO(content), allow_pickle=False))
        templates = Templates(frozenset(arrays.pop("templates").tolist()))
        generation = transaction.get_setting("generation")
        return cls(matcher, mask_numbers, templates, SearchSpace(**arrays), generation)

    @classmethod
    def rebuild(
        cls,
        transaction: Transaction,
        matcher: Matcher,
        new_texts: Sequence[str],
        new_embeddings: dict[str, Embedding],
    ) -> Self:
        """Fits the statistics, and indexes every item with them.

        Embeddings and clusters are retained unless the matcher has changed.

        Args:
            transaction: A write transaction.
            matcher: The matcher to encode with.
            new_texts: Raw texts that are about to be added, and are also fitted.
            new_embeddings: Receives the embeddings of the fitted sample, for reuse.

        Returns:
            The new index.
        """
        mask_numbers = bool(transaction.get_setting("mask_numbers"))
        fingerprint = _get_fingerprint(matcher, mask_numbers)
        previous_text_ids = transaction.fetch_column("SELECT text_id FROM texts")
        transaction.execute("UPDATE items SET text_id = NULL")
        if transaction.get_setting("fingerprint") != fingerprint:
            erase_unused_texts(transaction, previous_text_ids)

        preprocess = functools.partial(preprocess_text, mask_numbers=mask_numbers)
        texts_by_id = {item.id: preprocess(item.record.text) for item in iterate_items(transaction)}
        stride = (len(texts_by_id) + len(new_texts)) // MAX_SAMPLE_SIZE + 1
        sample = list_unique_texts(
            [*[*texts_by_id.values()][::stride], *map(preprocess, new_texts[::stride])]
        )
        templates = Templates.fit(sample)
        sample = list_unique_texts(map(templates.strip, sample))
        encoded = matcher.encode(sample, CollectionStore(transaction, new_embeddings))
        space = SearchSpace.fit(encoded.vectors, sample, matcher.settings.anisotropy_offset)
        generation = transaction.get_setting("generation", 0) + 1
        index = cls(matcher, mask_numbers, templates, space, generation)

        stripped_texts = {item_id: templates.strip(text) for item_id, text in texts_by_id.items()}
        unique_texts = list_unique_texts(stripped_texts.values())
        batches = [*itertools.batched(unique_texts, TEXTS_PER_BATCH, strict=False)]
        for batch in track_progress(batches, "Indexing", "batches"):
            index.write_texts(transaction, batch, dict(new_embeddings))
        transaction.executemany(
            "UPDATE items SET text_id = ? WHERE id = ?",
            [
                (find_text_id(transaction, text), item_id)
                for item_id, text in stripped_texts.items()
            ],
        )
        erase_unused_texts(transaction, previous_text_ids)
        if previous_blob_id := transaction.get_setting("statistics_blob"):
            erase_blobs(transaction, previous_blob_id)
        transaction.set_settings(
            fingerprint=fingerprint,
            generation=generation,
            statistics_blob=write_blob(transaction, index._serialize_statistics()),
            fitted_count=len(texts_by_id) + len(new_texts),
            change_count=-len(new_texts),
        )
        return index

    def get_threshold(self, transaction: Transaction) -> float:
        """Returns the collection's threshold within `transaction`, or else the matcher's."""
        return transaction.get_setting("threshold", self.matcher.threshold)

    def reduce_text(self, raw_text: str) -> str:
        """Returns the text by which `raw_text` is indexed, which is "" if it is blank."""
        return self.templates.strip(self.preprocess(raw_text))

    def write_texts(
        self, transaction: Transaction, texts: Sequence[str], new_embeddings: dict[str, Embedding]
    ) -> None:
        """Indexes texts.

        Args:
            transaction: A write transaction.
            texts: Unique results of `reduce_text`, none blank.
            new_embeddings: Precomputed embeddings. Any others are read or computed.
        """
        store = CollectionStore(transaction, new_embeddings)
        search_vectors = self.space.transform(self.matcher.encode(texts, store).vectors, texts)
        store_keys = [*map(self.matcher.get_store_key, texts)]
        write_texts(transaction, texts, store_keys, store, search_vectors)

    def find_neighbours(
        self, transaction: Transaction, search_vector: np.ndarray, min_count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Retrieves the texts that are most similar to a query.

        Args:
            transaction: A read transaction, so that no uncommitted code is cached.
            search_vector: The query, from `space.transform`.
            min_count: The number of results that must be accurate.

        Returns:
            Text ids by descending fused similarity, and those similarities.
        """
        codes = self.load_codes(transaction)
        candidate_count = max(MIN_CANDIDATE_COUNT, CANDIDATES_PER_RESULT * min_count)
        while True:
            candidate_ids = codes.search(search_vector, min(candidate_count, len(codes) + 1))
            text_ids, vectors = read_search_vectors(
                transaction, candidate_ids.tolist(), self.space.dimension
            )
            if len(candidate_ids) - len(text_ids) <= MAX_STALE_FRACTION * candidate_count:
                break
            # An id above the snapshot's last is not removed, but newer than `transaction`.
            last_id = transaction.fetch_value("SELECT seq FROM sqlite_sequence") or 0
            codes.remove(np.setdiff1d(candidate_ids[candidate_ids <= last_id], text_ids))
            candidate_count *= 2
        similarities = np.vecdot(vectors, search_vector)
        order = np.argsort(-similarities, kind="stable")
        return text_ids[order], similarities[order]

    def load_codes(self, transaction: Transaction) -> BinaryIndex:
        """Returns the index in memory, after adding the new codes of the read `transaction`."""
        for text_ids, codes in read_codes(transaction, self._codes.max_id):
            self._codes.add(text_ids, codes)
        return self._codes

    @functools.cached_property
    def _codes(self) -> BinaryIndex:
        return BinaryIndex(self.space.dimension)

    def _serialize_statistics(self) -> bytes:
        buffer, digests = io.BytesIO(), np.array(sorted(self.templates.digests), np.int64)
        np.savez(buffer, allow_pickle=False, templates=digests, **self.space._asdict())
        return buffer.getvalue()


def needs_refit(transaction: Transaction, new_count: int) -> bool:
    """Checks whether the statistics would be stale after a write.

    The refits of a growing collection take amortized constant time per item. Those of a full
    sample are stable, so then only a large batch causes one, and a single write is always fast.

    Args:
        transaction: Any transaction.
        new_count: The number of items to write.

    Returns:
        Whether to call `TextIndex.rebuild` first.
    """
    fitted_count = transaction.get_setting("fitted_count", 0)
    if fitted_count < MAX_SAMPLE_SIZE:
        new_count += transaction.get_setting("change_count", 0)
    return new_count > REFIT_FRACTION * fitted_count


def _get_fingerprint(matcher: Matcher, mask_numbers: bool) -> str:
    return json.dumps([INDEX_VERSION, matcher.fingerprint, mask_numbers])


def list_unique_texts(texts: Iterable[str]) -> list[str]:
    """Returns the non-blank `texts` without repeats, in order."""
    return [*filter(None, dict.fromkeys(texts))]
