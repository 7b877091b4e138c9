"""The classes of a corpus: duplicate or not, SNLI's three, correct answer or not, or custom ones.

A raw label is the text of a label cell. A Series of raw labels is indexed by (file name, line).
"""

import re
import unicodedata
from dataclasses import dataclass

import numpy as np
import pandas as pd

from qdup.errors import QdupError
from qdup.io.tables.columns import normalize_column_name

DATAFRAME_SOURCE_NAME = "the DataFrame"  # replaces a file name in messages
MAX_CLASS_COUNT = 100
NO_LABEL = -1
MISSING_LABEL_VALUES = ("", "-", "-1")  # SNLI uses "-" where its annotators disagreed
MIN_NEGATIVE_CLASS_FRACTION = 0.1  # from this frequency on, "-1" is a class, as in -1, 0 and 1
BINARY_LABEL_ALIASES = {
    **dict.fromkeys(("true", "yes", "y", "duplicate", "same", "correct"), 1),
    **dict.fromkeys(("false", "no", "n", "notduplicate", "nonduplicate", "different"), 0),
    "incorrect": 0,
}


@dataclass(frozen=True)
class Labels:
    """A mapping between class indices and labels.

    Attributes:
        names: The class names, by class index.
        are_duplicates: Whether this is the binary duplicate task.
        are_answers: Whether this is answer selection: class 1 is a correct answer to the first
            text, and each question's candidates are ranked.
    """

    names: tuple[str, ...]
    are_duplicates: bool = False
    are_answers: bool = False

    @property
    def are_binary(self) -> bool:
        """Whether the labels are formatted as 0 and 1. If so, every row requires one."""
        return self.are_duplicates or self.are_answers

    def format_labels(self, class_indices: np.ndarray) -> np.ndarray:
        """Returns the labels of `class_indices`: 0 or 1 if `are_binary`, and otherwise names."""
        return class_indices if self.are_binary else np.array(self.names, object)[class_indices]

    def parse_labels(self, raw_labels: pd.Series) -> pd.Series:
        """Converts raw labels to class indices.

        Args:
            raw_labels: The label cells.

        Returns:
            The class index of each, or `NO_LABEL` for one of `MISSING_LABEL_VALUES`.

        Raises:
            QdupError: If a label is not recognized.
        """
        class_indices = self.match_labels(raw_labels)
        if class_indices.isna().any():
            advice = f"write one of {', '.join(self.names)}"
            if self.are_binary:
                positive_name = "correct answer" if self.are_answers else "duplicate"
                advice = f"write 1 for a {positive_name} and 0 otherwise"
            raise _build_label_error(raw_labels[class_indices.isna()], f"; {advice}")
        return class_indices.astype(int)

    def match_labels(self, raw_labels: pd.Series) -> pd.Series:
        """Returns the class index or `NO_LABEL` for each of `raw_labels`, or NaN if unknown."""
        unique_labels = raw_labels.unique()
        if self.are_binary:
            return raw_labels.map({label: _parse_binary_label(label) for label in unique_labels})
        indices_by_name = dict.fromkeys(MISSING_LABEL_VALUES, NO_LABEL)
        indices_by_name |= {_normalize_label(name): index for index, name in enumerate(self.names)}
        return raw_labels.map(
            {label: indices_by_name.get(_normalize_label(label)) for label in unique_labels}
        )


DUPLICATE_LABELS = Labels(("different", "duplicate"), are_duplicates=True)
ANSWER_LABELS = Labels(("incorrect", "correct"), are_answers=True)
INFERENCE_LABELS = Labels(("entailment", "neutral", "contradiction"))


def infer_labels(raw_labels: pd.Series, default_labels: Labels) -> Labels:
    """Infers the classes from the data.

    Args:
        raw_labels: The label cells.
        default_labels: The task's classes.

    Returns:
        `default_labels` if the other labels are probably typos: at most 10% of the rows, or all
        unique. Otherwise the distinct labels, each in its most frequent spelling.

    Raises:
        QdupError: If there are over `MAX_CLASS_COUNT` classes, or a class has only one row.
    """
    class_indices = default_labels.match_labels(raw_labels)
    unknown_labels = raw_labels[class_indices.isna() & (raw_labels.str.strip() != "")]
    known_count = (class_indices >= 0).sum()
    if len(unknown_labels) <= known_count / 9 or (known_count and unknown_labels.is_unique):
        return default_labels

    normalized_labels = raw_labels.map(
        {label: _normalize_label(label) for label in raw_labels.unique()}
    )
    has_label = ~normalized_labels.isin(MISSING_LABEL_VALUES)
    if (normalized_labels == "-1").mean() >= MIN_NEGATIVE_CLASS_FRACTION:
        has_label |= normalized_labels == "-1"
    raw_labels, normalized_labels = raw_labels[has_label], normalized_labels[has_label]
    if (class_count := normalized_labels.nunique()) > MAX_CLASS_COUNT:
        file_name, _ = raw_labels.index[0]
        raise QdupError(
            f"{file_name}: has {class_count:,} different labels, and the limit is "
            f"{MAX_CLASS_COUNT}; check that the label column contains classes"
        )
    if (is_singleton := ~normalized_labels.duplicated(keep=False)).any():
        raise _build_label_error(
            raw_labels[is_singleton], ", which no other row has; correct it or add more such pairs"
        )
    names = raw_labels.groupby(normalized_labels).agg(lambda spellings: spellings.mode()[0].strip())
    return Labels(tuple(names))


def _normalize_label(label: str) -> str:
    """Normalizes case and whitespace, and converts a spreadsheet's `1.0` or `1,0` to `1`."""
    words = unicodedata.normalize("NFKC", label).casefold().split()
    return re.sub(r"^(-?\d+)([.,]0*)?(e\+0+)?$", r"\1", " ".join(words))


def _parse_binary_label(label: str) -> int | None:
    if (normalized_label := _normalize_label(label)) in ("0", "1"):
        return int(normalized_label)
    return BINARY_LABEL_ALIASES.get(normalize_column_name(label))


def _build_label_error(invalid_labels: pd.Series, message_suffix: str) -> QdupError:
    file_name, line_number = invalid_labels.index[0]
    unit = "row" if file_name == DATAFRAME_SOURCE_NAME else "line"
    return QdupError(
        f"{file_name}, {unit} {line_number}: "
        f"the label is {invalid_labels.iloc[0][:40]!r}{message_suffix}"
    )
