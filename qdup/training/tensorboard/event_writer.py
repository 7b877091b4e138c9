"""Writes event files with the `tensorboard` package alone, which doesn't need TensorFlow."""

import io
import os
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from google.protobuf.message import DecodeError
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from qdup.errors import QdupError
from qdup.training.trainer import Trainer

FILE_PREFIX = "events.out.tfevents."
STEP_TAG_PREFIX = "step/"  # these summaries are indexed by step, and all others by epoch
LENGTH_SIZE = 8  # a record is its length, a checksum, its data and another checksum
CHECKSUM_SIZE = 4


class EventWriter:
    """Appends events to one TensorBoard run. Writes are synchronous, so there is nothing to close.

    Args:
        log_directory: The directory of the TensorBoard run. The first write creates it.
        trainer: A trainer before its first step in this process. Existing events that follow its
            checkpoint are deleted, so that a resumed run has each step and epoch exactly once.

    Attributes:
        is_resumed: Whether the directory has events from before the checkpoint.
    """

    def __init__(self, log_directory: Path, trainer: Trainer) -> None:
        if not trainer.history and not trainer.batch_index:
            shutil.rmtree(log_directory, ignore_errors=True)
        existing_paths = list(log_directory.glob(f"{FILE_PREFIX}*"))
        for path in existing_paths:
            os.truncate(path, _find_resume_offset(path.read_bytes(), trainer))
        self.is_resumed = bool(existing_paths)
        self._path = log_directory / f"{FILE_PREFIX}{time.time():.6f}"

    def write_values(self, step: int, values: Iterable[Summary.Value]) -> None:
        """Appends one event that has `values`, at `step`."""
        self.write_events([Event(wall_time=time.time(), step=step, summary=Summary(value=values))])

    def write_events(self, events: Iterable[Event]) -> None:
        """Appends `events`. Raises `QdupError` if that fails, as on a full disk."""
        record_writer = RecordWriter(buffer := io.BytesIO())
        with report_write_errors(self._path.parent):
            if not self._path.exists():
                self._path.parent.mkdir(parents=True, exist_ok=True)
                events = [Event(wall_time=time.time(), file_version="brain.Event:2"), *events]
            for event in events:
                record_writer.write(event.SerializeToString())
            with self._path.open("ab") as file:
                file.write(buffer.getvalue())


@contextmanager
def report_write_errors(log_directory: Path) -> Iterator[None]:
    """Converts an `OSError` within the context to a `QdupError` that names `log_directory`."""
    try:
        yield
    except OSError as error:
        raise QdupError(
            f"{log_directory}: can't be written ({error.strerror}); free disk space, and repeat "
            "the command"
        ) from error


def _find_resume_offset(records: bytes, trainer: Trainer) -> int:
    """Returns the offset of the first record that is incomplete or ahead of `trainer`."""
    offset = 0
    while True:
        length = int.from_bytes(records[offset : offset + LENGTH_SIZE], "little")
        data_offset = offset + LENGTH_SIZE + CHECKSUM_SIZE
        next_offset = data_offset + length + CHECKSUM_SIZE
        if not length or next_offset > len(records):
            return offset
        try:
            event = Event.FromString(records[data_offset : data_offset + length])
        except DecodeError:
            return offset
        is_by_step = any(value.tag.startswith(STEP_TAG_PREFIX) for value in event.summary.value)
        if event.step > (trainer.step_count if is_by_step else len(trainer.history)):
            return offset
        offset = next_offset
