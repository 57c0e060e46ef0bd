"""Reading JSON with its decimals as typed, and saying why it is not valid."""

import json
import re
import unicodedata
from collections.abc import Callable
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any

from ratreal.errors import PastLimit, RatrealError
from ratreal.formats.files import file_size, unique_keys
from ratreal.limits import MAX_DIGITS, MAX_JSON_BYTES, MAX_NESTING, check_bytes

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
