"""Reads a file of labels, as the review page saves it, and checks that they are consistent."""

import os
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import pandas as pd

from qdup.clustering.constraints import Constraints, build_contradiction_error, get_label_key
from qdup.console import logger
from qdup.data.labels import DUPLICATE_LABELS
from qdup.data.pairs import TableSource, read_labelled_pairs, read_unlabelled_pairs
from qdup.data.tasks import TASKS
from qdup.io.tables.export import unescape_formulas
from qdup.matching.preprocessing import preprocess_text

LABEL_COLUMNS = ["question1", "question2", "label"]


class LabelFile(NamedTuple):
    """Consistent labels.

    Attributes:
        labels: Two raw texts, and 1 for Same or 0 for Different. No pair is repeated.
        source_name: Their origin, for messages.
    """

    labels: list[tuple[str, str, int]]
    source_name: str = "the labels"

    def build_constraints(self) -> Constraints[str]:
        """Returns the labels by `get_label_key`."""
        return Constraints(
            {(get_label_key(a), get_label_key(b)): label for a, b, label in self.labels}
        )

    def align(self, cells: Sequence[str]) -> list[tuple[str, str, int]]:
        """Returns the labels, with each text in the letter case in which `cells` has it.

        Logs how many labels have a text that is not in `cells`.
        """
        if not self.labels:
            return []
        keys = {*map(get_label_key, cells)}
        label_texts = {text for *pair, _ in self.labels for text in pair}
        used_keys = {*map(get_label_key, label_texts)}
        keys_by_folded = {key.casefold(): key for key in sorted(keys - used_keys)}
        replacements = {}
        for text in sorted(text for text in label_texts if get_label_key(text) not in keys):
            key = keys_by_folded.pop(get_label_key(text).casefold(), None)
            if key and preprocess_text(key) == preprocess_text(get_label_key(text)):
                replacements[get_label_key(text)] = key
        labels = [
            (replacements.get(get_label_key(a), a), replacements.get(get_label_key(b), b), label)
            for a, b, label in self.labels
        ]
        if unmatched_count := sum(
            not keys.issuperset(map(get_label_key, row[:2])) for row in labels
        ):
            logger.info(
                f"{self.source_name}: labels with a text that no row has: "
                f"{unmatched_count:,} of {len(labels):,}."
            )
        return labels


def read_label_file(
    source: TableSource | Iterable[tuple[str, str, int]], encoding: str | None = None
) -> LabelFile:
    """Reads labels, and skips those with a blank text.

    Args:
        source: A file or DataFrame with `LABEL_COLUMNS`, or tuples of their values.
        encoding: The file's codec. None detects it.

    Returns:
        The labels, which may be none.

    Raises:
        QdupError: If `source` is unreadable, or its labels contradict each other.
    """
    is_file = isinstance(source, str | os.PathLike)
    source_name = str(source) if is_file else "the labels"
    if not isinstance(source, str | os.PathLike | pd.DataFrame):
        source = pd.DataFrame(list(source), columns=LABEL_COLUMNS)
    task = TASKS["quora"]
    if read_unlabelled_pairs(source, task, encoding=encoding)[0].empty:
        return LabelFile([], source_name)
    pairs = read_labelled_pairs(source, task, DUPLICATE_LABELS, encoding=encoding).pairs
    pairs = unescape_formulas(pairs) if is_file else pairs
    labels: dict[frozenset[str], tuple[str, str, int]] = {}
    for text_a, text_b, label in pairs[LABEL_COLUMNS].itertuples(False, None):
        keys = frozenset(map(get_label_key, (text_a, text_b)))
        if all(keys) and labels.setdefault(keys, (text_a, text_b, label))[2] != label:
            raise build_contradiction_error([text_a, text_b], source_name)
    label_file = LabelFile(list(labels.values()), source_name)
    label_file.build_constraints().validate(str, source_name)
    return label_file
