"""Reads, formats and hashes text pairs. For every task, they are `question1` and `question2`."""

import hashlib
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from qdup.console import logger
from qdup.data.labels import DATAFRAME_SOURCE_NAME, INFERENCE_LABELS, NO_LABEL, Labels, infer_labels
from qdup.data.normalization import compute_frozen_split_key
from qdup.data.splits import SPLIT_ID_BY_NAME, TEST_SPLIT, find_split_files
from qdup.data.tasks import FIRST_TEXT_ALIASES, LABEL_ALIASES, SECOND_TEXT_ALIASES, Task
from qdup.errors import QdupError
from qdup.io.tables.cells import strip_surrogates
from qdup.io.tables.columns import (
    ExpectedColumns,
    MissingColumnError,
    find_columns,
    normalize_column_name,
)
from qdup.io.tables.reader import convert_to_text, read_table

type TableSource = str | os.PathLike[str] | pd.DataFrame

COLUMN_ALIASES = {
    "question1": FIRST_TEXT_ALIASES,
    "question2": SECOND_TEXT_ALIASES,
    "label": LABEL_ALIASES,
}
SPLIT_COLUMN_ALIASES = "split", "semevalset"  # the second is in SICK's single file
HUGGING_FACE_SNLI_LABELS = dict(
    zip(("0", "1", "2", "-1"), (*INFERENCE_LABELS.names, "-"), strict=True)
)


class LabelledPairs(NamedTuple):
    """The labelled rows of a source.

    Attributes:
        pairs: The columns `question1`, `question2`, and `label` as a class index.
        labels: The classes.
        split_ids: The split that each pair's file or `split` cell names; 0 if there is none.
        skipped_count: The number of rows that had no label.
    """

    pairs: pd.DataFrame
    labels: Labels
    split_ids: np.ndarray
    skipped_count: int


