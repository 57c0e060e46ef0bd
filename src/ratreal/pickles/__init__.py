"""Pickles that outlast a release.

A pickle of a model or result names one function, `restore`, and holds the public name of each class with its stored
form. `pickle.load` opens it. `load` also opens the pickles of release 0.1.0.
"""

import os
from pathlib import Path
from typing import Any

from ratreal.errors import RatrealError, located
from ratreal.pickles import forms

__all__ = ["load", "restore"]


def restore(name: str, version: int, data: dict[str, Any]) -> Any:
    """The object of the public class `name` whose stored form is `data`. Pickles call this; programs need not."""
    return forms.restored(name, version, data)


def load(path: str | os.PathLike[str]) -> Any:
    """What a pickle of this release or of 0.1.0 holds: models and results, alone or in lists, dictionaries and sets.

    Unlike `pickle.load`, it builds nothing but those, numbers, arrays and SymPy symbols, and refuses a file that
    names any other class or function. A result says what it said when it was saved: `ratreal.verify` rechecks it.
    """
    from ratreal.formats.files import file_size
    from ratreal.pickles.migration import BUILDERS
    from ratreal.pickles.restricted import unpickled

    if not isinstance(path, str | os.PathLike):
        raise RatrealError(f"{path!r:.40} is not a path. Name the pickle's file.")
    with located(path):
        file_size(Path(path))
        with open(path, "rb") as file:
            return unpickled(file, BUILDERS)
