"""From files, folders and globs to tasks that carry their files' contents."""

import glob
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ratreal.analysis.sweep.journal import begins_as_rows
from ratreal.analysis.sweep.tasks import Files, Settings, Task, Unreadable
from ratreal.errors import RatrealError, located
from ratreal.examples import example_path
from ratreal.formats.arrays.weights import READERS
from ratreal.formats.equations.statements import sort_statements
from ratreal.formats.files import file_size, read_text
from ratreal.formats.grammar import syntax
from ratreal.formats.grammar.parser import parse
from ratreal.formats.load import weights_path
from ratreal.limits import check_bytes
from ratreal.text import listed

MAX_SENT_BYTES = 2 * 2**30
_TEXT_TYPES = (".rnn", ".ode")
_MODEL_TYPES = (*_TEXT_TYPES, *READERS)
_EMPTY_FOLDER = f"the folder holds no model. Check the path, and that its files end in {listed(_MODEL_TYPES)}."


@dataclass(frozen=True)
class Found:
    """The names of the models, of the weight files that `.rnn` files among them name, and of folders without any."""

    models: list[str]
    weights: set[str]
    empty_folders: list[str]

    @property
    def inputs(self) -> Iterator[Path]:
        return filter(os.path.exists, map(Path, [*self.models, *self.weights]))

    def tasks(self, equation: str | None, settings: Settings, output: Path) -> Iterator[Task]:
        folder = _working_folder(output)

        def task(name: str, source: Files | Unreadable) -> Task:
            if _path(name) != Path(name):  # a shipped example
                return Task(name, source, settings)
            origin = os.path.realpath(name), None if name.lower().endswith(_TEXT_TYPES) else equation
            return Task(name, source, settings, origin, "." if os.path.isabs(name) else folder)

        for name in self.models:
            try:
                source: Files | Unreadable = _read(_path(name), equation)
            except RatrealError as error:
                source = Unreadable(str(error))
            except OSError as error:
                source = Unreadable(f"cannot read it ({error.strerror}). Check the path and its permissions.")
            yield task(name, source)
        for name in self.empty_folders:
            yield task(name, Unreadable(_EMPTY_FOLDER))


def _working_folder(output: Path) -> str:
    try:
        return Path(os.path.relpath(os.getcwd(), os.path.dirname(os.path.realpath(output)))).as_posix()
    except ValueError:  # on another drive
        return os.getcwd()


def find(paths: object, has_equation: bool, outputs: Iterable[Path]) -> Found:
    """Each file once, under the first name that reaches it. Globs and folders leave out the sweep's own outputs."""
    # An output that may be a model stays among the inputs, and is refused as such.
    own = {real for real in map(os.path.realpath, outputs) if not _is_model(real) or begins_as_rows(real)}
    names: dict[str, str] = {}
    outside_folders: set[str] = set()
    empty: list[str] = []
    for given in _as_names(paths):
        matches = _matches(given, own)
        outside_folders.update(os.path.realpath(match) for match in matches if not os.path.isdir(match))
        reached = [name for match in matches for name in _models_in(match, own)]
        for name in reached:
            names.setdefault(os.path.realpath(name), os.path.normpath(name))
        if not reached:
            empty.append(os.path.normpath(given))
    if names and not any(os.path.lexists(_path(name)) for name in names.values()):
        raise RatrealError(f"{next(iter(names.values()))}: there is no such file, folder or match. Check the path.")
    weights = set(_weight_files(map(Path, names.values())))
    parts = set() if has_equation else weights - outside_folders
    return Found([name for real, name in names.items() if real not in parts], weights, list(dict.fromkeys(empty)))


def _weight_files(models: Iterable[Path]) -> Iterator[str]:
    for path in models:
        if directive := _weights_directive(path):
            with suppress(ValueError):  # a name that no file can have
                yield os.path.realpath(weights_path(directive, path.parent))


def _as_names(paths: object) -> list[str]:
    given = list(paths) if isinstance(paths, Iterable) and not isinstance(paths, str) else [paths]
    names = [os.fspath(path) if isinstance(path, os.PathLike) else path for path in given]
    if not all(isinstance(name, str) and name and "\0" not in name for name in names):
        raise RatrealError("a sweep takes names of files and folders, or globs. Write models in memory with save().")
    if "-" in names:
        raise RatrealError("a sweep resumes by the names of files, and standard input has none. Use 'ratreal check -'.")
    return [os.path.expanduser(str(name)) for name in names]


def _matches(given: str, own: set[str]) -> list[str]:
    """A name that matches nothing is kept, so that its row says so."""
    if os.path.lexists(given):
        return [given]
    return sorted(name for name in glob.iglob(given, recursive=True) if os.path.realpath(name) not in own) or [given]


def _is_model(name: str) -> bool:
    return name.lower().endswith(_MODEL_TYPES)


def _models_in(place: str, own: set[str]) -> Iterator[str]:
    if not os.path.isdir(place):
        yield place
        return
    unlisted: list[OSError] = []
    for parent, folders, files in os.walk(place, onerror=unlisted.append):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(files):
            path = os.path.join(parent, name)
            if not name.startswith(".") and _is_model(name) and os.path.realpath(path) not in own:
                yield path
    yield from (error.filename for error in unlisted)


def _path(name: str) -> Path:
    return Path(name) if os.path.isfile(name) else example_path(name) or Path(name)


def _weights_directive(path: Path) -> syntax.Directive | None:
    """Faults in the text are left for the worker to report."""
    if path.suffix.lower() == ".rnn":
        with suppress(RatrealError):
            directive = sort_statements(parse(read_text(path))).roles.get("weights")
            return directive if isinstance(directive, syntax.Directive) else None
    return None


def _read(path: Path, equation: str | None) -> Files:
    if (directive := _weights_directive(path)) is None:
        return Files(((path.name, _content(path)),), None if path.suffix.lower() in _TEXT_TYPES else equation)
    weights, text = weights_path(directive, path.parent), read_text(path)
    with located(directive.argument):
        content = _content(weights)
    # A worker lays the two files side by side, wherever the weights were kept here.
    text = text[: directive.offset] + text[directive.offset :].replace(directive.argument, weights.name, 1)
    return Files(((path.name, text.encode()), (weights.name, content)), None)


def _content(path: Path) -> bytes:
    if os.path.isdir(path):
        os.listdir(path)  # says why a folder could not be searched
    check_bytes(file_size(path), MAX_SENT_BYTES, "Check this file alone, with 'ratreal check'.")
    return path.read_bytes()
