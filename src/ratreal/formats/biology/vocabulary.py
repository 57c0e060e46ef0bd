"""What the names in a typed formula mean."""

from collections.abc import Collection, Sequence
from difflib import get_close_matches

from ratreal.errors import RatrealError
from ratreal.expressions.expression import PI, Expression, symbol, symbols_in
from ratreal.formats.biology.infix import parse_formula
from ratreal.formats.biology.sbml import SbmlModel
from ratreal.formats.biology.tables import PetabRow, by_identifier
from ratreal.models.terms import TIME, replaced

# Unless the model has something of that name.
_BUILT_IN = {"time": symbol(TIME), "t": symbol(TIME), "pi": PI}


class Vocabulary:
    """The names of a model, as it grows by a problem's own, and their aliases in PEtab's mapping table."""

    def __init__(self, model: SbmlModel, mapping: Sequence[PetabRow] = ()) -> None:
        self.model = model
        rows = by_identifier(mapping, "petabEntityId")
        self._aliases = {name: row["modelEntityId"] for name, row in rows.items() if row["modelEntityId"]}
        for name, target in self._aliases.items():
            if target != name and target not in self:
                raise rows[name].fault("modelEntityId", self.why_unknown(target))
            if target != name and name in self:
                raise rows[name].fault("petabEntityId", f"the model has its own {name}. Choose another alias.")

    def __contains__(self, name: str) -> bool:
        return name in self.model.starts or name in self.model.rules

    def meant(self, name: str) -> str:
        return self._aliases.get(name, name)

    def parsed(self, text: str) -> Expression:
        formula = parse_formula(text)
        meanings = {
            name: symbol(self.meant(name)) if name in self._aliases else _BUILT_IN[name]
            for name in symbols_in([formula])
            if name in self._aliases or (name in _BUILT_IN and name not in self)
        }
        return replaced(formula, meanings) if meanings else formula

    def formula(self, text: str) -> Expression:
        self.check_names(formula := self.parsed(text))
        return formula

    def check_names(self, formula: Expression, placeholders: Collection[str] = ()) -> None:
        for name in symbols_in([formula]):
            if name not in self and name != TIME and name not in placeholders:
                raise RatrealError(self.why_unknown(name))

    def why_unknown(self, name: str) -> str:
        if name in self.model.local_names:
            return f"{name} is local to a reaction. Call it {self.model.local_names[name]}."
        names = sorted(self.model.names)
        in_other_case = [known for known in names if known.lower() == name.lower()]
        close = in_other_case or get_close_matches(name[:100], names, 1, 0.75)
        remedy = f"Did you mean {close[0]}?" if close else "Use an id, not a display name."
        return f"{name:.60} is not a species, parameter, compartment or reaction. {remedy}"
