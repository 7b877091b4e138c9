"""Reads word vectors in GloVe's text format: a word and its components on each line."""

import codecs
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Self

import numpy as np

from qdup.console import logger, track_progress
from qdup.data.text_encoding import WordTable
from qdup.errors import QdupError
from qdup.io import archives
from qdup.io.serialization import Arrays, pack_json
from qdup.io.tables.limits import check_limit

# GloVe files are sorted by frequency. This many leading entries are retained for inference, even
# if they aren't in the corpus's vocabulary.
FREQUENT_WORD_COUNT = 100_000
MAX_LINE_BYTES = 1 << 20
MAX_LINE_COUNT = 20_000_000
MAX_WIDTH = 8192
FORMAT_HINT = "pass a complete file in GloVe's text format"
NUMBER_PATTERN = re.compile(rb"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


class GloveVectors(WordTable):
    """The `WordTable` of a file."""

    @classmethod
    def from_file(cls, path: Path, words: Sequence[str], *, uniform: bool) -> Self:
        """Streams a file, retains `words` and the most frequent words, and logs the coverage.

        Args:
            path: A GloVe or word2vec text file, optionally compressed.
            words: The corpus's vocabulary, whose first word is the padding token.
            uniform: Whether out-of-vocabulary vectors are uniform, instead of truncated normal.

        Returns:
            The vectors. They are uncased if every retained word is in lower case.

        Raises:
            QdupError: The file is empty or malformed, or exceeds a limit.
        """
        required_words = {
            word.encode(errors="replace") for word in {*words, *map(str.lower, words)}
        }
        retained_words: dict[str, None] = {}  # an ordered set
        buffer = bytearray()
        for word, vector in _read_entries(path, required_words):
            if word not in retained_words:
                retained_words[word] = None
                buffer += vector.data
        vectors = cls(
            {
                "words": pack_json(list(retained_words)),
                "matrix": np.frombuffer(buffer, np.float32).reshape(len(retained_words), -1),
                "uncased": np.array(all(word == word.lower() for word in retained_words)),
                "uniform": np.array(uniform),
            }
        )
        coverage = np.mean(vectors.get_indices(words[1:]) >= 0)
        logger.info(f"{path.name} has vectors for {coverage:.1%} of the vocabulary.")
        return vectors

    def to_arrays(self, excluded_words: Collection[str] = ()) -> Arrays:
        """Serialises the vectors.

        Args:
            excluded_words: Words to omit. Uncased vectors omit none, because an entry also
                applies to the word's other capitalisations.

        Returns:
            The constructor's argument.
        """
        indices = {
            word: index
            for word, index in self.word_indices.items()
            if self.is_uncased or word not in excluded_words
        }
        is_complete = len(indices) == len(self.word_indices)
        return {
            "words": pack_json(list(indices)),
            "matrix": self.matrix if is_complete else self.matrix[list(indices.values())],
            "uncased": np.array(self.is_uncased),
            "uniform": np.array(self.is_uniform),
        }


def _read_entries(path: Path, required_words: set[bytes]) -> Iterator[tuple[str, np.ndarray]]:
    """Yields the leading entries, those of `required_words`, and the last, to detect truncation."""
    width, last_skipped = 0, None
    with archives.open_decompressed(path, _select_zip_member(path)) as stream:
        lines = iter(lambda: stream.readline(MAX_LINE_BYTES), b"")
        progress = track_progress(lines, f"Reading {path.name}", "words")
        for line_number, line in enumerate(progress, 1):
            if line_number == 1:
                line = line.removeprefix(codecs.BOM_UTF8)
                if re.fullmatch(rb"\d+ \d+\s*", line):  # word2vec's header: word count and width
                    continue
            if len(line) == MAX_LINE_BYTES or line_number > MAX_LINE_COUNT:
                hint = "keep only the most frequent words"
                check_limit(line_number, MAX_LINE_COUNT, "lines", str(path), hint)
                raise QdupError(
                    f"{path}, line {line_number}: is over the limit of 1 MB; {FORMAT_HINT}"
                )
            if line.isspace() or not line:
                continue
            width = width or _infer_width(line, path)
            if (
                line_number <= FREQUENT_WORD_COUNT
                or line[:400].split(maxsplit=1)[0] in required_words
            ):
                yield _parse_entry(line, width, path, line_number)
                last_skipped = None
            else:
                last_skipped = line, width, path, line_number
    if not width:
        raise QdupError(f"{path}: is empty; pass a GloVe-format file")
    if last_skipped:
        yield _parse_entry(*last_skipped)


def _infer_width(line: bytes, path: Path) -> int:
    """Returns the number of trailing numeric fields in the first entry."""
    if b"\r" in line.strip():
        raise QdupError(f"{path}: has CR line endings; convert them to LF")
    width = len(list(takewhile(NUMBER_PATTERN.fullmatch, line.split()[:0:-1])))
    check_limit(width, MAX_WIDTH, "numbers per word", str(path), FORMAT_HINT)
    return width


def _parse_entry(line: bytes, width: int, path: Path, line_number: int) -> tuple[str, np.ndarray]:
    word, *components = line.rsplit(maxsplit=width)  # from the right: a word may contain spaces
    try:
        vector = np.array(components, np.float32)
    except ValueError:
        vector = np.empty(0, np.float32)
    has_extra_component = re.search(rb"\s[-+]?\d*\.\d+\S*$", word)
    if not width or has_extra_component or len(vector) != width or not np.isfinite(vector).all():
        raise QdupError(
            f"{path}, line {line_number}: expected a word and {width or 'its'} numbers, "
            f"separated by spaces; {FORMAT_HINT}"
        )
    return word.decode(errors="replace"), vector


def _select_zip_member(path: Path) -> str | None:
    """Selects the paper's 300-dimensional file, of the four in GloVe 6B's archive."""
    member_names = archives.list_members(path) if archives.is_zip(path) else []
    candidates = [name for name in member_names if "300d" in name]
    return candidates[0] if len(candidates) == 1 else None
