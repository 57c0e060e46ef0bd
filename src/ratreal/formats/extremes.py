"""Finding the few numbers in a long file that may be past the limits, without reading the others.

Such a number has 500 digits in a row or an exponent of 500, which no float has.
"""

import re
from collections.abc import Iterator

from ratreal.limits import MAX_EXPONENT

_HALF = MAX_EXPONENT // 2
_EXPONENT = r"0*+(?:[5-9][0-9]{2}|[0-9]{4})"
_IN_TEXT = re.compile(rf"[eE]\D?{_EXPONENT}")
_IN_LOWER_CASE = re.compile(f"e[-+]?{_EXPONENT}".encode())
_FORMS = bytes.maketrans(b"123456789E+", b"000000000e-")
_NUMBER_BYTES = b"0123456789+-./eE"
_LONGEST = 10_000


def may_be_extreme(text: str) -> bool:
    return len(text) >= _HALF or _IN_TEXT.search(text) is not None


def extreme_numbers(content: bytes) -> Iterator[bytes]:
    """Those of JSON text, each once, and in quotes if it stands in a string."""
    seen = set()
    for place in _places(content):
        before, after = content[max(place - _LONGEST, 0) : place], content[place : place + _LONGEST]
        outside = before.rstrip(_NUMBER_BYTES)
        number = before[len(outside) :] + after[: len(after) - len(after.lstrip(_NUMBER_BYTES))]
        number = b'"%b"' % number if outside.endswith(b'"') else number
        if number not in seen:
            seen.add(number)
            yield number


def _places(content: bytes) -> Iterator[int]:
    # A search for plain bytes is several times faster than one for a pattern, and mostly finds nothing.
    forms = content.translate(_FORMS)
    if b"e000" in forms or b"e-000" in forms:
        yield from (match.start() for match in _IN_LOWER_CASE.finditer(content.lower()))
    place = -_HALF
    while (place := forms.find(b"0" * _HALF, place + _HALF)) >= 0:
        yield place
