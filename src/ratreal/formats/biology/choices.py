"""What a user chooses for an SBML model that has no PEtab problem to say it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields

from ratreal.errors import RatrealError, located
from ratreal.limits import MAX_TEXT_BYTES, check_bytes

SBML_TYPES, PETAB_TYPES = (".xml", ".sbml"), (".yaml", ".yml")
Listed = str | Iterable[str] | Mapping[str, object] | None


@dataclass(frozen=True)
class SbmlChoices:
    """The outputs, as FORMULA or NAME=FORMULA; the only unknowns; and what is fixed, as NAME or NAME=VALUE."""

    observe: tuple[str, ...] | None = None
    unknown: tuple[str, ...] | None = None
    fix: tuple[str, ...] | None = None

    @staticmethod
    def of(observe: Listed = None, unknown: Listed = None, fix: Listed = None) -> "SbmlChoices":
        """Each is text with commas, a list of such texts, or a dictionary for those with an =."""
        return SbmlChoices(_items("observe", observe), _items("unknown", unknown), _items("fix", fix))

    @property
    def given(self) -> list[str]:
        return [field.name for field in fields(self) if getattr(self, field.name) is not None]

    def check_observed(self) -> None:
        if self.observe is None:
            raise RatrealError("an SBML file does not say what is measured. List that, as in --observe A,B+C.")

    def check_unused(self) -> None:
        """For a file that is not SBML."""
        for option in self.given:
            raise RatrealError(
                f"{option} is for an SBML file. Other models and PEtab problems state their own outputs and unknowns."
            )


NO_CHOICES = SbmlChoices()


def _items(option: str, given: Listed) -> tuple[str, ...] | None:
    if given is None:
        return None
    if isinstance(given, Mapping):
        given = [f"{name}={value}" for name, value in given.items()]
    texts = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    with located(option):
        if not all(isinstance(text, str) for text in texts):
            raise RatrealError(f"{given!r:.40} is not text. Give names or formulas, as in 'A,B'.")
        check_bytes(sum(map(len, texts)), MAX_TEXT_BYTES, "List fewer.")
    return tuple(item for text in texts for item in _split(text))


def _split(text: str) -> list[str]:
    """At the commas, semicolons and line ends that no bracket holds.

    >>> _split("A, max(B, 1); C,")
    ['A', 'max(B, 1)', 'C']
    """
    items, depth, start = [], 0, 0
    for place, letter in enumerate(text):
        depth += (letter == "(") - (letter == ")")
        if letter in ",;\n" and depth <= 0:
            items.append(text[start:place])
            start = place + 1
    return [item.strip() for item in (*items, text[start:]) if item.strip()]
