"""Imports run one way. Those inside functions and under TYPE_CHECKING count too."""

import ast
from pathlib import Path

import networkx as nx

SOURCE = Path(__file__).parents[1] / "src"
# A part imports from itself and from the layers above it. Any other top-level module is in the first.
LAYERS = [
    set(),
    {"models"},
    {"trials"},
    {"formats", "jets", "numeric", "symbolic"},
    {"plots"},
    {"analysis"},
    {"activations", "interop", "maps", "strategies"},
    {""},  # the package itself
    {"cli"},
    {"__main__"},
]


def imported_by(text, modules):
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports are absolute"
            names = (f"{node.module}.{alias.name}" for alias in node.names if alias.name != "__version__")
            yield from (name if name in modules else node.module for name in names)


def import_graph():
    files = {".".join(path.relative_to(SOURCE).with_suffix("").parts): path for path in SOURCE.rglob("*.py")}
    modules = {name.removesuffix(".__init__"): path for name, path in files.items()}
    graph = nx.DiGraph(
        (name, target)
        for name, path in modules.items()
        for target in imported_by(path.read_text(encoding="utf-8"), modules)
        if target in modules
    )
    return nx.relabel_nodes(graph, lambda name: name.partition(".")[2])


GRAPH = import_graph()


def runs_backwards(importer, imported):
    parts = [name.partition(".")[0] for name in (importer, imported)]
    own, other = (next((depth for depth, layer in enumerate(LAYERS) if part in layer), 0) for part in parts)
    return own < other or (0 < own == other and parts[0] != parts[1])


def test_the_reader_sees_hidden_imports_and_the_rule_rejects_them():
    text = "def f():\n    from ratreal.jets import field\nif TYPE_CHECKING:\n    import ratreal.cli\n"
    assert set(imported_by(text, {"ratreal.jets.field"})) == {"ratreal.jets.field", "ratreal.cli"}
    assert runs_backwards("models.network", "formats.load")
    assert runs_backwards("jets.field", "numeric.flows")
    assert runs_backwards("text", "models.network")
    assert not runs_backwards("analysis.check", "jets.field")


def test_each_part_imports_only_from_earlier_layers():
    assert GRAPH.has_edge("analysis.check", "analysis.network_check")
    assert [edge for edge in GRAPH.edges if runs_backwards(*edge)] == []


def test_no_modules_import_each_other():
    assert [cycle for cycle in nx.strongly_connected_components(GRAPH) if len(cycle) > 1] == []


def test_the_verifier_of_networks_never_reaches_the_engine():
    assert [name for name in nx.descendants(GRAPH, "analysis.network_verify") if name.startswith("jets")] == []


def test_the_verifier_of_ode_models_expands_its_own_series():
    assert not GRAPH.has_edge("analysis.ode.replay", "jets.ode.jet")
