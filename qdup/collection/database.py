"""A collection's SQLite file: its creation, its format version, and transactions on it."""

import queue
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from importlib import resources
from pathlib import Path
from typing import Any

from qdup.console import logger
from qdup.errors import QdupError
from qdup.io.atomic import write_atomically
from qdup.io.serialization import check_format_version

FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"qdup")
DATABASE_FILE_NAME = "collection.sqlite"
BUSY_TIMEOUT_SECONDS = 60
TRUNCATION_TIMEOUT_SECONDS = 10
CONNECTION_SQL = """
    PRAGMA synchronous = FULL;  -- a commit returns only once it is on disk
    PRAGMA fullfsync = ON;  -- which requires this on macOS
    PRAGMA secure_delete = ON;
    PRAGMA temp_store = MEMORY;
    PRAGMA foreign_keys = ON;
    PRAGMA trusted_schema = OFF;
"""


class StorageError(QdupError):
    """The collection's file can't be read or written. The failed transaction changed nothing."""


class Transaction(sqlite3.Connection):
    """A connection, which `Database` provides only within a transaction.

    Attributes:
        has_erased: Whether the transaction erased data that the write-ahead log may still contain.
    """

    has_erased = False

    def fetch_value(self, sql: str, *parameters: object) -> Any:
        """Returns the first column of the first row of `sql` with `parameters`, or None."""
        row = self.execute(sql, parameters).fetchone()
        return row[0] if row else None

    def fetch_column(self, sql: str, *parameters: object) -> list[Any]:
        """Returns the first column of `sql` with `parameters`."""
        return [row[0] for row in self.execute(sql, parameters)]

    def get_setting(self, name: str, default: object = None) -> Any:
        """Returns the setting `name`, or `default` if it is not set."""
        value = self.fetch_value("SELECT value FROM settings WHERE name = ?", name)
        return default if value is None else value

    def set_settings(self, **values: object) -> None:
        """Sets each setting in `values`."""
        self.executemany("REPLACE INTO settings VALUES (?, ?)", values.items())

    def increment_setting(self, name: str, amount: int = 1) -> None:
        """Adds `amount` to the counter `name`, which starts at 0."""
        self.set_settings(**{name: self.get_setting(name, 0) + amount})


class Database:
    """A pool of connections, for any number of threads and processes.

    Args:
        directory: A collection's directory. If it is missing or empty, the collection is created.

    Raises:
        QdupError: If the file is not a collection, or has a newer format.
    """

    def __init__(self, directory: Path) -> None:
        self.directory, self.path = directory, directory.absolute() / DATABASE_FILE_NAME
        self._idle_connections = queue.LifoQueue[Transaction]()
        self._write_lock = threading.Lock()  # SQLite's own lock is polled, which starves threads
        self._is_truncation_pending = False
        with self._translate_errors():
            if not self.path.exists():
                _create_database(self.path)
        with self.read() as transaction:
            application_id = transaction.fetch_value("PRAGMA application_id")
            version = transaction.fetch_value("PRAGMA user_version")
        if application_id != APPLICATION_ID:
            raise StorageError(f"{self.path}: is not a qdup collection; restore it from a backup")
        check_format_version(version, FORMAT_VERSION, directory)

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        """Yields a snapshot, which neither blocks nor is blocked by a commit."""
        with self._acquire_connection() as connection:
            connection.execute("BEGIN")
            yield connection
            connection.rollback()
            if self._is_truncation_pending and self._write_lock.acquire(blocking=False):
                try:
                    self._truncate_log(connection, 0)
                finally:
                    self._write_lock.release()

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        """Yields the only write transaction. It is on disk when the block ends without an error."""
        with self._write_lock, self._acquire_connection() as connection:
            connection.has_erased = False
            connection.execute("BEGIN IMMEDIATE")
            yield connection
            connection.commit()
            if self._is_truncation_pending:
                self._truncate_log(connection, 0)
            elif connection.has_erased:
                self._truncate_log(connection, TRUNCATION_TIMEOUT_SECONDS)
                if self._is_truncation_pending:
                    logger.warning(
                        f"{self.directory}: a long read or a full disk delays the erasure of old "
                        "text until the next write, or until no program has the collection open."
                    )

    def close(self) -> None:
        """Closes the idle connections. A later transaction opens a new one."""
        with suppress(queue.Empty):
            while True:
                self._idle_connections.get_nowait().close()

    def __del__(self) -> None:
        self.close()

    def _truncate_log(self, connection: Transaction, timeout_seconds: int) -> None:
        """Overwrites the old versions of erased pages, once no snapshot needs them."""
        connection.execute(f"PRAGMA busy_timeout = {timeout_seconds * 1000}")
        self._is_truncation_pending = True
        with suppress(sqlite3.OperationalError):  # the disk is full, but the commit has succeeded
            is_busy = connection.fetch_value("PRAGMA wal_checkpoint(TRUNCATE)")
            self._is_truncation_pending = bool(is_busy)
        connection.execute(f"PRAGMA busy_timeout = {BUSY_TIMEOUT_SECONDS * 1000}")

    @contextmanager
    def _acquire_connection(self) -> Iterator[Transaction]:
        with self._translate_errors():
            try:
                connection = self._idle_connections.get_nowait()
            except queue.Empty:
                connection = sqlite3.connect(
                    f"{self.path.as_uri()}?mode=rw",
                    timeout=BUSY_TIMEOUT_SECONDS,
                    isolation_level=None,
                    check_same_thread=False,
                    factory=Transaction,
                    uri=True,
                )
                connection.executescript(CONNECTION_SQL)
            try:
                yield connection
            finally:
                # Retained even after an error, since a full disk may prevent a new connection.
                connection.rollback()
                self._idle_connections.put(connection)

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            match getattr(error, "sqlite_errorcode", 0) & 0xFF:
                case sqlite3.SQLITE_FULL | sqlite3.SQLITE_IOERR:
                    remedy = "free disk space, and try again"
                case sqlite3.SQLITE_BUSY:
                    remedy = "wait for the other process that writes to it, and try again"
                case sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_READONLY | sqlite3.SQLITE_PERM:
                    remedy = "check that you may write to it"
                case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
                    remedy = "restore it from a backup, or add its items to a new collection"
                case _:
                    raise
            raise StorageError(f"{self.directory}: {error}; {remedy}") from error


def is_collection_directory(directory: Path) -> bool:
    """Returns whether `directory` contains a collection's file."""
    return (directory / DATABASE_FILE_NAME).exists()


def _create_database(path: Path) -> None:
    import filelock  # slow to import

    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.parent.chmod(0o700)
    schema = resources.files("qdup.collection").joinpath("schema.sql").read_text(encoding="utf-8")
    with filelock.FileLock(path.with_name(".lock"), mode=0o600):
        if path.exists():  # another process has created it
            return
        with write_atomically(path) as temporary_path:
            temporary_path.touch(0o600)  # SQLite's log files inherit the mode
            with closing(sqlite3.connect(temporary_path)) as connection:
                connection.executescript(f"""
                    PRAGMA page_size = 8192;
                    BEGIN;
                    PRAGMA application_id = {APPLICATION_ID};
                    PRAGMA user_version = {FORMAT_VERSION};
                    {schema}
                    COMMIT;
                    PRAGMA journal_mode = WAL;
                """)
