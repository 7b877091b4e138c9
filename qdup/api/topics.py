"""`qdup.topics`: appends topics to a table of questions."""

import os
from collections.abc import Sequence

import numpy as np
import pandas as pd

from qdup.api.inputs import get_display_name, read_collection, validate_outputs
from qdup.api.loading import ModelSource, load_matcher
from qdup.clustering.topics import Topics
from qdup.console import logger
from qdup.data.questions import QuestionSource, read_questions
from qdup.io.tables.export import append_columns, write_table
from qdup.matching.matcher import Matcher
from qdup.matching.store import open_store
from qdup.matching.templates import Templates
from qdup.reporting.result_columns import UniqueTexts
from qdup.reporting.topic_columns import RowTopics
from qdup.reporting.topics_page import write_topics_page


def topics(
    questions: QuestionSource,
    column: str | Sequence[str] = (),
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    against: QuestionSource | None = None,
    against_column: str | Sequence[str] = (),
    against_sheet: str | None = None,
    against_encoding: str | None = None,
    mask_numbers: bool = False,
    model: ModelSource = None,
    out: str | os.PathLike[str] | None = None,
    report: str | os.PathLike[str] | None = None,
) -> pd.DataFrame:
    """Finds what a table's questions ask most. A topic is broader than a group of `find`.

    Args:
        questions: A file, a DataFrame or a list of texts.
        column: The text column, or several to join. Empty infers one.
        sheet: A workbook's sheet, by name or number.
        encoding: The codec of `questions`, such as `"cp1251"`. None detects it.
        against: An FAQ, in which to search for an entry that covers each topic.
        against_column: The FAQ's `column`.
        against_sheet: The FAQ's `sheet`.
        against_encoding: The FAQ's `encoding`.
        mask_numbers: Whether to treat all numbers and ids as equal.
        model: A matcher. None uses the default one.
        out: A file to write the table to.
        report: An HTML file to write the chart to.

    Returns:
        Every input row and column, plus `topic` (from 1, the largest first), `topic_size`,
        `topic_name` (its most central question) and `topic_terms`. With `against`, `topic_match`
        is the entry that covers the topic, and is missing if none does.

    Raises:
        QdupError: If an argument is invalid, or an input can't be read.
    """
    output_path, report_path = validate_outputs(out, report, questions, against)
    matcher = load_matcher(model)
    table, cells = read_questions(questions, column, sheet, encoding)
    faq = read_collection(against, against_column, column, against_sheet, against_encoding)

    queries = UniqueTexts(cells, mask_numbers=mask_numbers)
    texts, vectors, is_supported = _embed_texts(matcher, queries)
    clustering, matches = Topics.fit(vectors, is_supported), None
    if faq is not None:
        entries = UniqueTexts(faq.texts, mask_numbers=mask_numbers)
        _, entry_vectors, is_supported = _embed_texts(matcher, entries)
        entry_texts = [*np.array(entries.raw_texts, object)[is_supported], None]  # index -1
        entry_indices = clustering.find_covering_entries(entry_vectors[is_supported])
        matches = [entry_texts[index] for index in entry_indices]
    row_topics = RowTopics(queries, texts, clustering, matches)

    table = append_columns(table, row_topics.build_columns())
    if output_path:
        write_table(table, output_path, sheet)
    if report_path:
        names = get_display_name(questions, "the questions"), get_display_name(against, "the FAQ")
        write_topics_page(report_path, row_topics, *names)
    logger.info(row_topics.format_summary())
    return table


def _embed_texts(matcher: Matcher, unique: UniqueTexts) -> tuple[list[str], np.ndarray, np.ndarray]:
    """Returns the texts without templates, their vectors, and whether the encoder supports each."""
    texts = [*map(Templates.fit(unique.texts).strip, unique.texts)]
    with open_store() as store:
        matcher.log_encoder_limits(encoded := matcher.encode(texts, store))
    return texts, encoded.vectors.astype(np.float32), ~encoded.is_unsupported