def read_unlabelled_pairs(
    source: TableSource, task: Task, *, encoding: str | None = None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Reads pairs without requiring a label column.

    Args:
        source: A file or a DataFrame.
        task: Supplies the column names for error messages.
        encoding: The codec of a text file. None detects it.

    Returns:
        The full table, and its `question1` and `question2` as text.

    Raises:
        QdupError: If `source` is unreadable or lacks a text column.
    """
    expected_columns = task.get_expected_columns(has_label=False)
    if isinstance(source, pd.DataFrame):
        table, source_name = source, DATAFRAME_SOURCE_NAME
    else:
        table = read_table(Path(source).expanduser(), expected_columns, encoding=encoding)
        table, source_name = convert_to_text(table).reset_index(drop=True), str(source)
    return table, _select_columns(table, expected_columns, source_name).map(strip_surrogates)


def read_labelled_pairs(
    source: TableSource, task: Task, labels: Labels | None = None, *, encoding: str | None = None
) -> LabelledPairs:
    """Reads labelled pairs, and skips rows without a label.

    Args:
        source: A file, a DataFrame, or a directory or zip archive of splits.
        task: Supplies the default labels, and the column names for error messages.
        labels: The classes to accept. None infers them from the data.
        encoding: The codec of the text files. None detects it.

    Returns:
        The pairs, their labels, each pair's predefined split and the number of skipped rows.

    Raises:
        QdupError: If `source` is unreadable, lacks a column, or has an invalid label or no label.
    """
    tables_by_file = _read_raw_pairs(source, task.get_expected_columns(), encoding)
    raw_pairs = pd.concat(tables_by_file, names=["file", "line"])
    labels = labels or infer_labels(raw_pairs["label"], task.labels)
    class_indices = labels.parse_labels(raw_pairs["label"]).to_numpy()

    has_label = class_indices != NO_LABEL
    file_indices = np.repeat(range(len(tables_by_file)), [*map(len, tables_by_file.values())])
    for file_index, file_name in enumerate(tables_by_file):
        if not has_label[file_indices == file_index].any():
            raise QdupError(f"{file_name}: has no pairs with a label; add labelled rows")
    pairs = raw_pairs.assign(label=class_indices)[has_label].reset_index(drop=True)
    column_split_ids = pairs.pop("split_id").to_numpy()
    split_ids = file_indices[has_label] if len(tables_by_file) > 1 else column_split_ids
    return LabelledPairs(pairs, labels, split_ids, int(np.sum(~has_label)))


def log_skipped_rows(row_count: int) -> None:
    """Logs `row_count`, the number of rows without a label, unless it is 0."""
    if row_count:
        logger.info(f"Rows without a label, which were skipped: {row_count:,}.")


def format_pairs(pairs: pd.DataFrame, labels: Labels, task: Task) -> pd.DataFrame:
    """Converts labelled pairs back to the input format.

    Args:
        pairs: The columns `question1`, `question2`, and `label` as a class index.
        labels: The classes. If they are not the task's defaults, the label column is `label`.
        task: Supplies the column names.

    Returns:
        The pairs with the task's column names and formatted labels.
    """
    label_column = task.columns[2] if labels == task.labels else "label"
    table = pairs.assign(label=labels.format_labels(pairs["label"].to_numpy()))
    return table.set_axis([*task.columns[:2], label_column], axis="columns")


def index_questions(pairs: pd.DataFrame) -> np.ndarray:
    """Returns an id for each pair's `question1`, invariant to letter case and whitespace."""
    return pd.factorize(pairs["question1"].map(compute_frozen_split_key))[0]


def hash_pairs(pairs: pd.DataFrame) -> np.ndarray:
    """Hashes pairs. Splits and stored runs depend on the values, so they must never change.

    Args:
        pairs: A table with `question1` and `question2`.

    Returns:
        One `uint64` per pair, invariant to the order of its texts, letter case and whitespace.
    """
    digests = map(_hash_pair, pairs["question1"].tolist(), pairs["question2"].tolist())
    return np.frombuffer(b"".join(digests), "<u8")


def _hash_pair(*questions: str) -> bytes:
    text = "\n".join(sorted(map(compute_frozen_split_key, questions)))
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest()


def _read_raw_pairs(
    source: TableSource, expected_columns: ExpectedColumns, encoding: str | None
) -> dict[str, pd.DataFrame]:
    """Returns each file's two text columns, unparsed labels and `split_id`, by file name."""
    if isinstance(source, pd.DataFrame):
        pairs = _extract_raw_pairs(source, expected_columns, DATAFRAME_SOURCE_NAME)
        return {DATAFRAME_SOURCE_NAME: pairs}
    tables_by_file = {}
    for file_index, file in enumerate(find_split_files(Path(source).expanduser())):
        try:
            table = convert_to_text(
                read_table(file.path, expected_columns, file.member, encoding=encoding)
            )
            tables_by_file[str(file)] = _extract_raw_pairs(table, expected_columns, str(file))
        except MissingColumnError:
            if file_index != TEST_SPLIT:  # a test file may lack labels, as GLUE's does
                raise
    return tables_by_file


def _extract_raw_pairs(
    table: pd.DataFrame, expected_columns: ExpectedColumns, source_name: str
) -> pd.DataFrame:
    """Selects the three columns, and replaces Hugging Face's numeric SNLI labels with names."""
    pairs = _select_columns(table, expected_columns, source_name)
    pairs = pairs.set_axis(table.index.to_flat_index())
    if (
        "premise" in map(normalize_column_name, table)
        and {"2"} <= set(pairs["label"]) <= HUGGING_FACE_SNLI_LABELS.keys()
    ):
        logger.info(
            f"{source_name}: reading the labels 0, 1 and 2 as {', '.join(INFERENCE_LABELS.names)}."
        )
        pairs["label"] = pairs["label"].map(HUGGING_FACE_SNLI_LABELS)
    return pairs.assign(split_id=_parse_split_column(table, source_name))


def _parse_split_column(table: pd.DataFrame, source_name: str) -> np.ndarray | int:
    """Returns each row's split id, or 0 if no column contains the names of splits."""
    is_split_column = [normalize_column_name(name) in SPLIT_COLUMN_ALIASES for name in table]
    if not any(is_split_column):
        return 0
    names = table.iloc[:, is_split_column.index(True)].astype(str).fillna("")
    split_ids = names.str.strip().str.lower().map(SPLIT_ID_BY_NAME)
    if split_ids.isna().all():  # another kind of column, such as a fold number
        return 0
    if split_ids.isna().any():
        line_number, name = next(iter(names[split_ids.isna().to_numpy()].items()))
        unit = "row" if source_name == DATAFRAME_SOURCE_NAME else "line"
        raise QdupError(
            f"{source_name}, {unit} {line_number}: the split is {name[:40]!r}; "
            "write train, dev or test"
        )
    return split_ids.to_numpy(int)


def _select_columns(
    table: pd.DataFrame, expected_columns: ExpectedColumns, source_name: str
) -> pd.DataFrame:
    """Returns the expected columns as strings, named by the keys of `COLUMN_ALIASES`."""
    columns = table.iloc[:, find_columns(table.columns, expected_columns, source_name)]
    canonical_names = list(COLUMN_ALIASES)[: len(expected_columns)]
    return columns.set_axis(canonical_names, axis="columns").astype(str).fillna("")
