"""Weight files. Opening one lists its keys; a key's numbers are read only when it is named."""

import json
import math
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import IO, Any

import numpy as np

from ratreal.errors import RatrealError, is_out_of_memory, located
from ratreal.formats.arrays.checkpoints import open_checkpoint
from ratreal.formats.arrays.outlines import Unparsed, check_numbers, check_rows, outline
from ratreal.formats.arrays.trees import Contents, leaves, shapes_of
from ratreal.formats.files import file_size, unique_keys
from ratreal.formats.json_text import json_bytes, parse_json
from ratreal.limits import MAX_ARCHIVE_BYTES, check_bytes, check_shape, shape_text
from ratreal.models.conversion import as_exact
from ratreal.models.exact import Exact, Shape

_LONGEST_SAFETENSORS_HEADER = 10**8
_LISTED_KEYS = 24
_WANTED_JSON = 'an object such as {"A": [[1, 0], [0, 1]]}'


@dataclass
class Weights:
    path: Path
    shapes: dict[str, Shape]
    _read: Callable[[str], Any]
    _check: Callable[[str], None]
    _arrays: dict[str, Exact] = field(default_factory=dict)

    def array(self, key: str) -> Exact:
        if key not in self._arrays:
            with located(f"key {key!r}"):
                self._arrays[key] = as_exact(self._stored(key))
        return self._arrays[key]

    def check_limits(self, keys: Iterable[str]) -> None:
        """Refuse a key that is past the limits before any other is read."""
        keys = list(dict.fromkeys(keys))
        for check in (lambda key: check_shape(self.shapes[key]), self._check):
            for key in keys:
                with located(f"key {key!r}"):
                    check(key)

    def text(self, key: str) -> Any:
        """A stored string, which NumPy and MATLAB wrap in an array."""
        with located(f"key {key!r}"):
            value = self._stored(key)
        value = value.item() if isinstance(value, np.ndarray) and value.size == 1 else value
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    def _stored(self, key: str) -> Any:
        check_shape(self.shapes[key])
        with _damage_reported():
            return self._read(key)

    def listing(self, separator: str) -> str:
        entries = [f"{key!r:.80} ({shape_text(shape)})" for key, shape in list(self.shapes.items())[:_LISTED_KEYS]]
        extra = len(self.shapes) - len(entries)
        return separator.join([*entries, f"and {extra} more"] if extra else entries)


def open_weights(path: Path) -> Weights:
    file_size(path)
    reader = READERS.get(path.suffix.lower())
    if reader is None:
        raise RatrealError(f"the file type {path.suffix!r} is unknown. Weights can be in {', '.join(READERS)}.")
    with _damage_reported():
        return Weights(path, *reader(path))


@contextmanager
def _damage_reported() -> Iterator[None]:
    """The format libraries raise almost anything on a damaged file."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (RatrealError, MemoryError):
        raise
    except Exception as error:
        if is_out_of_memory(error):
            raise MemoryError from None
        detail = str(error).partition("\n")[0][:120] or type(error).__name__
        raise RatrealError(
            f"the file is truncated, damaged, or not what its extension says ({detail}). Save or copy it again."
        ) from None


def _json(path: Path) -> Contents:
    tree = outline(content := json_bytes(path))
    parts = leaves([] if isinstance(tree, Unparsed) else tree, _WANTED_JSON)
    parsed = cache(lambda: leaves(parse_json(content), _WANTED_JSON))

    def check(key: str) -> None:
        check_rows(parts[key])
        check_numbers(parts[key])

    return Contents(shapes_of(parts), lambda key: parsed()[key], check)


def npy_header(file: IO[bytes]) -> tuple[Shape, np.dtype[Any]]:
    is_short = np.lib.format.read_magic(file) == (1, 0)
    shape, _, dtype = (np.lib.format.read_array_header_1_0 if is_short else np.lib.format.read_array_header_2_0)(file)
    return shape, dtype


def _npz(path: Path) -> Contents:
    headers = {}
    with zipfile.ZipFile(path) as archive:
        members = unique_keys((info.filename.removesuffix(".npy"), info) for info in archive.infolist())
        for key, info in members.items():
            with archive.open(info) as member:
                headers[key] = npy_header(member)

    def read(key: str) -> Any:
        shape, dtype = headers[key]
        if dtype.hasobject:
            raise RatrealError("it holds pickled Python objects, which are never loaded. Save it as numbers.")
        check_bytes(members[key].file_size, MAX_ARCHIVE_BYTES, "Check a smaller network.")
        if math.prod(shape) * dtype.itemsize > members[key].file_size:
            raise EOFError("the header promises more data than there is")
        with zipfile.ZipFile(path) as archive, archive.open(members[key]) as member:
            return np.lib.format.read_array(member, allow_pickle=False)

    return Contents({key: header[0] for key, header in headers.items()}, read)


def _mat(path: Path) -> Contents:
    from scipy.io import loadmat, whosmat

    try:
        variables = whosmat(path)
    except NotImplementedError:
        raise RatrealError("MATLAB's v7.3 format is not read. Save it with: save('file.mat', '-v7')") from None
    kinds = {name: kind for name, _, kind in variables}

    def read(key: str) -> Any:
        if kinds[key] in ("struct", "cell", "object", "function"):
            raise RatrealError(f"it is a {kinds[key]}. Save its fields as variables: save(file, '-struct', name)")
        return loadmat(path, variable_names=[key])[key]

    return Contents({name: tuple(shape) for name, shape, _ in variables}, read)


def _safetensors(path: Path) -> Contents:
    # The library maps the whole file before it tells a shape, so the header is read here.
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        if length > min(file_size(path), _LONGEST_SAFETENSORS_HEADER):
            raise EOFError("the header is longer than it can be")
        headers = {key: entry for key, entry in json.loads(file.read(length)).items() if key != "__metadata__"}

    def read(key: str) -> Any:
        import safetensors

        library: Any = safetensors
        shape, dtype = shapes[key], headers[key]["dtype"]
        if dtype.startswith(("F4", "F6_", "F8_")):
            raise RatrealError(f"the type {dtype} is not read. Save it as float32.")
        with library.safe_open(path, framework="np") as file:
            if dtype != "BF16":
                return file.get_tensor(key)
        # NumPy has no bfloat16, the upper half of a float32. The library has checked the offsets.
        halves = np.fromfile(path, "<u2", math.prod(shape), offset=8 + length + headers[key]["data_offsets"][0])
        return (halves.astype(np.uint32) << 16).view(np.float32).reshape(shape)

    shapes = {key: tuple(map(int, headers[key]["shape"])) for key in sorted(headers)}
    return Contents(shapes, read)


READERS = {
    ".json": _json,
    ".npz": _npz,
    ".mat": _mat,
    ".safetensors": _safetensors,
    ".pt": open_checkpoint,
    ".pth": open_checkpoint,
    ".pkl": open_checkpoint,
    ".ckpt": open_checkpoint,
}
