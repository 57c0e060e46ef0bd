"""The JSON Lines file of a sweep: appending, resuming, and dropping the rows that later ones replace."""

import codecs
import json
import os
import sqlite3
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import IO

from ratreal.analysis.sweep.tasks import Row, Task, digest_and_slot
from ratreal.errors import RatrealError, located
from ratreal.formats.files import rewrite
from ratreal.proofs.verdicts import QUESTIONS, VERDICTS

_OPENING = b'{"format": 1, "model": '
_MAX_LINE_BYTES = 2**26
_TABLES = """
CREATE TABLE rows (start INTEGER PRIMARY KEY, slot TEXT, place BLOB, digest TEXT, failed INTEGER);
CREATE INDEX by_slot ON rows (slot);
CREATE INDEX by_place ON rows (place);
CREATE TABLE asked (slot TEXT UNIQUE, start INTEGER);
"""


class Journal:
    """A report replaces the earlier rows of its slot, and an error only the errors. No other row is ever dropped.

    The index is a temporary database, which SQLite keeps on disk once large.
    """

    def __init__(self, file: IO[bytes], index: sqlite3.Connection, folder: Path) -> None:
        self._file, self._index, self._folder, self._lines = file, index, folder, 0
        index.executescript(_TABLES)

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

    def ask(self, task: Task, retry_errors: bool) -> Task | None:
        """Count the task's model as part of this sweep, and return what a worker has still to do for it."""
        start = self._report_for(task)
        if start is not None:
            self._index.execute("DELETE FROM rows WHERE slot = ? AND failed", (task.slot,))
        elif not retry_errors:
            start = self._find(task, task.error_digest)
        is_done = start is not None
        if not is_done and (start := self._old_report_for(task)) is not None:
            task = replace(task, old_row=self._row_at(start))
        self._index.execute("INSERT INTO asked VALUES (?, ?)", (task.slot, start))
        return None if is_done else task

    def _report_for(self, task: Task) -> int | None:
        starts = (self._find(wider, wider.digest()) for wider in task.with_more_questions())
        found = (start for start in starts if start is not None)
        return next((at for at in found if task.settings.is_default or task.is_answered_by(self._row_at(at))), None)

    def _find(self, task: Task, digest: str) -> int | None:
        """By slot or, if the rows have moved together with the models, by place."""
        query = "SELECT max(start) FROM rows WHERE digest = ? AND (slot = ? OR place = ? AND +slot NOT NULL)"
        place = _place(self._folder, task.folder, task.name)
        start: int | None = self._index.execute(query, (digest, task.slot, place)).fetchone()[0]
        return start

    def _old_report_for(self, task: Task) -> int | None:
        query = "SELECT digest, start FROM rows WHERE place = ? AND +slot IS NULL"
        starts: dict[str, int] = dict(self._index.execute(query, (_place(task.name),)))
        digests = (wider.digest("0.1.0") for wider in task.with_more_questions()) if starts else ()
        return next((starts[digest] for digest in digests if digest in starts), None)

    def append(self, row: Row) -> None:
        start = self._file.seek(0, os.SEEK_END)
        self._file.write(json.dumps(row).encode() + b"\n")
        self._file.flush()
        self._note(row, start)
        self._index.execute("UPDATE asked SET start = ? WHERE slot = ?", (start, digest_and_slot(row)[1]))

    def rows(self) -> Iterator[Row]:
        """Those of this sweep's models, in the order in which they were asked for."""
        return (self._row_at(start) for (start,) in self._index.execute("SELECT start FROM asked ORDER BY rowid"))

    def drop_replaced(self, path: Path) -> None:
        """Call this once the file is closed: Windows replaces none that is open."""

        def standing() -> Generator[bytes, None, None]:
            with path.open("rb") as file:
                for (start,) in self._index.execute("SELECT start FROM rows ORDER BY start"):
                    yield _line_at(file, start)

        if self._lines > self._index.execute("SELECT count(*) FROM rows").fetchone()[0]:
            with located(path), closing(standing()) as lines:
                rewrite(path, lines)

    def _row_at(self, start: int) -> Row:
        row: Row = json.loads(_line_at(self._file, start))
        return row

    def _note(self, row: Row, start: int) -> None:
        self._lines += 1
        (digest, slot), failed = digest_and_slot(row), "error" in row
        # Release 0.1.0 did not record where a name starts, and took it to be the working folder.
        place = _place(row["model"]) if slot is None else _place(self._folder, row.get("folder", "."), row["model"])
        self._index.execute("DELETE FROM rows WHERE slot = ? AND (failed OR NOT ?)", (slot, failed))
        self._index.execute("INSERT INTO rows VALUES (?, ?, ?, ?, ?)", (start, slot, place, digest, failed))


@contextmanager
def open_journal(path: Path) -> Iterator[Journal]:
    real = Path(os.path.realpath(path))
    try:
        with _locked(real, path), closing(sqlite3.connect("")) as index:
            with real.open("a+b") as file:
                journal = Journal(file, index, real.parent)
                with located(path):
                    journal.resume()
                yield journal
            journal.drop_replaced(path)
    except (OSError, sqlite3.Error) as error:
        raise RatrealError(f"{path}: cannot keep the results ({error}). Make room, and run again to resume.") from None


def begins_as_rows(name: str) -> bool:
    if os.path.isfile(name):
        with suppress(OSError), open(name, "rb") as file:
            return _OPENING.startswith(file.read(len(_OPENING)))
    return False


@contextmanager
def _locked(real: Path, name: Path) -> Iterator[None]:
    """The lock is a file of its own, because the rows' file is closed and replaced while it is held."""
    from filelock import FileLock, Timeout

    lock = FileLock(real.with_name(f".{real.name}.lock"), timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise RatrealError(f"{name}: another sweep is writing to it. Wait for it, or choose another file.") from None
    try:
        yield
    finally:
        with suppress(OSError):  # while it is held, so that nobody else's lock is removed. Windows refuses
            os.unlink(lock.lock_file)
        lock.release()


def _line_at(file: IO[bytes], start: int) -> bytes:
    file.seek(start)
    return file.readline().removeprefix(codecs.BOM_UTF8)


def _place(*parts: str | Path) -> bytes:
    """Relative and absolute names of one file are one model."""
    return os.path.abspath(os.path.join(*parts)).encode(errors="backslashreplace")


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
    if not all(isinstance(row.get(name, ""), str) for name in ("error", "folder")) or not _has_texts(row, "warnings"):
        return False
    results = [row[question] for question in QUESTIONS if row.get(question) is not None]
    return all(
        isinstance(result, dict)
        and result.get("verdict") in VERDICTS
        and _has_texts(result, "assumes", "unobservable", "undecided")
        for result in results
    )


def _has_texts(record: Row, *names: str) -> bool:
    lists = [record.get(name, []) for name in names]
    return all(isinstance(texts, list) and all(isinstance(text, str) for text in texts) for texts in lists)


def _is_torn(line: bytes, follows_rows: bool) -> bool:
    """Whether this is part of one row, and no whole one. After a power cut, the end may also read as zeros."""
    text = line.rstrip(b"\0\r\n")
    with suppress(ValueError, RecursionError):
        json.JSONDecoder().raw_decode(text.decode())
        return False
    return _OPENING.startswith(text[: len(_OPENING)]) and text.count(_OPENING) < 2 and (follows_rows or bool(text))
