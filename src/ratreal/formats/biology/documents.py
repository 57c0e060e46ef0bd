"""From the text of an SBML file to libSBML's model, with nothing fetched and nothing skipped."""

import re
from typing import Any
from xml.parsers import expat

import networkx

from ratreal.errors import PastLimit, RatrealError
from ratreal.extras import optional
from ratreal.limits import MAX_FORMULA_ELEMENTS, MAX_SBML_DEPTH, MAX_SBML_ELEMENTS

_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>'
_MATHML = "http://www.w3.org/1998/Math/MathML"
# These draw or annotate a model, and leave its equations alone.
_IDLE_PACKAGES = ("layout", "render", "groups")
_PACKAGE = re.compile(r"http://www\.sbml\.org/sbml/level3/version\d+/(\w+)/version\d+")
# libSBML's codes for faults in annotations, SBO terms, units and notes.
_IDLE_FAULTS = ((10307, 10309), (10311, 10311), (10401, 10599), (10701, 10805), (20401, 20499))
_NUMERALS = {"integer": r"[-+]?\d+", "rational": r"[-+]?\d+", "real": r"[-+]?(?:[\d.]+(?:[eE][-+]?\d+)?|(?i:inf|nan))"}
# Some tools write integers that libSBML's 32 bits cannot hold.
_LONG_INTEGER = re.compile(r"""(?<=cn) type=["']integer["'](?=>\s*-?\d{10})""")


def libsbml() -> Any:
    return optional("libsbml", "sbml", "reading SBML", "python-libsbml")


def open_document(text: str) -> Any:
    """Flattened, if it uses `comp`. Its model lives only as long as the document does."""
    text = _DECLARATION + re.sub(r"\A(\s*)<\?xml\b.*?\?>", r"\1", text, count=1, flags=re.DOTALL)
    outline = _XmlOutline(text)
    document = libsbml().readSBMLFromString(_LONG_INTEGER.sub("", text))
    _check_faults(document)
    if document.getLevel() < 2:
        raise RatrealError("SBML Level 1 is not supported. Export the model as Level 2 or 3.")
    if document.getModel() is None:
        raise RatrealError("this SBML file holds no model. Export it again.")
    if outline.submodels.number_of_edges():
        outline.check_flat_size()
        _flatten(document)
    return document


