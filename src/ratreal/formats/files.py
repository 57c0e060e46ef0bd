"""Reading a file as text, and writing a file whole or not at all."""

import os
import secrets
import shutil
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ratreal.errors import RatrealError, is_out_of_room
from ratreal.formats.signatures import kind_of, may_replace
from ratreal.limits import MAX_TEXT_BYTES, check_bytes


@contextmanager
def _file_errors(action: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        remedy = "Make room, and run again" if is_out_of_room(error) else "Check the path and its permissions"
        raise RatrealError(f"cannot {action} it ({cause}). {remedy}.") from None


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


def read_text(path: Path, if_too_long: str = "Put the arrays in a weight file.", limit: int = MAX_TEXT_BYTES) -> str:
    check_bytes(file_size(path), limit, if_too_long)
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


def check_destination(path: Path, inputs: Iterable[Path], kind: str | None = None) -> None:
    """Refuse, before any work is done, a place that cannot or must not be written.

    `kind` is that of the output, in the words of `kind_of`, if it is known already.
    """
    check_writable(path, inputs)
    with _file_errors("write"):
        _check_kind(path, kind)


def check_writable(path: Path, inputs: Iterable[Path]) -> None:
    if str(path) == "-":
        raise RatrealError("standard output cannot take this. Name a file, or leave the option out.")
    with _file_errors("write"):
        if path.exists() and not path.is_file():
            raise RatrealError("this is a folder or a device. Name a file to write.")
        if path.exists() and any(path.samefile(source) for source in inputs):
            raise RatrealError("this is one of the model's own files, and is never overwritten. Choose another name.")
        if path.exists() and not os.access(path, os.W_OK):
            raise RatrealError("this file is read-only. Choose another name.")
        if not os.access(os.path.dirname(os.path.realpath(path)), os.W_OK):
            raise RatrealError("its folder does not exist or cannot be written. Choose another place.")


def _holds_data(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def _check_kind(path: Path, kind: str | None) -> None:
    """An output replaces only an empty file, or one of its own kind."""
    if not _holds_data(path):
        return
    found = kind_of(path)
    if found is None or not (kind is None or may_replace(kind, found)):
        raise RatrealError(
            f"this file holds {found or 'other data':.80}, and is never overwritten by {kind or 'this output':.80}. "
            "Choose another name, or remove it first."
        )


def write_whole(path: Path, content: bytes | Iterable[bytes]) -> None:
    with _drafted(path, [content] if isinstance(content, bytes) else content) as draft:
        if _holds_data(path):
            _check_kind(path, kind_of(draft) or "this output")


def rewrite(path: Path, content: Iterable[bytes]) -> None:
    """For a file that the caller has read and knows. `content` is used up before the file is replaced."""
    with _drafted(path, content):
        pass


@contextmanager
def _drafted(path: Path, content: Iterable[bytes]) -> Iterator[Path]:
    """A complete draft, which takes the place of `path` unless the block raises."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".ratreal-{secrets.token_hex(6)}.tmp")
    with _file_errors("write"):
        try:
            exists = target.exists()
            mode = 0o600 if exists else 0o666
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                file.writelines(content)
                file.flush()
                os.fsync(file.fileno())
            yield draft
            if exists:
                _copy_permissions(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def _copy_permissions(target: Path, draft: Path) -> None:
    """The owner, group, mode and access list, as far as this user may set them, and never opening it to more users."""
    old = target.stat()
    if sys.platform != "win32":
        with suppress(OSError):
            os.chown(draft, -1, old.st_gid)
            os.chown(draft, old.st_uid, -1)
    if sys.platform == "linux":
        with suppress(OSError):  # the list that the folder gives to new files, if any
            os.removexattr(draft, "system.posix_acl_access")
    if draft.stat().st_gid == old.st_gid:
        shutil.copystat(target, draft)
        os.utime(draft)
    else:  # the other group gets what everyone had
        draft.chmod(old.st_mode & (stat.S_IRWXU | stat.S_IRWXO) | (old.st_mode & stat.S_IRWXO) << 3)
