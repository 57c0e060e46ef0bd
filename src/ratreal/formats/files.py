"""Reading a file as text, and writing a file whole or not at all."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ratreal.errors import RatrealError
from ratreal.limits import MAX_TEXT_BYTES, check_bytes


@contextmanager
def _file_errors(action: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise RatrealError(f"cannot {action} it ({cause}). Check the path and its permissions.") from None


def file_size(path: Path) -> int:
    """The size of a regular file that can be read."""
    with _file_errors("read"):
        size = path.stat().st_size
        if not path.is_file():
            raise RatrealError("this is a folder or a device. Name a file.")
        path.open("rb").close()
    if size == 0:
        raise RatrealError("the file is empty. Save or copy it again.")
    return size


def read_text(path: Path, if_too_long: str = "Put the arrays in a weight file.") -> str:
    check_bytes(file_size(path), MAX_TEXT_BYTES, if_too_long)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise RatrealError(f"line {line}: this is not UTF-8 text. Save the file as UTF-8.") from None


def unique_keys(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise RatrealError(f"the key {key!r:.60} occurs twice. Keep one.")
        mapping[key] = value
    return mapping


def check_destination(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse, before any work is done, a place that cannot or must not be written."""
    if str(path) == "-":
        raise RatrealError("standard output cannot take this. Name a file, or leave the option out.")
    with _file_errors("write"):
        if path.exists() and not path.is_file():
            raise RatrealError("this is a folder or a device. Name a file to write.")
        if path.exists() and any(path.samefile(source) for source in inputs):
            raise RatrealError("this is one of the model's own files, and is never overwritten. Choose another name.")
        if not os.access(os.path.dirname(os.path.realpath(path)), os.W_OK):
            raise RatrealError("its folder does not exist or cannot be written. Choose another place.")


def write_whole(path: Path, content: bytes | Iterable[bytes]) -> None:
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".ratreal-{secrets.token_hex(6)}.tmp")
    with _file_errors("write"):
        try:
            with draft.open("wb") as file:
                file.writelines([content] if isinstance(content, bytes) else content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
