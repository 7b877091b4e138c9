"""Loads labelled pairs as a corpus, with a fingerprint and a train/dev/test split."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from qdup.data.labels import Labels
from qdup.data.normalization import compute_frozen_split_key
from qdup.data.pairs import (
    LabelledPairs,
    TableSource,
    hash_pairs,
    index_questions,
    log_skipped_rows,
    read_labelled_pairs,
)
from qdup.data.splits import DEV_SPLIT, SPLIT_IDS, TEST_SPLIT, TRAIN_SPLIT
from qdup.data.tasks import ANSWER_SELECTION, DEFAULT_COLUMN_NAMES, ColumnNames, Task
from qdup.errors import QdupError
from qdup.io import downloads
from qdup.io.cache import load_or_compute_arrays
from qdup.io.cache_sources import track_corpus
from qdup.io.hashing import hash_file, hash_json
from qdup.io.serialization import Arrays, pack_json, unpack_json
from qdup.io.tables.columns import MissingColumnError

MIN_GROUP_COUNT = 10  # with fewer distinct pairs or questions, the dev split would be empty


@dataclass(frozen=True)
class Corpus:
    """Labelled pairs and their split.

    Attributes:
        name: The name shown in logs, tables and default run directories.
        is_sample: Whether this is the task's built-in sample.
        fingerprint: A hash of the pairs, labels and split, independent of the file format.
        pairs: The columns `question1`, `question2` and `label`, which is a label id.
        labels: The label names.
        skipped_row_count: The number of input rows without a label.
        train: The indices in `pairs` of the training split.
        dev: The indices of the dev split.
        test: The indices of the test split.
    """

    name: str
    is_sample: bool
    fingerprint: str
    pairs: pd.DataFrame
    labels: Labels
    skipped_row_count: int
    train: np.ndarray
    dev: np.ndarray
    test: np.ndarray

    @property
    def label_ids(self) -> np.ndarray:
        """Each pair's label id, as int32."""
        return self.pairs["label"].to_numpy(np.int32)

    @property
    def question_ids(self) -> np.ndarray | None:
        """For answer selection, the id of each pair's question; otherwise None."""
        return index_questions(self.pairs) if self.labels.are_answers else None

    def subsample_train_split(self, fraction: float) -> Self:
        """Subsamples the training split. Subsamples are nested: a larger one contains a smaller.

        Args:
            fraction: The fraction of the training pairs to keep, in (0, 1].

        Returns:
            A corpus with the same dev and test splits.
        """
        shuffled_indices = np.random.RandomState(0).permutation(self.train)
        kept_indices = shuffled_indices[: math.ceil(fraction * len(shuffled_indices))]
        return replace(self, train=np.sort(kept_indices))

    def unseen(self, pair_indices: np.ndarray) -> np.ndarray:
        """Tests pairs for overlap with the training split.

        Args:
            pair_indices: The pairs to test.

        Returns:
            A boolean for each: True if neither of its questions occurs in a training pair.
        """
        questions = self.pairs[["question1", "question2"]].map(compute_frozen_split_key)
        train_questions = pd.unique(questions.iloc[self.train].to_numpy().ravel())
        return ~questions.iloc[pair_indices].isin(train_questions).any(axis="columns").to_numpy()


def load_corpus(
    data: TableSource | None,
    task: Task,
    *,
    encoding: str | None = None,
    column_names: ColumnNames = DEFAULT_COLUMN_NAMES,
) -> Corpus:
    """Reads labelled pairs, and splits them unless they have predefined splits.

    Args:
        data: `"sample"`, a file, a directory or zip of splits, or a DataFrame. None downloads the
            task's corpus.
        task: The task, which defines the default columns and labels. Data that has a question
            column and an answer column instead is read as answer selection.
        encoding: The text encoding of the files. None detects it.
        column_names: The columns to read instead of the task's.

    Returns:
        The corpus. Its name is the file's, unless the checksum identifies a named download.

    Raises:
        QdupError: `data` is unreadable, has a single label, or has too few distinct pairs.
    """
    source: TableSource
    if is_sample := isinstance(data, str) and data == "sample":
        name, source = "sample", task.build_sample()
    elif isinstance(data, pd.DataFrame):
        name, source = "DataFrame", data
    else:
        source = (
            downloads.fetch_dataset(task.download_sources, "data") if data is None else Path(data)
        )
        name = source.absolute().name
    tasks = [candidate.select_columns(column_names) for candidate in (task, ANSWER_SELECTION)]
    parse_corpus = partial(_parse_corpus, source, tasks, name, encoding)
    path = source.expanduser() if isinstance(source, Path) else None
    if path and path.is_file():
        track_corpus(path, checksum := hash_file(path))
        name = {mirror.sha256: mirror.corpus_name for mirror in task.download_sources}.get(
            checksum
        ) or name
        cache_key = [checksum, name, task.columns, column_names, encoding, _hash_parser_modules()]
        arrays = load_or_compute_arrays("corpora-1", cache_key, parse_corpus)
    else:
        arrays = parse_corpus()
        if not is_sample:
            track_corpus(path, hashlib.sha256(arrays["json"].data).hexdigest())
    columns, (label_names, *label_flags), fingerprint, skipped_count = unpack_json(arrays["json"])
    labels = Labels(tuple(label_names), *label_flags)
    log_skipped_rows(skipped_count)
    pairs = pd.DataFrame(columns)
    splits = (np.flatnonzero(arrays["split_ids"] == split_id) for split_id in SPLIT_IDS)
    return Corpus(name, is_sample, fingerprint, pairs, labels, skipped_count, *splits)


