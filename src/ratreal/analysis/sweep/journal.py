"""The JSON Lines file of a sweep: appending, resuming, and one row for each model."""

import codecs
import json
import os
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import IO

from ratreal.analysis.report import QUESTIONS, VERDICTS
from ratreal.analysis.sweep.tasks import Row, Task
from ratreal.errors import RatrealError, located
from ratreal.formats.files import write_whole

_OPENING = b'{"format": 1, "model": '
_MAX_LINE_BYTES = 2**26


class Journal:
    """The last row of a model stands. The index is a temporary database, which SQLite keeps on disk once large."""

    def __init__(self, file: IO[bytes], index: sqlite3.Connection) -> None:
        self._file, self._index, self._lines = file, index, 0
        index.execute("CREATE TABLE rows (model BLOB PRIMARY KEY, digest TEXT, failed INTEGER, start INTEGER)")
        index.execute("CREATE TABLE asked (model BLOB)")

    def resume(self) -> None:
        """Index the rows that are there, and drop a last line that a kill cut short."""
        self._file.seek(0)
        start = number = 0
        line = b"\n"
        while following := self._file.readline(_MAX_LINE_BYTES):
            number += 1
            if (row := _parsed(following)) is not None:
                self._note(row, start)
            elif following.strip():
                if not _is_torn(following, self._lines > 0) or self._file.read(_MAX_LINE_BYTES).strip():
                    raise RatrealError(f"line {number}: this is not a row of a sweep. Choose another file, or mend it.")
                self._file.truncate(start)
                break
            start, line = start + len(following), following
        if not line.endswith(b"\n"):
            self._file.write(b"\n")

    def ask(self, task: Task, retry_errors: bool) -> bool:
        """Count the task's model as part of this sweep, and say whether it has still to be checked."""
        key = (_key(task.name),)
        self._index.execute("INSERT INTO asked VALUES (?)", key)
        known = self._index.execute("SELECT digest, failed FROM rows WHERE model = ?", key).fetchone()
        return known is None or not (
            known == (task.digest, 0) or (known == (task.error_digest, 1) and not retry_errors)
        )

    def append(self, row: Row) -> None:
        start = self._file.seek(0, os.SEEK_END)
        self._file.write(json.dumps(row).encode() + b"\n")
        self._file.flush()
        self._note(row, start)

    def rows(self) -> Iterator[Row]:
        """Those of this sweep's models, in the order in which they were asked for."""
        return map(json.loads, self._read("SELECT start FROM asked JOIN rows USING (model) ORDER BY asked.rowid"))

    def drop_replaced(self, path: Path) -> None:
        if self._lines > self._index.execute("SELECT count(*) FROM rows").fetchone()[0]:
            with located(path):
                write_whole(path, self._read("SELECT start FROM rows ORDER BY start"))

    def _read(self, query: str) -> Iterator[bytes]:
        for (start,) in self._index.execute(query):
            self._file.seek(start)
            yield self._file.readline().removeprefix(codecs.BOM_UTF8)

    def _note(self, row: Row, start: int) -> None:
        self._lines += 1
        entry = _key(row["model"]), row["digest"], "error" in row, start
        self._index.execute("INSERT OR REPLACE INTO rows VALUES (?, ?, ?, ?)", entry)


@contextmanager
def open_journal(path: Path) -> Iterator[Journal]:
    try:
        with ExitStack() as stack:
            file = stack.enter_context(path.open("a+b"))
            journal = Journal(file, stack.enter_context(closing(sqlite3.connect(""))))
            with located(path):
                _lock(file)
                journal.resume()
            stack.callback(journal.drop_replaced, path)
            yield journal
    except (OSError, sqlite3.Error) as error:
        raise RatrealError(f"{path}: cannot keep the results ({error}). Make room, and run again to resume.") from None


def begins_as_rows(name: str) -> bool:
    if os.path.isfile(name):
        with suppress(OSError), open(name, "rb") as file:
            return _OPENING.startswith(file.read(len(_OPENING)))
    return False


def _lock(file: IO[bytes]) -> None:
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise RatrealError("another sweep is writing to it. Wait for that one, or choose another file.") from None
        except OSError:
            pass  # some network file systems have no locks


def _key(model: str) -> bytes:
    """Relative and absolute names of one file are one model."""
    return os.path.abspath(model).encode(errors="backslashreplace")


def _parsed(line: bytes) -> Row | None:
    try:
        row = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return row if _is_row(row) else None


def _is_row(row: object) -> bool:
    """Whether something read back from a file has all that the tables need."""
    if not isinstance(row, dict) or not all(isinstance(row.get(name), str) for name in ("model", "digest")):
        return False
    if not isinstance(row.get("error", ""), str):
        return False
    results = [row[question] for question in QUESTIONS if row.get(question) is not None]
    return all(isinstance(result, dict) and result.get("verdict") in VERDICTS for result in results)


def _is_torn(line: bytes, follows_rows: bool) -> bool:
    """After a power cut, the end of a file may also read as zeros."""
    text = line.rstrip(b"\0\r\n")
    if b"\r" in text:
        return False
    return _OPENING.startswith(text[: len(_OPENING)]) or (follows_rows and not line.endswith(b"\n"))
