"""The numbers of ordinary dense tensors, taken straight from the file that `torch.save` wrote."""

import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ratreal.models.rings import Array

# NumPy has no bfloat16, so its bits are read as integers.
_TYPES = {
    "torch.DoubleStorage": "<f8",
    "torch.FloatStorage": "<f4",
    "torch.HalfStorage": "<f2",
    "torch.BFloat16Storage": "<u2",
    "torch.LongStorage": "<i8",
    "torch.IntStorage": "<i4",
    "torch.ShortStorage": "<i2",
    "torch.CharStorage": "i1",
    "torch.ByteStorage": "u1",
    "torch.BoolStorage": "?",
}


class Unusual(Exception):
    """This is for PyTorch to read."""


@dataclass(frozen=True)
class Storage:
    """A flat array outside the pickle, which tensors view. `kind` is the name of its class."""

    kind: str
    key: str

    @property
    def dtype(self) -> np.dtype[np.generic]:
        if self.kind not in _TYPES:
            raise Unusual
        return np.dtype(_TYPES[self.kind])


StorageReader = Callable[[Storage], bytes]


def dense(read: StorageReader, storage: Storage, offset: int, shape: Sequence[int], strides: Sequence[int]) -> Array:
    """Floats of 16 bits become float32."""
    size = storage.dtype.itemsize
    # NumPy refuses a view that reaches outside its buffer.
    view = np.ndarray(shape, storage.dtype, read(storage), offset * size, [stride * size for stride in strides])
    if view.dtype == "<u2":
        return from_bfloat16(view)
    return view.astype(np.float32) if view.dtype == "<f2" else view


def from_bfloat16(bits: Array) -> Array:
    """It is the upper half of a float32."""
    return np.asarray(bits.astype(np.uint32) << 16).view(np.float32)


def archive_reader(path: Path, folder: str) -> StorageReader:
    def read(storage: Storage) -> bytes:
        with zipfile.ZipFile(path) as archive:
            if (order := f"{folder}/byteorder") in archive.namelist() and archive.read(order) != b"little":
                raise Unusual
            return archive.read(f"{folder}/data/{storage.key}")

    return read


def legacy_reader(path: Path, start: int, keys: Sequence[str], storages: Mapping[str, Storage]) -> StorageReader:
    """From `start` on, the file has the storage of each key: a count of 8 bytes, and so many entries."""

    def read(storage: Storage) -> bytes:
        places, place = {}, start
        with path.open("rb") as file:
            for key in keys:
                if key not in storages:
                    raise Unusual
                file.seek(place)
                size = int.from_bytes(file.read(8), "little") * storages[key].dtype.itemsize
                places[key], place = (place + 8, size), place + 8 + size
            if place > path.stat().st_size:
                raise EOFError("the storages end early")
            file.seek(places[storage.key][0])
            return file.read(places[storage.key][1])

    return read
