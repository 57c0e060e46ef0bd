"""The outline of a JSON file: its objects, with the shape of each array in place of its items.

Parsing 64 MiB of numbers takes many seconds and gigabytes. The outline comes from the brackets and commas alone.
"""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np

from ratreal.errors import PastLimit, RatrealError, limits_only
from ratreal.exact.arrays import Shape
from ratreal.exact.scalars import integer_ratio
from ratreal.formats.arrays.trees import check_keys
from ratreal.formats.extremes import extreme_numbers
from ratreal.formats.json_text import TOO_NESTED, parse_json
from ratreal.limits import MAX_AXES, MAX_DIMENSION, TOO_LONG

# A file up to this size is parsed too, so that bad syntax is named before any shape is.
SHORT = 2**20
_CHUNK = 2**16
_PARSER_DEPTH = 1_000
_STEPS = bytes((1 if byte in b"[{" else 255 if byte in b"]}" else 0) for byte in range(256))
_LONG_LIST = re.compile(rb"\[(?:[^,\[\]]*+,){%d}+" % (MAX_DIMENSION + 1))
_ITEM = re.compile(rb"\S")


@dataclass(frozen=True)
class Unparsed:
    """An array. The shape follows its first items."""

    shape: Shape
    text: memoryview


def outline(content: bytes) -> Any:
    """What `parse_json` gives, but that each outermost array is `Unparsed`."""
    if len(content) <= SHORT or not json.detect_encoding(content).startswith("utf-8"):
        parse_json(content, len)
        content = content.decode(json.detect_encoding(content), "surrogatepass").encode(errors="surrogatepass")
    structure, view = _Structure(content), memoryview(content)
    arrays: list[Unparsed] = []
    between, keys, done = [], 0, 0
    while (start := structure.signs.find(b"[", done)) >= 0 and len(arrays) <= keys + 1:
        check_keys(keys := keys + structure.signs.count(b":", done, start))
        between.append(view[done:start])
        done = structure.end(start) + 1
        arrays.append(Unparsed(structure.shape(start), view[start:done]))
    check_keys(keys + structure.signs.count(b":", done))
    try:
        if structure.is_balanced:
            return _filled(parse_json(b"[]".join([*between, view[done:]])), iter(arrays))
    except RatrealError:
        pass
    return parse_json(content)  # which gives the fault its true place


def check_numbers(part: Any) -> None:
    """Refuse a part of an outline that holds a number past the limits."""
    with limits_only():
        if isinstance(part, Unparsed):
            for number in extreme_numbers(bytes(part.text)):
                integer_ratio(parse_json(number))
        elif isinstance(part, dict):
            for value in part.values():
                check_numbers(value)
        elif isinstance(part, Decimal | str):
            integer_ratio(part)


def check_rows(part: Any) -> None:
    """Refuse an array that has a list past the limit, other than the first ones, which give its shape."""
    is_ragged = isinstance(part, Unparsed) and bytes(part.text).count(b",") >= math.prod(part.shape)
    if is_ragged and _LONG_LIST.search(part.text):
        raise PastLimit(TOO_LONG)


class _Structure:
    """`signs` is the text with its strings zeroed. A byte's level is the number of brackets that are open after it."""

    def __init__(self, content: bytes) -> None:
        unescaped = content.replace(b"\\\\", b"__").replace(b'\\"', b"__") if b"\\" in content else content
        self.signs, self._levels, self._comma_levels = bytearray(), bytearray(), bytearray()
        level, is_quoted = 0, False
        for start in range(0, len(content), _CHUNK):
            chunk = np.frombuffer(unescaped[start : start + _CHUNK], np.uint8)
            quoted = np.logical_xor.accumulate(chunk == ord('"')) ^ is_quoted
            signs = chunk * ~quoted
            levels = np.frombuffer(signs.tobytes().translate(_STEPS), np.int8).cumsum(dtype=np.int32) + level
            if levels.max() > _PARSER_DEPTH:
                raise PastLimit(TOO_NESTED)
            level, is_quoted = int(levels[-1]), bool(quoted[-1])
            clipped = levels.clip(0, 255).astype(np.uint8)
            self.signs += signs.data
            self._levels += clipped.data
            self._comma_levels += (clipped * (signs == ord(","))).data
        self.is_balanced = level == 0

    def end(self, start: int) -> int:
        """The place of the bracket that closes the one at `start`."""
        end = self._levels.find(max(self._levels[start] - 1, 0), start)
        return len(self.signs) if end < 0 else end

    def shape(self, start: int) -> Shape:
        shape: list[int] = []
        while self.signs.startswith(b"[", start) and len(shape) <= MAX_AXES:
            end = self.end(start)
            first = item.start() if (item := _ITEM.search(self.signs, start + 1)) else end
            shape.append(self._comma_levels.count(self._levels[start], start, end) + (first < end))
            start = first
        return tuple(shape)


def _filled(tree: Any, arrays: Iterator[Unparsed]) -> Any:
    """Puts the arrays back, in the order of the text."""
    root = {"": tree}
    pending = [(root, "")]
    while pending:
        holder, key = pending.pop()
        if isinstance(value := holder[key], dict):
            pending += [(value, name) for name in reversed(value)]
        elif isinstance(value, list):
            holder[key] = next(arrays)
    return root[""]
