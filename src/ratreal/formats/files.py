"""Reading text and JSON, and writing a file whole or not at all."""

import json
import os
import re
import secrets
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any

from ratreal.errors import PastLimit, RatrealError
from ratreal.limits import MAX_DIGITS, MAX_JSON_BYTES, MAX_NESTING, MAX_TEXT_BYTES, check_bytes

TOO_NESTED = f"the brackets are nested past the limit of {MAX_NESTING}. Arrays need two."
# By the text at which the parser stops.
_JSON_FAULTS = {
    r",\s*[]}]": "it has a trailing comma. Remove it.",
    r",?\s*$": "it ends too early or with a trailing comma. Look for a missing bracket, or copy it again.",
    r";": "it has a semicolon. Separate items by commas, and put nothing after the last.",
    r",?(//|/\*|#)": "it has a comment. Remove it.",
    r"```": "it is inside a Markdown fence. Remove the lines of ```.",
    r",?'": 'it has single quotes. Use "double" ones.',
    r",?(-?\.|\+|/)": 'this number is not in JSON\'s form. Write 0.5, 1.0 or "1/3".',
    r",?(True|False|None)": "this is Python's spelling. Write true, false or null.",
}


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


def read_json(path: Path, decimal: Callable[[str], Any] = Decimal) -> Any:
    return parse_json(json_bytes(path), decimal)


def json_bytes(path: Path) -> bytes:
    check_bytes(file_size(path), MAX_JSON_BYTES, "Save large arrays as .npz or .safetensors.")
    return path.read_bytes()


def parse_json(content: bytes, decimal: Callable[[str], Any] = Decimal) -> Any:
    """JSON with its decimals as typed."""
    try:
        return json.loads(content, parse_float=decimal, object_pairs_hook=unique_keys)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise RatrealError(f"{place}: this is not valid JSON: {_json_fault(error)}") from None
    except UnicodeDecodeError:
        raise RatrealError("this is not valid JSON: it is not UTF-8 text. Save it as UTF-8.") from None
    except RecursionError:
        raise PastLimit(TOO_NESTED) from None
    except (ValueError, InvalidOperation):
        raise PastLimit(f"a number is past the limit of {MAX_DIGITS:,} digits. Rescale the model.") from None


def whole_or_decimal(text: str) -> int | Decimal:
    """Some languages write every number with a point."""
    return int(text[:-2]) if text.endswith(".0") else Decimal(text)


def _json_fault(error: json.JSONDecodeError) -> str:
    rest = error.doc[error.pos : error.pos + 1000]
    if rest and not rest[0].isascii():
        name = unicodedata.name(rest[0], "character").lower()
        return f"it has a typographic {name} ({rest[0]!r}). Retype it as plain text."
    if error.doc[: error.pos].rstrip().endswith(","):
        rest = "," + rest
    if error.msg.startswith("Invalid \\"):
        return "a backslash stands alone. Write paths with / or \\\\."
    faults = (fault for pattern, fault in _JSON_FAULTS.items() if re.match(pattern, rest))
    return next(faults, f"{error.msg[0].lower()}{error.msg[1:].removesuffix(' at')} here. Correct it.")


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