class _XmlOutline:
    """A first pass, which stops at whatever libSBML must not be given."""

    def __init__(self, text: str) -> None:
        self.submodels = networkx.MultiDiGraph()
        self._sizes: dict[str, int] = {}
        self._model, self._depth, self._count, self._formula_start = "", 0, 0, 0
        self._numeral: tuple[str, list[str]] | None = None
        self._parser = expat.ParserCreate(namespace_separator=" ")
        self._parser.StartDoctypeDeclHandler = self._refuse_doctype
        self._parser.StartElementHandler, self._parser.EndElementHandler = self._enter, self._leave
        self._parser.CharacterDataHandler = self._add_text
        try:
            self._parser.Parse(text, True)
        except expat.ExpatError as error:
            cause = expat.ErrorString(error.code)
            raise RatrealError(f"line {error.lineno}: this is not XML ({cause}). Export the model again.") from None

    def _fault(self, message: str) -> RatrealError:
        return RatrealError(f"line {self._parser.CurrentLineNumber}: {message}")

    def _refuse_doctype(self, *_: object) -> None:
        raise self._fault("a DOCTYPE is not supported, since it can name other files. Delete it.")

    def _enter(self, name: str, attributes: dict[str, str]) -> None:
        space, _, tag = name.rpartition(" ")
        if self._depth == 0 and tag != "sbml":
            raise self._fault(f"this XML holds <{tag:.40}>, and is not SBML. Export the model as SBML.")
        self._depth += 1
        self._count += 1
        if self._depth > MAX_SBML_DEPTH:
            raise PastLimit(f"elements are nested past the limit of {MAX_SBML_DEPTH:,}. Split the formula into rules.")
        _check_elements(self._count)
        if space == _MATHML:
            self._enter_formula(tag, attributes)
        elif self._depth == 1:
            self._check_required(attributes)
        elif package := _PACKAGE.fullmatch(space):
            self._enter_package(package[1], tag, {key.rpartition(" ")[2]: text for key, text in attributes.items()})
        elif self._depth == 2:
            self._model = ""
        self._sizes[self._model] = self._sizes.get(self._model, 0) + 1

    def _enter_formula(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "math":
            self._formula_start = self._count
        elif self._count - self._formula_start > MAX_FORMULA_ELEMENTS:
            raise PastLimit(f"a formula is past the limit of {MAX_FORMULA_ELEMENTS:,} elements. Split it into rules.")
        elif tag == "cn":
            if attributes.get("base", "10").strip() != "10":
                raise self._fault("a number in another base is not supported. Write it in base 10.")
            self._numeral = _NUMERALS.get(attributes.get("type", ""), _NUMERALS["real"]), []
        elif tag == "sep":
            self._check_numeral()

    def _add_text(self, text: str) -> None:
        if self._numeral is not None:
            self._numeral[1].append(text)

    def _check_numeral(self) -> None:
        """libSBML would read 1,5 as 1."""
        if self._numeral is not None:
            pattern, pieces = self._numeral
            if not re.fullmatch(pattern, text := "".join(pieces).strip()) or text.count(".") > 1:
                raise self._fault(f"{text!r:.40} is not a number of its type. Write decimals with a point.")
            pieces.clear()

    def _check_required(self, attributes: dict[str, str]) -> None:
        for name, value in attributes.items():
            space, _, key = name.rpartition(" ")
            if key == "required" and value.strip() in ("true", "1"):
                self._check_package(package[1] if (package := _PACKAGE.fullmatch(space)) else space)

    def _check_package(self, package: str) -> None:
        if package != "comp" and package not in _IDLE_PACKAGES:
            raise self._fault(f"the SBML package {package:.80} is not supported. Export the model without it.")

    def _enter_package(self, package: str, tag: str, attributes: dict[str, str]) -> None:
        self._check_package(package)
        if tag == "externalModelDefinition":
            raise self._fault("an external model definition is not supported. Flatten the model into one file.")
        if tag == "modelDefinition":
            self._model = attributes.get("id", "")
        if tag == "submodel":
            self.submodels.add_edge(self._model, attributes.get("modelRef", ""))

    def _leave(self, name: str) -> None:
        if name == f"{_MATHML} cn":
            self._check_numeral()
            self._numeral = None
        self._depth -= 1

    def check_flat_size(self) -> None:
        if not networkx.is_directed_acyclic_graph(self.submodels):
            raise RatrealError("a submodel contains itself. Break the circle of submodels.")
        sizes = dict(self._sizes)
        for model in reversed(list(networkx.topological_sort(self.submodels))):
            sizes[model] = sizes.get(model, 0) + sum(sizes[part] for _, part in self.submodels.out_edges(model))
            _check_elements(sizes[model])


def _check_elements(count: int) -> None:
    if count > MAX_SBML_ELEMENTS:
        raise PastLimit(f"the model is past the limit of {MAX_SBML_ELEMENTS:,} XML elements. Read a part of it.")


def _check_faults(document: Any) -> None:
    for fault in map(document.getError, range(document.getNumErrors())):
        is_idle = any(first <= fault.getErrorId() <= last for first, last in _IDLE_FAULTS)
        if (fault.isError() or fault.isFatal()) and not is_idle and fault.getPackage() not in _IDLE_PACKAGES:
            detail = " ".join(fault.getMessage().strip().rpartition("\n")[2].split()).rstrip(".")
            raise RatrealError(
                f"line {fault.getLine()}: this is not valid SBML ({fault.getShortMessage()}: {detail:.300}). "
                "Correct it, or export the model again."
            )


def _flatten(document: Any) -> None:
    options = libsbml().ConversionProperties()
    options.addOption("flatten comp", True)
    options.addOption("performValidation", False)
    options.addOption("abortIfUnflattenable", "none")
    if document.convert(options) != libsbml().LIBSBML_OPERATION_SUCCESS:
        document.getErrorLog().remove(libsbml().CompModelFlatteningFailed)  # which only announces the cause
        _check_faults(document)
        raise RatrealError("its submodels cannot be flattened. Flatten it with the tool that made it.")
