"""The benchmarks' questions: Quora's own, and longer or more numerous ones made from them."""

import itertools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from experiments.matcher.wrappers import wrap_questions
from qdup.data.corpus import Corpus

QUESTIONS_PER_TICKET = 13  # a subject, and a body of about 700 characters


def shuffle_questions(corpus: Corpus) -> list[str]:
    """Returns the distinct questions of `corpus` in a seeded random order."""
    questions = pd.unique(corpus.pairs[["question1", "question2"]].to_numpy(object).ravel())
    return np.random.default_rng(0).permutation(questions).tolist()


def splice_questions(questions: Sequence[str], count: int) -> list[str]:
    """Returns `count` texts, each the first half of one of `questions` and the rest of another."""
    words = [question.split() for question in questions]
    starts = [" ".join(row[: len(row) // 2]) for row in words]
    ends = [" ".join(row[len(row) // 2 :]) for row in words]
    index_pairs = np.random.default_rng(0).integers(len(questions), size=(count, 2)).tolist()
    return [f"{starts[start_index]} {ends[end_index]}" for start_index, end_index in index_pairs]


def build_tickets(questions: Sequence[str], count: int) -> list[str]:
    """Returns up to `count` tickets: a subject, and a signed body of several of `questions`."""
    batches = [
        *itertools.batched(
            questions[: count * QUESTIONS_PER_TICKET], QUESTIONS_PER_TICKET, strict=False
        )
    ]
    bodies = wrap_questions(
        [" ".join(batch[1:]).replace("?", ".") for batch in batches], "signature"
    )
    return [f"{batch[0]}\n{body}" for batch, body in zip(batches, bodies, strict=True)]


def write_questions(questions: Sequence[str], path: Path) -> Path:
    """Writes `questions` to the CSV file `path`, with the columns `id` and `question`."""
    pd.DataFrame({"question": questions}).to_csv(path, index_label="id")
    return path