def _hash_parser_modules() -> list[str]:
    """Hashes the parsing code, so that a change to it invalidates the cached corpora."""
    package_directory = Path(__file__).parents[1]
    paths = sorted([*package_directory.glob("data/*.py"), *package_directory.glob("io/**/*.py")])
    return list(map(hash_file, paths))


def _read_first_layout(
    source: TableSource, tasks: Sequence[Task], encoding: str | None
) -> LabelledPairs:
    """Reads `source` as the first of `tasks` whose columns it has."""
    errors = []
    for task in tasks:
        try:
            return read_labelled_pairs(source, task, encoding=encoding)
        except MissingColumnError as error:
            errors.append(error)
    raise MissingColumnError(
        f"{errors[0]}, or name its columns with --text-columns A B and --label-column NAME"
    ) from None


def _parse_corpus(
    source: TableSource, tasks: Sequence[Task], name: str, encoding: str | None
) -> Arrays:
    labelled = _read_first_layout(source, tasks, encoding)
    if labelled.pairs["label"].nunique() < 2:
        raise QdupError(f"{name}: every pair has the same label; training needs at least two")
    split_ids = _assign_splits(labelled, name)
    if labelled.labels.are_answers and not labelled.pairs["label"][split_ids == DEV_SPLIT].any():
        raise QdupError(
            f"{name}: no question of the dev split has a correct answer; add more questions"
        )
    columns = {column_name: column.tolist() for column_name, column in labelled.pairs.items()}
    fingerprint = hash_json([labelled.labels.names, split_ids.tolist(), columns])
    json_array = pack_json([columns, astuple(labelled.labels), fingerprint, labelled.skipped_count])
    return {"split_ids": split_ids, "json": json_array}


def _assign_splits(labelled: LabelledPairs, name: str) -> np.ndarray:
    """Returns each pair's split id. A predefined test split is kept, and so is its dev split."""
    split_ids = labelled.split_ids.copy()
    predefined_splits = set(split_ids.tolist())
    if not predefined_splits >= {TRAIN_SPLIT, TEST_SPLIT}:
        return _split_randomly(labelled.pairs, labelled.labels, name)
    if DEV_SPLIT not in predefined_splits:
        is_train = split_ids == TRAIN_SPLIT
        is_dev = _split_randomly(labelled.pairs[is_train], labelled.labels, name) == DEV_SPLIT
        split_ids[is_train] = np.where(is_dev, DEV_SPLIT, TRAIN_SPLIT)
    return split_ids


def _split_randomly(pairs: pd.DataFrame, labels: Labels, name: str) -> np.ndarray:
    """Splits 70/10/20 with a fixed seed. Repeated pairs, or a question's answers, share a split."""
    group_ids = index_questions(pairs) if labels.are_answers else pd.factorize(hash_pairs(pairs))[0]
    if (group_count := group_ids.max() + 1) < MIN_GROUP_COUNT:
        unit = "questions" if labels.are_answers else "pairs"
        raise QdupError(
            f"{name}: has {group_count} distinct {unit}; training needs at least {MIN_GROUP_COUNT}"
        )
    # RandomState, unlike Generator, produces the same stream in every NumPy release.
    ranks = np.random.RandomState(0).permutation(group_count)[group_ids]
    return np.digitize(ranks, [group_count * 7 // 10, group_count * 8 // 10])
