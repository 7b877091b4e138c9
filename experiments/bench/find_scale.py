"""Times `qdup find --model fast` on two million questions, and measures its index's recall."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from experiments.bench.processes import QDUP_COMMAND, Timings, format_timings, time_command
from experiments.bench.questions import shuffle_questions, splice_questions, write_questions
from qdup.api.loading import load_matcher
from qdup.data.corpus import Corpus
from qdup.display.markdown import join_paragraphs
from qdup.matching.matcher import MIN_CANDIDATE_LOGIT, Matcher
from qdup.matching.store import open_store
from qdup.reporting.result_columns import UniqueTexts
from qdup.search.neighbours import DEFAULT_TOP_K, find_neighbour_pairs

BASE_QUESTION_COUNT, SCALE_FACTOR = 200_000, 10
RECALL_QUERY_COUNT = 10_000


def measure_scale(corpus: Corpus, directory: Path) -> dict[str, Any]:
    """Times one run at each size, on spliced questions, since `corpus` has too few of its own.

    Args:
        corpus: The source of the questions.
        directory: An empty temporary directory.

    Returns:
        The `timings`, and the index's `recall` on the real questions, at the smaller size.
    """
    questions, cache_directory = shuffle_questions(corpus), directory / "cache"
    base_size = min(BASE_QUESTION_COUNT, len(questions))
    timings: Timings = {}
    preparation = *QDUP_COMMAND, "compare", "a", "b", "--model", "fast"
    time_command({}, "Preparing the encoder", preparation, cache_directory)
    for size in base_size, SCALE_FACTOR * base_size:
        path = write_questions(splice_questions(questions, size), directory / "questions.csv")
        command = *QDUP_COMMAND, "find", path, "--model", "fast"
        time_command(timings, f"`qdup find --model fast`, {size:,}", command, cache_directory)
    return {
        "timings": timings,
        "recall": measure_recall(load_matcher("fast"), questions[:base_size]),
    }


def render_report(results: dict[str, Any]) -> str:
    """Returns the `results` of `measure_scale` as Markdown."""
    [smaller], [larger] = results["timings"].values()
    retrieved_count, duplicate_count = results["recall"]
    return join_paragraphs(
        format_timings(results["timings"]),
        f"{SCALE_FACTOR} times the rows take {larger['seconds'] / smaller['seconds']:.1f} times as "
        f"long. The index finds {retrieved_count:,} of exact search's {duplicate_count:,} "
        "duplicate pairs.",
    )


def measure_recall(matcher: Matcher, questions: Sequence[str]) -> tuple[int, int]:
    """Compares approximate with exact neighbour search, on `RECALL_QUERY_COUNT` random queries.

    Args:
        matcher: Encodes the questions and scores the candidate pairs.
        questions: The collection.

    Returns:
        How many of exact search's duplicate pairs the approximate search retrieves, and their
        total count.
    """
    min_cosine = matcher.convert_logit_to_cosine(MIN_CANDIDATE_LOGIT)
    with open_store() as store:
        encoded = matcher.encode(UniqueTexts(questions).texts, store)
        vectors = encoded.vectors
        query_indices = np.random.default_rng(0).permutation(len(vectors))[:RECALL_QUERY_COUNT]
        exact_pairs = find_neighbour_pairs(
            vectors[query_indices], min_cosine, vectors, top_k=DEFAULT_TOP_K + 1, exact=True
        )
        exact_pairs = np.sort(np.stack([query_indices[exact_pairs[:, 0]], exact_pairs[:, 1]], 1))
        exact_pairs = exact_pairs[exact_pairs[:, 0] != exact_pairs[:, 1]]
        duplicate_pairs = exact_pairs[matcher.compute_logits(encoded, encoded, exact_pairs) >= 0]
    strides = np.array([len(vectors), 1])  # maps an index pair to one integer
    retrieved_pairs = find_neighbour_pairs(vectors, min_cosine)
    is_retrieved = np.isin(duplicate_pairs @ strides, retrieved_pairs @ strides)
    return int(is_retrieved.sum()), len(duplicate_pairs)
