"""From the text of an SBML file to libSBML's model, with nothing fetched and nothing skipped."""

import re
from typing import Any
from xml.parsers import expat

import networkx

from ratreal.errors import PastLimit, RatrealError
from ratreal.extras import optional
from ratreal.limits import MAX_SBML_DEPTH, MAX_SBML_ELEMENTS

_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>'
# These draw or annotate a model, and leave its equations alone.
_IDLE_PACKAGES = ("layout", "render", "groups")
_PACKAGE = re.compile(r"http://www\.sbml\.org/sbml/level3/version\d+/(\w+)/version\d+")
# libSBML's codes for faults in annotations, SBO terms, units and notes.
_IDLE_FAULTS = (range(10307, 10310), range(10311, 10312), range(10401, 10600), range(10701, 10806))


def libsbml() -> Any:
    return optional("libsbml", "sbml", "reading SBML", "python-libsbml")


def open_document(text: str) -> Any:
    """Flattened, if it uses `comp`. Its model lives only as long as the document does."""
    text = _DECLARATION + re.sub(r"\A(\s*)<\?xml\b.*?\?>", r"\1", text, count=1, flags=re.DOTALL)
    outline = _XmlOutline(text)
    document = libsbml().readSBMLFromString(text)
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
        self._model, self._depth, self._count = "", 0, 0
        self._parser = expat.ParserCreate(namespace_separator=" ")
        self._parser.StartDoctypeDeclHandler = self._refuse_doctype
        self._parser.StartElementHandler, self._parser.EndElementHandler = self._enter, self._leave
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
        if package := _PACKAGE.fullmatch(space):
            self._enter_package(package[1], tag, {key.rpartition(" ")[2]: text for key, text in attributes.items()})
        elif self._depth == 2:
            self._model = ""
        self._sizes[self._model] = self._sizes.get(self._model, 0) + 1

    def _enter_package(self, package: str, tag: str, attributes: dict[str, str]) -> None:
        if package != "comp" and package not in _IDLE_PACKAGES:
            raise self._fault(f"the SBML package {package} is not supported. Export the model without it.")
        if tag == "externalModelDefinition":
            raise self._fault("an external model definition is not supported. Flatten the model into one file.")
        if tag == "modelDefinition":
            self._model = attributes.get("id", "")
        if tag == "submodel":
            self.submodels.add_edge(self._model, attributes.get("modelRef", ""))

    def _leave(self, _: str) -> None:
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
        if (fault.isError() or fault.isFatal()) and not any(fault.getErrorId() in codes for codes in _IDLE_FAULTS):
            detail = " ".join(fault.getMessage().strip().splitlines()[-1].split()).rstrip(".")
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
        _check_faults(document)
        raise RatrealError("its submodels cannot be flattened. Flatten it with the tool that made it.")
