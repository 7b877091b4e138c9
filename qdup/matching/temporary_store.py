"""An `EmbeddingStore` for one command, which spills from memory to an unnamed temporary file."""

import io
import itertools
import tempfile
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import IO

from qdup.errors import QdupError

MAX_MEMORY_BYTES = 64 << 20
BUFFER_BYTES = 512  # reads are random, so a larger buffer would only read unused bytes
ENTRIES_PER_WRITE = 1024


class TemporaryStore:
    """Appends each entry's sentence vector and token vectors to the empty `file`."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._row_ids = file, dict[str, int]()
        self._lengths = array("q")
        self._offsets = array("q", [0])  # row i's two parts start at the indices 2i and 2i + 1

    def find_entries(self, texts: Sequence[str]) -> Iterator[tuple[int, int, bytes] | None]:
        """Yields the row id, sequence length and sentence vector of each of `texts`, or None."""
        for row_id in map(self._row_ids.get, texts):
            yield (
                None if row_id is None else (row_id, self._lengths[row_id], self._read(2 * row_id))
            )

    def add_entries(self, entries: Iterable[tuple[str, int, bytes, bytes]]) -> None:
        """Stores `entries`: a text, its sequence length, sentence vector and token vectors."""
        for batch in itertools.batched(entries, ENTRIES_PER_WRITE, strict=False):
            texts, lengths, *part_columns = zip(*batch, strict=True)
            parts = [*itertools.chain(*zip(*part_columns, strict=True))]
            try:
                self._file.seek(0, io.SEEK_END)
                self._file.write(b"".join(parts))
                self._file.flush()
            except OSError as error:
                raise QdupError(
                    f"the temporary directory: {error.strerror}; free disk space, or set TMPDIR "
                    "to another directory"
                ) from error
            self._row_ids.update(zip(texts, itertools.count(len(self._lengths)), strict=False))
            self._lengths.extend(lengths)
            self._offsets.extend(itertools.accumulate(map(len, parts), initial=self._offsets.pop()))

    def read_token_vectors(self, row_ids: Iterable[int]) -> list[bytes]:
        """Returns the serialized token vectors for each of `row_ids`."""
        return [self._read(2 * row_id + 1) for row_id in row_ids]

    def _read(self, part_index: int) -> bytes:
        start = self._file.seek(self._offsets[part_index])
        return self._file.read(self._offsets[part_index + 1] - start)


@contextmanager
def open_temporary_store() -> Iterator[TemporaryStore]:
    """Yields an empty store, and finally deletes it."""
    file = tempfile.SpooledTemporaryFile(MAX_MEMORY_BYTES, buffering=BUFFER_BYTES)  # noqa: SIM115
    try:
        yield TemporaryStore(file)
    finally:
        with suppress(OSError):  # closing repeats a failed write
            file.close()
