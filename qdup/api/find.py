"""`qdup.find`: appends duplicate groups to a table of questions."""

import os
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from qdup.api.collection import Collection
from qdup.api.inputs import get_display_name, read_collection, validate_outputs, validate_threshold
from qdup.api.loading import ModelSource, load
from qdup.api.row_search import RowSearch
from qdup.clustering.label_files import LabelFile, read_label_file
from qdup.console import logger
from qdup.data.ids import read_ids
from qdup.data.pairs import TableSource
from qdup.data.question_files import read_identified_questions, split_sources
from qdup.data.questions import MAX_FAST_ROWS, QuestionSource
from qdup.errors import QdupError
from qdup.io.hub_files import FAST_ENCODER_NAME
from qdup.io.tables.columns import find_name_indices
from qdup.io.tables.export import append_columns, write_table
from qdup.matching.matcher import Matcher
from qdup.reporting.result_columns import RowGroups
from qdup.reporting.review_page import ReviewData, write_review_page


def find(
    questions: QuestionSource | Sequence[os.PathLike[str]],
    column: str | Sequence[str] = (),
    *,
    id_column: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    against: QuestionSource | Collection | None = None,
    against_column: str | Sequence[str] = (),
    against_id_column: str | None = None,
    against_sheet: str | None = None,
    against_encoding: str | None = None,
    labels: TableSource | None = None,
    keep: str = "central",
    threshold: float | None = None,
    mask_numbers: bool = False,
    model: ModelSource = None,
    out: str | os.PathLike[str] | None = None,
    unique: str | os.PathLike[str] | None = None,
    report: str | os.PathLike[str] | None = None,
) -> pd.DataFrame:
    """Finds the duplicates within a table of questions, or in a separate collection.

    Args:
        questions: A file, a DataFrame, a list of texts, or a list of `Path` objects to concatenate.
        column: The text column, or several to join. Empty infers one.
        id_column: The column of the rows' ids.
        sheet: A workbook's sheet, by name or number.
        encoding: The codec of `questions`, such as `"cp1251"`. None detects it.
        against: A table, or a `Collection` or its directory, in which to search for each
            question's duplicate. A `Collection` supplies its model, settings and labels.
        against_column: The collection's `column`.
        against_id_column: The collection's `id_column`. None uses `id_column`, if it has that.
        against_sheet: The collection's `sheet`.
        against_encoding: The collection's `encoding`.
        labels: Pairs that must (1) or must not (0) be grouped: `question1`, `question2`, `label`.
        keep: A group's representative: its `"central"` or its `"first"` row.
        threshold: The lowest score of a duplicate, in (0, 1]. None uses the model's.
        mask_numbers: Whether to treat all numbers and ids, such as order numbers, as equal.
        model: A matcher or a run. None uses the default matcher.
        out: A file to write the table to.
        unique: A file to write one row of each group to.
        report: An HTML file to write the review page to.

    Returns:
        Every input row and column, plus `group`, `group_size`, `duplicate_of` and `score`.
        `duplicate_of` is the 1-based row number of the group's representative, and `score` is
        relative to that row. With `against`, both refer to the collection, and the column `match`
        contains the matched row's text. With ids, `duplicate_of_id` is that row's id, and a row
        never matches its own.

    Raises:
        QdupError: If an argument is invalid, an input can't be read, or labels contradict.
    """
    validate_threshold(threshold)
    if keep not in ("central", "first"):
        raise QdupError(f"keep is {keep!r}; it must be 'central' or 'first'")
    sources = split_sources(questions)
    output_path, report_path = validate_outputs(out, report, *sources, against, labels)
    unique_path, _ = validate_outputs(unique, None, *sources, against, labels, out)
    model = load(model)
    if not model.labels.are_duplicates:
        raise QdupError(
            f"{model.name} doesn't classify duplicates; pass a run trained on 0 and 1 labels"
        )
    if isinstance(against, str | os.PathLike) and Path(against).expanduser().is_dir():
        against = Collection(against, create=False)
    is_stored = isinstance(against, Collection)
    if against_id_column and (against is None or is_stored):
        raise QdupError("--against-id-column needs a file as --against")

    is_fast = isinstance(model, Matcher) and model.settings.encoder.name == FAST_ENCODER_NAME
    max_rows = MAX_FAST_ROWS if is_fast and not is_stored else None
    table, cells, ids = read_identified_questions(
        sources, column, id_column, sheet, encoding, max_rows
    )
    against_table = None if isinstance(against, Collection) else against
    entries = read_collection(
        against_table, against_column, column, against_sheet, against_encoding
    )
    label_file = LabelFile([]) if labels is None else read_label_file(labels)
    title = ", ".join(get_display_name(source, "The questions") for source in sources)
    rows = ReviewData(title, cells, [], threshold or model.threshold, [], {}, ids)
    search = RowSearch(model, mask_numbers)
    if isinstance(against, Collection):
        search, review = search.match_stored(rows, against.storage, label_file, threshold)
    elif entries:
        name = get_display_name(against, "the collection")
        entry_ids = _read_collection_ids(entries.table, name, against_id_column, id_column)
        rows = rows._replace(collection_name=name, labels=label_file.align(cells + entries.texts))
        review = search.match_table(rows, entries.texts, entry_ids, against)
    else:
        rows = rows._replace(labels=label_file.align(cells))
        review = search.cluster(rows, for_review=bool(report), keep_first=keep == "first")
    groups = RowGroups(review, search.score_texts, keep_first=keep == "first")

    include_ids = bool(id_column or against_id_column or is_stored)
    table = append_columns(table, groups.build_columns(include_ids=include_ids))
    if output_path:
        write_table(table, output_path, sheet)
    if unique_path:
        write_table(table.iloc[groups.list_unique_rows()], unique_path, sheet)
    if report_path:
        write_review_page(report_path, groups.review)
    logger.info(groups.format_summary())
    return table


def _read_collection_ids(
    table: pd.DataFrame, name: str, id_column: str | None, default_id_column: str | None
) -> list[str]:
    """Reads `id_column`, or else `default_id_column` if `table` has it."""
    if not id_column and default_id_column:
        if find_name_indices(list(table.columns), default_id_column):
            id_column = default_id_column
        else:
            logger.warning(
                f"{name}: has no column {default_id_column!r}, so duplicate_of_id is empty; "
                "name its ids with --against-id-column."
            )
    return read_ids(table, id_column, name, "--against-id-column") if id_column else []
