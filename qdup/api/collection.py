"""`qdup.Collection`: a stored set of questions, with search, labels and stable groups."""

import functools
import operator
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from qdup.api.inputs import validate_outputs, validate_threshold
from qdup.api.loading import ModelSource, load_matcher
from qdup.clustering.label_files import LABEL_COLUMNS, read_label_file
from qdup.collection.database import is_collection_directory
from qdup.collection.records import build_records
from qdup.collection.stored_collection import StoredCollection
from qdup.data.ids import format_id
from qdup.data.pairs import TableSource
from qdup.data.questions import QuestionSource, read_questions
from qdup.errors import QdupError
from qdup.io.atomic import TEMPORARY_FILE_PREFIX
from qdup.io.tables.dataframes import CSV_COLUMN_COUNT_ATTRIBUTE
from qdup.io.tables.export import append_columns, write_table
from qdup.matching.matcher import Matcher

MAX_TOP_K = 1000
SEARCH_COLUMN_TYPES: dict[str, Any] = {
    "query": int,
    "rank": int,
    "id": "str",
    "text": "str",
    "score": float,
}

type OutputPath = str | os.PathLike[str] | None


class Collection:
    """Questions that are stored in a directory by id. Any threads and processes may share it.

    `model`, `threshold` and `mask_numbers` are stored with the collection, and None keeps the
    stored value. A change of `model` or `mask_numbers` encodes the items again.

    Args:
        directory: The collection's directory.
        model: A matcher. A new collection has the default one.
        threshold: The lowest score of a duplicate, in (0, 1]. A new collection has the matcher's.
        mask_numbers: Whether texts that differ only in numbers are equal.
        create: Whether to create the collection, on first use, if `directory` is missing or empty.

    Raises:
        QdupError: If `directory` is not a collection and can't become one.

    Example:
        >>> with qdup.Collection("faq") as collection:
        ...     collection.add({"A1": "How do I reset my password?"})
        ...     collection.search("I forgot my password")
    """

    def __init__(
        self,
        directory: str | os.PathLike[str],
        *,
        model: ModelSource = None,
        threshold: float | None = None,
        mask_numbers: bool | None = None,
        create: bool = True,
    ) -> None:
        validate_threshold(threshold)
        self.directory = Path(directory).expanduser()
        if not is_collection_directory(self.directory):
            if not create:
                raise QdupError(
                    f"{directory}: is not a collection; create one with `qdup collection add`"
                )
            paths = (path for path in self.directory.glob("*") if not _is_leftover_file(path))
            if self.directory.is_file() or any(paths):
                raise QdupError(f"{directory}: exists and is not a collection; choose a new name")
        self._matcher = None if model is None else load_matcher(model)
        self._threshold, self._mask_numbers = threshold, mask_numbers

    @functools.cached_property
    def storage(self) -> StoredCollection:
        """The open collection. It is opened lazily, so that invalid input creates nothing."""
        load = functools.partial(_load_stored_matcher, self.directory, self._matcher)
        storage = StoredCollection(self.directory, load)
        storage.configure(self._matcher, self._threshold, self._mask_numbers)
        return storage

    def add(
        self,
        items: TableSource | Mapping[str, str] | Mapping[int, str],
        id_column: str = "id",
        column: str | Sequence[str] = (),
        *,
        sheet: str | None = None,
        encoding: str | None = None,
    ) -> dict[str, int]:
        """Adds items, and replaces those whose ids exist. Only new texts are encoded.

        Args:
            items: A file or DataFrame, whose columns are all stored, or a mapping from id to text.
            id_column: The column of unique ids, which are stored as text.
            column: The text column, or several to join. Empty infers one.
            sheet: A workbook's sheet, by name or number.
            encoding: The file's codec. None detects it.

        Returns:
            The numbers of items that were `added`, `updated` and `unchanged`.

        Raises:
            QdupError: If `items` is unreadable, or an id is blank or repeated. Nothing is added.
        """
        contents = build_records(items, id_column, column, sheet, encoding)
        return self.storage.write_items(contents)

    def remove(self, *ids: str | int | Iterable[str | int]) -> dict[str, int]:
        """Removes items, and erases their texts from the collection's files.

        Args:
            *ids: Ids, or iterables of them.

        Returns:
            The number of items that were `removed`.

        Raises:
            QdupError: If an id is not in the collection. Nothing is removed.
        """
        flat_ids: list[object] = []
        for value in ids:
            flat_ids.extend([value] if isinstance(value, str | int | np.generic) else value)
        unique_ids = [*dict.fromkeys(map(format_id, flat_ids))]
        self.storage.remove_items(unique_ids)
        return {"removed": len(unique_ids)}

    def label(
        self,
        labels: TableSource | Iterable[tuple[str, str, int]],
        *,
        encoding: str | None = None,
    ) -> dict[str, int]:
        """Stores labels, which bind every later search and grouping.

        Args:
            labels: A file or DataFrame with `question1`, `question2` and `label`, or such tuples.
                1 is Same and 0 is Different. Each replaces any earlier label of its pair.
            encoding: The file's codec. None detects it.

        Returns:
            The number of pairs that were `labelled`.

        Raises:
            QdupError: If labels contradict each other or the stored ones. Nothing is stored.
        """
        label_file = read_label_file(labels, encoding)
        self.storage.update_labels(label_file.labels, label_file.source_name)
        return {"labelled": len(label_file.labels)}

    def unlabel(self, question1: str, question2: str) -> None:
        """Removes any label of the pair `question1` and `question2`."""
        self.storage.update_labels([(question1, question2, None)], str(self.directory))

    def labels(self, *, out: OutputPath = None) -> pd.DataFrame:
        """Returns the labels in the format of `label`, and writes them to any file `out`."""
        output_path, _ = validate_outputs(out, None)
        table = pd.DataFrame(self.storage.read_labels(), columns=LABEL_COLUMNS)
        return _write_output(table, output_path)

    def groups(self, *, out: OutputPath = None) -> pd.DataFrame:
        """Groups the duplicates. Only what has changed since the last call is clustered.

        Args:
            out: A file to write the table to.

        Returns:
            One row per item, in order of insertion: `id`, `group` and `group_size`, then the stored
            columns as text. A group keeps its number as items are added and removed.
        """
        output_path, _ = validate_outputs(out, None)
        grouped = self.storage.compute_groups()
        records = [item.record for item in grouped.items]
        cells = pd.DataFrame([record.cells for record in records], dtype="str").fillna("")
        sizes = Counter(grouped.group_numbers)
        columns = {
            "id": pd.array([item.id for item in grouped.items], dtype="str"),
            "group": np.array(grouped.group_numbers, int),
            "group_size": np.array([*map(sizes.get, grouped.group_numbers)], int),
        }
        table = append_columns(cells, columns)
        table = table[[*table.columns[-len(columns) :], *cells.columns]]
        if all(record.is_from_csv for record in records):
            table.attrs[CSV_COLUMN_COUNT_ATTRIBUTE] = len(table.columns)
        return _write_output(table, output_path)

    def search(
        self,
        text: str | Iterable[str] | None = None,
        top_k: int = 5,
        *,
        file: QuestionSource | None = None,
        column: str | Sequence[str] = (),
        sheet: str | None = None,
        encoding: str | None = None,
        out: OutputPath = None,
    ) -> pd.DataFrame:
        """Finds the most similar items, whatever their scores.

        Args:
            text: One query, or several.
            top_k: The number of results per query, at most 1,000.
            file: A file or DataFrame of queries, in place of `text`.
            column: Its text column, or several to join. Empty infers one.
            sheet: Its sheet, by name or number.
            encoding: Its codec. None detects it.
            out: A file to write the table to.

        Returns:
            `query` (its row, from 1), `rank` (from 1), `id`, `text` and `score`. A blank query has
            no results.

        Raises:
            QdupError: If an argument is invalid, or `file` is unreadable.
        """
        if not 1 <= operator.index(top_k) <= MAX_TOP_K:
            raise QdupError(f"top_k is {top_k}; it must be from 1 to {MAX_TOP_K:,}")
        source = file if text is None else [text] if isinstance(text, str) else text
        if source is None or (text is not None and file is not None):
            raise QdupError("pass either a text or --file")
        output_path, _ = validate_outputs(out, None, file)
        queries = read_questions(source, column, sheet, encoding).texts
        rows = [
            (query_number, rank, *result)
            for query_number, results in enumerate(self.storage.search(queries, top_k), 1)
            for rank, result in enumerate(results, 1)
        ]
        table = pd.DataFrame(rows, columns=[*SEARCH_COLUMN_TYPES]).astype(SEARCH_COLUMN_TYPES)
        return _write_output(table, output_path)

    def close(self) -> None:
        """Closes the collection's files. Every write is already on disk."""
        if "storage" in vars(self):
            self.storage.database.close()

    def __len__(self) -> int:
        return self.storage.count_items()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()


def _is_leftover_file(path: Path) -> bool:
    """Returns whether an interrupted or concurrent creation of a collection writes `path`."""
    return path.name == ".lock" or path.name.startswith(TEMPORARY_FILE_PREFIX)


def _load_stored_matcher(directory: Path, preferred: Matcher | None, source: str | None) -> Matcher:
    if preferred and preferred.source == source:
        return preferred
    try:
        return load_matcher(source)
    except QdupError as error:
        raise QdupError(
            f"{directory}: its matcher can't be loaded ({error}); restore it, or select another "
            "with `qdup collection groups DIR --model NAME`"
        ) from error


def _write_output(table: pd.DataFrame, path: Path | None) -> pd.DataFrame:
    if path:
        write_table(table, path)
    return table
