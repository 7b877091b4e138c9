"""The sample corpora: labelled pairs generated from this package's model-written text files."""

from importlib import resources
from itertools import cycle, islice, permutations

import pandas as pd

from qdup.data.labels import INFERENCE_LABELS

POPULAR_NEGATIVE_STRIDE = 4
SUBJECTS_PER_PREDICATE = 6


def build_quora_sample() -> pd.DataFrame:
    """Builds the ordered pairs of each topic's questions. Paraphrases on one line are duplicates.

    In Quora's corpus, popular questions occur mostly in positive pairs. To reproduce that bias,
    the negative pairs of each topic's first line are subsampled by `POPULAR_NEGATIVE_STRIDE`.

    Returns:
        The columns `question1`, `question2` and `is_duplicate`.
    """
    rows = []
    for topic in _read_blocks("quora.txt"):
        questions = [(text, index) for index, line in enumerate(topic) for text in line]
        popular_negatives = []
        for (text_a, line_index_a), (text_b, line_index_b) in permutations(questions, 2):
            is_duplicate = line_index_a == line_index_b
            row = text_a, text_b, int(is_duplicate)
            if not is_duplicate and 0 in (line_index_a, line_index_b):
                popular_negatives.append(row)
            else:
                rows.append(row)
        rows += popular_negatives[::POPULAR_NEGATIVE_STRIDE]
    return pd.DataFrame(rows, columns=["question1", "question2", "is_duplicate"])


def build_snli_sample() -> pd.DataFrame:
    """Combines subjects with predicates. Each premise has one hypothesis per label.

    Returns:
        The columns `sentence1`, `sentence2` and `gold_label`.
    """
    subjects, predicates = _read_blocks("snli.txt")
    subject_cycle = cycle(subjects)
    rows = [
        (f"{subject} {premise_predicate}.", f"{hypernym} {hypothesis_predicate}.", label)
        for premise_predicate, *hypothesis_predicates in predicates
        for subject, hypernym in islice(subject_cycle, SUBJECTS_PER_PREDICATE)
        for hypothesis_predicate, label in zip(
            hypothesis_predicates, INFERENCE_LABELS.names, strict=True
        )
    ]
    return pd.DataFrame(rows, columns=["sentence1", "sentence2", "gold_label"])


def build_answer_sample() -> pd.DataFrame:
    """Pairs each question about a country with each sentence about it. One sentence answers it.

    Returns:
        The columns `question`, `answer` and `label`.
    """
    templates, countries = _read_blocks("answers.txt")
    rows = [
        (question.format(country), answer.format(country, value), int(question == own_question))
        for country, *values in countries
        for question, _ in templates
        for (own_question, answer), value in zip(templates, values, strict=True)
    ]
    return pd.DataFrame(rows, columns=["question", "answer", "label"])


def _read_blocks(file_name: str) -> list[list[list[str]]]:
    """Skips the heading line, then splits blocks at blank lines, and each line at ` | `."""
    _, text = resources.read_text(__name__, file_name).strip().split("\n", 1)
    return [[line.split(" | ") for line in block.splitlines()] for block in text.split("\n\n")]
