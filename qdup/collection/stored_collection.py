"""The operations on a collection, each of which is safe to call from any thread or process."""

import itertools
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from qdup.clustering.constraints import Constraints
from qdup.collection.database import Database, Transaction
from qdup.collection.groups import GroupedItems, read_groups, write_group_numbers
from qdup.collection.items import Record, delete_item, find_record, write_item
from qdup.collection.labels import (
    LabelChange,
    get_label_digest,
    read_constraints,
    read_labels,
    update_labels,
)
from qdup.collection.search import SearchResult, compute_pair_logits, search_items
from qdup.collection.text_index import TEXTS_PER_BATCH, TextIndex, list_unique_texts, needs_refit
from qdup.collection.texts import CollectionStore, Embedding, erase_unused_texts, find_text_id
from qdup.console import create_progress_bar, logger
from qdup.errors import QdupError
from qdup.io.tables.columns import QUESTION_COLUMN, format_names
from qdup.matching.logistic import sigmoid
from qdup.matching.matcher import Matcher

QUERIES_PER_TRANSACTION = 256


class UnknownIdError(QdupError):
    """The collection has no item with an id."""


class StoredCollection:
    """An open collection.

    Args:
        directory: A collection's directory. If it is missing or empty, the collection is created.
        load_matcher: Loads a matcher by its `source`, or the default for None.
    """

    def __init__(self, directory: Path, load_matcher: Callable[[str | None], Matcher]) -> None:
        self.directory, self.database = directory, Database(directory)
        self._load_matcher = load_matcher
        self._index: TextIndex | None = None
        self._constraints = (0, Constraints[bytes]({}))  # with their `label_version`
        self._grouping_lock = threading.Lock()

    def configure(
        self, matcher: Matcher | None, threshold: float | None, mask_numbers: bool | None
    ) -> None:
        """Stores those of `matcher`, `threshold` and `mask_numbers` that are not None."""
        settings = {
            "model": matcher and matcher.source,
            "threshold": threshold,
            "mask_numbers": mask_numbers,
        }
        if not (settings := {name: value for name, value in settings.items() if value is not None}):
            return
        with self.database.write() as transaction:
            transaction.set_settings(**settings)
            if transaction.get_setting("generation"):
                self._ensure_index(transaction, reload=True)

    def count_items(self) -> int:
        """Returns the number of items."""
        with self.database.read() as transaction:
            return transaction.fetch_value("SELECT count(*) FROM items")

    def read_text(self, item_id: str) -> str:
        """Returns the raw text of `item_id`, or raises `UnknownIdError`."""
        with self.database.read() as transaction:
            if record := find_record(transaction, item_id):
                return record.text
        raise UnknownIdError(f"{self.directory.name} has no item with the id {item_id!r}")

    def write_items(self, contents: Mapping[str, Record | str]) -> dict[str, int]:
        """Adds or updates items, in batches that are each atomic and durable.

        Args:
            contents: Each id's record, or only its text, which retains its other cells.

        Returns:
            The numbers of items that were `added`, `updated` and `unchanged`.
        """
        with self.database.read() as transaction:
            counts = {"added": 0, "updated": 0, "unchanged": 0}
            texts_by_id = {}
            for item_id, content in contents.items():
                previous, record = _resolve_record(transaction, item_id, content)
                if record == previous:
                    counts["unchanged"] += 1
                else:
                    counts["updated" if previous else "added"] += 1
                    texts_by_id[item_id] = record.text
            is_stale = needs_refit(transaction, len(texts_by_id))
        sample_embeddings: dict[str, Embedding] = {}
        if is_stale:
            with self.database.write() as transaction:
                matcher = self._load_matcher(transaction.get_setting("model"))
                TextIndex.rebuild(transaction, matcher, [*texts_by_id.values()], sample_embeddings)
        with create_progress_bar(len(texts_by_id), "Adding", "items") as progress_bar:
            for item_ids in itertools.batched(texts_by_id, TEXTS_PER_BATCH, strict=False):
                batch = {item_id: contents[item_id] for item_id in item_ids}
                self._write_batch(batch, [*map(texts_by_id.__getitem__, batch)], sample_embeddings)
                progress_bar.update(len(batch))
        return counts

    def remove_items(self, item_ids: Sequence[str]) -> None:
        """Atomically removes items, and erases their texts from the collection's files.

        Args:
            item_ids: Unique ids.

        Raises:
            UnknownIdError: If one is not in the collection.
        """
        with self.database.write() as transaction:
            if unknown_ids := [key for key in item_ids if not find_record(transaction, key)]:
                raise UnknownIdError(
                    f"{self.directory.name} has no item with the id {format_names(unknown_ids)}; "
                    "nothing was removed"
                )
            erase_unused_texts(transaction, [delete_item(transaction, key) for key in item_ids])
            transaction.increment_setting("change_count", len(item_ids))

    def update_labels(self, changes: Sequence[LabelChange], source_name: str) -> None:
        """Atomically applies `changes`, unless they contradict; `source_name` is for messages."""
        with self.database.write() as transaction:
            update_labels(transaction, changes, source_name)

    def read_labels(self) -> list[tuple[str, str, int]]:
        """Returns the two texts and the value of each active label, oldest first."""
        with self.database.read() as transaction:
            return read_labels(transaction)

    def search(self, queries: Sequence[str], top_k: int) -> list[list[SearchResult]]:
        """Returns at most `top_k` items for each of the raw texts `queries`, best first."""
        results = []
        for batch in itertools.batched(queries, QUERIES_PER_TRANSACTION, strict=False):
            with self.read_index() as (transaction, index):
                constraints = self._get_constraints(transaction)
                results += search_items(transaction, index, constraints, batch, top_k)
        return results

    def compare_texts(self, text_a: str, text_b: str) -> tuple[int, float]:
        """Returns the prediction and the score for `text_a` and `text_b`. A label sets both."""
        with self.read_index() as (transaction, index):
            digests = map(get_label_digest, (text_a, text_b))
            if (label := self._get_constraints(transaction).get_label(*digests)) is not None:
                return label, float(label)
            text_pair = index.preprocess(text_a), index.preprocess(text_b)
            logits = compute_pair_logits(index, CollectionStore(transaction), [text_pair])
            score = sigmoid(logits).item()
            return int(score >= index.get_threshold(transaction)), score

    def compute_groups(self) -> GroupedItems:
        """Clusters the texts that have changed, and returns all items with their group numbers."""
        from qdup.collection.clusters import update_clusters  # SciPy would delay a cold search

        with self._grouping_lock:
            update_clusters(self.database, self.read_index)
            while True:
                with self.read_index() as (transaction, index):
                    grouped = read_groups(
                        transaction,
                        self._get_constraints(transaction),
                        index.get_threshold(transaction),
                    )
                if write_group_numbers(self.database, grouped):
                    return grouped

    @contextmanager
    def read_index(self) -> Iterator[tuple[Transaction, TextIndex]]:
        """Yields a snapshot and its index, which is first rebuilt if the matcher has changed."""
        while True:
            with self.database.read() as transaction:
                if index := self._find_index(transaction):
                    self._index = index
                    yield transaction, index
                    return
            with self.database.write() as transaction:
                self._ensure_index(transaction)

    def _write_batch(
        self,
        contents: Mapping[str, Record | str],
        raw_texts: Sequence[str],
        sample_embeddings: Mapping[str, Embedding],
    ) -> None:
        embeddings = dict(sample_embeddings)
        with self.read_index() as (transaction, index):  # encodes without blocking other writers
            texts = [*map(index.reduce_text, raw_texts)]
            unique_texts = list_unique_texts(texts)
            index.matcher.encode(unique_texts, CollectionStore(transaction, embeddings))
        with self.database.write() as transaction:
            if transaction.get_setting("generation") != index.generation:
                index, embeddings = self._ensure_index(transaction), {}
                texts = [*map(index.reduce_text, raw_texts)]
                unique_texts = list_unique_texts(texts)
            new_texts = [text for text in unique_texts if not find_text_id(transaction, text)]
            index.write_texts(transaction, new_texts, embeddings)
            previous_text_ids = []
            for (item_id, content), text in zip(contents.items(), texts, strict=True):
                _, record = _resolve_record(transaction, item_id, content)
                text_id = find_text_id(transaction, text)
                previous_text_ids.append(write_item(transaction, item_id, record, text_id))
            erase_unused_texts(transaction, previous_text_ids)
            transaction.increment_setting("change_count", len(contents))
            transaction.set_settings(text_column=record.text_columns[0])

    def _find_index(self, transaction: Transaction, *, reload: bool = False) -> TextIndex | None:
        index = self._index
        if index and not reload and index.generation == transaction.get_setting("generation"):
            return index
        return TextIndex.load(transaction, self._load_matcher(transaction.get_setting("model")))

    def _ensure_index(self, transaction: Transaction, *, reload: bool = False) -> TextIndex:
        if index := self._find_index(transaction, reload=reload):
            return index
        if transaction.fetch_value("SELECT 1 FROM items"):
            logger.info(f"{self.directory}: the matcher has changed; encoding the items again.")
        matcher = self._load_matcher(transaction.get_setting("model"))
        return TextIndex.rebuild(transaction, matcher, [], {})

    def _get_constraints(self, transaction: Transaction) -> Constraints[bytes]:
        version, constraints = self._constraints
        if (current_version := transaction.get_setting("label_version", 0)) != version:
            constraints = read_constraints(transaction)
            self._constraints = current_version, constraints
        return constraints


def _resolve_record(
    transaction: Transaction, item_id: str, content: Record | str
) -> tuple[Record | None, Record]:
    """Returns the item's current record, and its record after writing `content`."""
    previous = find_record(transaction, item_id)
    if isinstance(content, Record):
        return previous, content
    if previous and previous.text == content:
        return previous, previous
    empty = Record("", {}, [transaction.get_setting("text_column", QUESTION_COLUMN)])
    return previous, (previous or empty).replace_text(content)
