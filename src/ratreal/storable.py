"""The mark of a class whose pickles hold its stored form."""

from importlib import import_module
from typing import Any, TypeVar

Class = TypeVar("Class", bound=type)


def storable(cls: Class) -> Class:
    """Objects of this class and its subclasses pickle by public name, so a public module must export it."""
    cls.__reduce_ex__ = _reduce  # type: ignore[method-assign, assignment]
    return cls


def _reduce(self: object, protocol: int) -> Any:
    if not type(self).__module__.startswith("ratreal."):  # a user's subclass
        return object.__reduce_ex__(self, protocol)
    # Imported late: it knows every public class, and nothing but pickling and copying needs it.
    pickles = import_module("ratreal.pickles")
    return pickles.restore, import_module("ratreal.pickles.forms").stored_form(self)
