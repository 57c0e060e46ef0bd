"""Small SBML files and PEtab problems, written from a few words, and the values of what is read from them."""

import math

import libsbml

from ratreal.expressions.expression import ARITHMETIC, evaluate

MATHML = "http://www.w3.org/1998/Math/MathML"
COMP = 'xmlns:comp="http://www.sbml.org/sbml/level3/version1/comp/version1" comp:required="true"'
LISTS = {
    "functionDefinition": "FunctionDefinitions",
    "compartment": "Compartments",
    "species": "Species",
    "parameter": "Parameters",
    "initialAssignment": "InitialAssignments",
    "assignmentRule": "Rules",
    "rateRule": "Rules",
    "algebraicRule": "Rules",
    "reaction": "Reactions",
    "event": "Events",
}


def mathml(formula):
    """From SBML's own infix notation, or from MathML."""
    if formula.startswith("<"):
        return f'<math xmlns="{MATHML}">{formula}</math>'
    return libsbml.writeMathMLToString(libsbml.parseL3Formula(formula)).partition("?>")[2]


def element(tag, content="", **attributes):
    texts = {key: str(value).lower() if isinstance(value, bool) else value for key, value in attributes.items()}
    listed = "".join(f' {key}="{text}"' for key, text in texts.items() if text is not None)
    return f"<{tag}{listed}>{content}</{tag}>"


def list_of(title, parts):
    return element(f"listOf{title}", "\n".join(parts)) if parts else ""


def compartment(name="cell", size=1):
    return element("compartment", id=name, size=size, constant=False)


def species(name, value, **attributes):
    start = {} if "initialAmount" in attributes else {"initialConcentration": value}
    usual = {"compartment": "cell", "hasOnlySubstanceUnits": False, "boundaryCondition": False, "constant": False}
    return element("species", id=name, **usual | start | attributes)


def parameters(**values):
    return [element("parameter", id=name, value=value, constant=False) for name, value in values.items()]


def rule(name, formula):
    return element("assignmentRule", mathml(formula), variable=name)


def rate_rule(name, formula):
    return element("rateRule", mathml(formula), variable=name)


def initially(name, formula):
    return element("initialAssignment", mathml(formula), symbol=name)


def function(name, formula):
    return element("functionDefinition", mathml(formula), id=name)


def reaction(name, reactants, products, law, local=None, **attributes):
    def side(title, counts):
        named = [(key.partition(":"), count) for key, count in counts.items()]
        references = [
            element("speciesReference", species=key[0], id=key[2] or None, stoichiometry=count, constant=False)
            for key, count in named
        ]
        return list_of(title, references)

    own = [element("localParameter", id=key, value=value) for key, value in (local or {}).items()]
    kinetics = element("kineticLaw", mathml(law) + list_of("LocalParameters", own)) if law else ""
    content = side("Reactants", reactants) + side("Products", products) + kinetics
    return element("reaction", content, id=name, reversible=False, **attributes)


def event(name, trigger, assignments, more="", at_trigger=True, initial=True):
    content = element("trigger", mathml(trigger), initialValue=initial, persistent=True) + more
    jumps = [element("eventAssignment", mathml(formula), variable=key) for key, formula in assignments.items()]
    return element("event", content + list_of("EventAssignments", jumps), id=name, useValuesFromTriggerTime=at_trigger)


def lists(*parts):
    grouped = {title: [] for title in LISTS.values()}
    for part in parts:
        grouped[LISTS[part[1:].replace(">", " ").partition(" ")[0]]].append(part)
    return "\n".join(list_of(title, members) for title, members in grouped.items())


def document(content, version=2, spaces=""):
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        f'<sbml xmlns="http://www.sbml.org/sbml/level3/version{version}/core" level="3" version="{version}" {spaces}>'
        f"\n{content}\n</sbml>\n"
    )


def sbml(*parts, version=2, **attributes):
    return document(element("model", lists(*parts), **attributes), version)


CONVERSION = (
    compartment(),
    species("A", 2),
    species("B", 0),
    *parameters(k=0.5, u=1),
    reaction("turn", {"A": 1}, {"B": 1}, "cell*u*k*A"),
)


def write_problem(folder, version=1, model=CONVERSION, **tables):
    """The tables have | between cells, and " / " between rows."""
    usual = {
        "parameter": "parameterId|lowerBound|upperBound|nominalValue|estimate / k|0.01|100|0.25|1",
        "observable": "observableId|observableFormula|noiseFormula / y|B|1",
    }
    if version == 1:
        usual["condition"] = "conditionId|u / c|3"
        usual["measurement"] = "observableId|simulationConditionId|time|measurement / y|c|1|0.5"
    else:
        usual["measurement"] = "observableId|experimentId|time|measurement / y||1|0.5"
    (folder / "model.xml").write_text(sbml(*model))
    for kind, text in (usual | tables).items():
        (folder / f"{kind}s.tsv").write_text(text.replace(" / ", "\n").replace("|", "\t") + "\n")
    files = [f"{kind}_files: [{kind}s.tsv]" for kind in usual | tables if kind != "parameter"]
    if version == 1:
        lines = ["format_version: 1", "parameter_file: parameters.tsv", "problems:", "- sbml_files: [model.xml]"]
        lines += [f"  {line}" for line in files]
    else:
        lines = ["format_version: 2.0.0", "parameter_files: [parameters.tsv]", *files]
        lines.append("model_files: {model: {language: sbml, location: model.xml}}")
    (folder / "problem.yaml").write_text("\n".join(lines) + "\n")
    return folder / "problem.yaml"


SWITCHES = {">": lambda z: z > 0, ">=": lambda z: z >= 0, "floor": math.floor}
SWITCHES["factorial"] = lambda z: math.factorial(math.floor(z))


def value_of(study, formula, **values):
    """In floating point, at the nominal parameters and default settings unless `values` has others."""
    switches = {switch.name: switch for switch in study.switches}

    def step_value(step, operands):
        if step.operation == "symbol" and step.detail in switches:
            return int(SWITCHES[switches[step.detail].kind](value_of(study, switches[step.detail].argument, **values)))
        if step.operation == "symbol" and step.detail in study.settings and step.detail not in values:
            return value_of(study, study.settings[step.detail], **values)
        if step.operation == "symbol":
            return float({**study.nominal, **values}[step.detail])
        if step.operation in ARITHMETIC:
            return ARITHMETIC[step.operation](*operands)
        if step.operation == "^":
            return operands[0] ** step.detail
        if not operands:
            return math.pi if step.operation == "pi" else float(step.rational)
        return getattr(math, step.operation)(*operands)

    return evaluate([formula], step_value)[0]


def values_of(study, formulas, **values):
    return {name: value_of(study, formula, **values) for name, formula in formulas.items()}


def rates(study, **values):
    return values_of(study, dict(zip(study.model.states, study.model.modes[0].rates, strict=True)), **values)


def starts(study, **values):
    return values_of(study, dict(zip(study.model.states, study.model.initial, strict=True)), **values)
