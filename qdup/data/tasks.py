"""The defaults of the three tasks: Quora, SNLI and WikiQA. All use the same pipeline."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import pandas as pd

from qdup.data.labels import ANSWER_LABELS, DUPLICATE_LABELS, INFERENCE_LABELS, Labels
from qdup.data.samples import build_answer_sample, build_quora_sample, build_snli_sample
from qdup.errors import QdupError
from qdup.io import downloads
from qdup.io.tables.columns import ExpectedColumns, normalize_column_name

type ColumnNames = Sequence[str | None]  # the two texts and the label; None is the task's default

FIRST_TEXT_ALIASES = (
    *("question1", "questiona", "q1", "sentence1", "premise", "text1", "texta", "sentencea"),
)
SECOND_TEXT_ALIASES = (
    *("question2", "questionb", "q2", "sentence2", "hypothesis", "text2", "textb", "sentenceb"),
)
LABEL_ALIASES = (
    *("goldlabel", "isduplicate", "duplicate", "label", "class", "relation"),
    *("entailmentjudgment", "entailmentlabel"),  # SICK
)
QUESTION_ALIASES = "question", "query", "qtext"
ANSWER_ALIASES = "answer", "sentence", "passage", "atext"
DEFAULT_COLUMN_NAMES = None, None, None


class Task(NamedTuple):
    """A task's default inputs.

    Attributes:
        columns: The canonical names of the two text columns and the label column.
        labels: The classes, unless the data defines others.
        download_sources: The sources of the full corpus, in order of preference.
        build_sample: Returns the bundled sample corpus.
        uniform_oov_vectors: Whether the task's paper draws the vectors of out-of-vocabulary words
            from a uniform distribution.
        column_aliases: The normalized names that identify each of `columns`, by precedence.
    """

    columns: tuple[str, ...]
    labels: Labels
    download_sources: Sequence[downloads.DownloadSource]
    build_sample: Callable[[], pd.DataFrame]
    uniform_oov_vectors: bool
    column_aliases: tuple[tuple[str, ...], ...] = (
        FIRST_TEXT_ALIASES,
        SECOND_TEXT_ALIASES,
        LABEL_ALIASES,
    )

    def get_expected_columns(self, *, has_label: bool = True) -> ExpectedColumns:
        """Returns the aliases of the two text columns and, if `has_label`, the label column."""
        columns = list(zip(self.columns, self.column_aliases, strict=True))
        return dict(columns if has_label else columns[:2])

    def select_columns(self, names: ColumnNames, *, keep_aliases: bool = False) -> Self:
        """Copies this task for another layout.

        Args:
            names: The user's columns. If they name a question and an answer, the default labels
                become `ANSWER_LABELS`.
            keep_aliases: Whether a file that lacks a named column may use the default one.

        Returns:
            The copy.

        Raises:
            QdupError: Two of the three columns have the same name.
        """
        columns, aliases = list(self.columns), list(self.column_aliases)
        for index, name in enumerate(names):
            if name is not None:
                fallback_aliases = aliases[index] if keep_aliases else ()
                columns[index] = name
                aliases[index] = normalize_column_name(name), *fallback_aliases
        if len(set(map(normalize_column_name, columns))) < len(columns):
            raise QdupError(
                f"the two texts and the label must be different columns; received {columns}"
            )
        has_answers = aliases[0][0] in QUESTION_ALIASES and aliases[1][0] in ANSWER_ALIASES
        labels = ANSWER_LABELS if has_answers else self.labels
        return self._replace(columns=tuple(columns), column_aliases=tuple(aliases), labels=labels)


ANSWER_SELECTION = Task(
    columns=("question", "answer", "label"),
    labels=ANSWER_LABELS,
    download_sources=downloads.WIKIQA_SOURCES,
    build_sample=build_answer_sample,
    uniform_oov_vectors=True,
    column_aliases=(
        QUESTION_ALIASES + FIRST_TEXT_ALIASES,
        ANSWER_ALIASES + SECOND_TEXT_ALIASES,
        LABEL_ALIASES,
    ),
)
TASKS = {
    "quora": Task(
        columns=("question1", "question2", "is_duplicate"),
        labels=DUPLICATE_LABELS,
        download_sources=downloads.QUORA_SOURCES,
        build_sample=build_quora_sample,
        uniform_oov_vectors=False,
    ),
    "snli": Task(
        columns=("sentence1", "sentence2", "gold_label"),
        labels=INFERENCE_LABELS,
        download_sources=downloads.SNLI_SOURCES,
        build_sample=build_snli_sample,
        uniform_oov_vectors=True,
    ),
    "wikiqa": ANSWER_SELECTION,
}


def get_task(row: str, labels: Labels | None = None) -> Task:
    """Looks up a task.

    Args:
        row: A model name of the form `TASK/MODEL`, such as `quora/bow`.
        labels: The labels of the row's data. `ANSWER_LABELS` implies answer selection.

    Returns:
        The task.
    """
    return ANSWER_SELECTION if labels == ANSWER_LABELS else TASKS[row.partition("/")[0]]


def collect_column_names(
    text_columns: Sequence[str] | None, label_column: str | None
) -> ColumnNames:
    """Validates the column arguments of a public function.

    Args:
        text_columns: The columns of the first and the second text, or None for the defaults.
        label_column: The column of the label, or None for the default.

    Returns:
        The argument of `Task.select_columns`.

    Raises:
        QdupError: `text_columns` is not two names.
    """
    if text_columns is None:
        names: list[object] = [None, None, label_column]
    elif isinstance(text_columns, str) or len(text_columns) != 2:
        raise QdupError(f"text_columns must be two column names; received {text_columns!r}")
    else:
        names = [*text_columns, label_column]
    return [None if name is None else str(name) for name in names]
