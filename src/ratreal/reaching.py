"""Following names through tables of what each one reads."""

from collections.abc import Iterable, Mapping


def reached(start: Iterable[str], *sources: Mapping[str, Iterable[str]]) -> set[str]:
    """The names, and all that they lead to at any depth."""
    found, pending = set(), list(start)
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            for table in sources:
                pending += table.get(name, ())
    return found
