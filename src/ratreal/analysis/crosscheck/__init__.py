"""Checking the algebra by numbers: the network by composition, against its embeddings by Runge-Kutta."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ratreal.analysis.crosscheck.unseen import check_unseen
from ratreal.analysis.embed import Embedding, embed, has_free_inputs
from ratreal.errors import RatrealError
from ratreal.exact.rings import Array
from ratreal.models.kinds import require_network
from ratreal.models.network import Network, has_kinks, replaced
from ratreal.numeric.embedded import FloatEmbedding, output_derivatives
from ratreal.numeric.networks import in_floats
from ratreal.numeric.probes import ProbeComparison, Tally, Window, disturbed, patterns, random_windows, side_by_side
from ratreal.seeds import resolve_seed
from ratreal.storable import storable
from ratreal.symbolic.embeddings import KINDS
from ratreal.text import cause_of, filled
from ratreal.watch import Watch

_FLOOR, _FLOOR_WITH_KINKS = 1e-9, 1e-6
_MOST_VALUES, _DRAWN_VALUES = 8, 3


@storable
@dataclass(frozen=True, kw_only=True, repr=False)
class Crosscheck:
    """Numerical evidence, not proof. `notes` says what could not be compared."""

    seed: int
    comparisons: tuple[ProbeComparison, ...]
    notes: tuple[str, ...]

    @property
    def agree(self) -> bool:
        return all(comparison.agree for comparison in self.comparisons)

    def to_json(self) -> dict[str, Any]:
        """What `ratreal crosscheck --json` prints."""
        comparisons = [{**asdict(comparison), "agree": comparison.agree} for comparison in self.comparisons]
        return {
            "format": 1,
            "agree": self.agree,
            "seed": self.seed,
            "comparisons": comparisons,
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        lines = [f"{'':46}{'discrepancy':>11}{'tolerance':>11}"]
        for row in self.comparisons:
            figures = f"{row.discrepancy:11.1e}{row.tolerance:11.1e}  {'ok' if row.agree else 'DISAGREES'}"
            lines.append(f"{row.subject:13}{row.claim:33}{figures if row.samples else '   too sensitive to tell'}")
        kept, lost = (sum(getattr(row, name) for row in self.comparisons) for name in ("samples", "set_aside"))
        aside = f"; {lost:,} more were set aside, where chaos or saturation hides the answer" if lost else ""
        compared = "All" if all(row.samples for row in self.comparisons) else "Those that could be compared"
        verdict = f"{compared} agree" if self.agree else "They DISAGREE"
        paragraphs = [*self.notes, f"{verdict}, numerically, on {kept:,} samples{aside}. Seed {self.seed}."]
        return "\n".join([*lines, "", filled(*paragraphs)])


def crosscheck(
    model: Network,
    *,
    embeddings: Iterable[Embedding] | None = None,
    seed: int | None = None,
    progress: Callable[[str], None] | None = None,
) -> Crosscheck:
    """Integrate a network and its embeddings by independent methods under random switching, and compare.

    It compares F(x(t)) with v(t), the outputs (for R_aux, their derivatives) and the first
    integrals, and moves x0 along the directions that `check` finds unobservable. `embeddings` gives
    the ones to test; by default they are all that the network has.

    >>> from ratreal import Network
    >>> crosscheck(Network(A=[[1, 1], [2, 0]], B=[-1, 1], C=[-1, 1], inputs=[0, 1], x0=[0, 0]), seed=7).agree
    True
    """
    require_network(model, "crosscheck")
    seed = resolve_seed(seed)
    rng, watch, network = np.random.default_rng(seed), Watch(None, progress), in_floats(model)
    tally = Tally(_FLOOR_WITH_KINKS if has_kinks(model) else _FLOOR)
    notes: list[str] = []
    x0 = rng.uniform(-1, 1, model.states) if network.x0 is None else network.x0

    watch.begin("network")
    windows = random_windows(network, x0, rng)
    for _, composed, solved in side_by_side(network, network.field, lambda x: x, (x0, x0), windows, rng, watch):
        tally.compare("network", "composition = Runge-Kutta", composed, solved)
    chosen = _embeddings(model, rng, notes, watch) if embeddings is None else _fitting(model, embeddings)
    for subject, embedding in chosen:
        watch.begin(f"{embedding.kind} embedding")
        own_windows = windows if subject is model else random_windows(in_floats(subject), x0, rng)
        _check_embedding(subject, embedding, x0, own_windows, tally, rng, watch)
    watch.begin("unobservable directions")
    notes += check_unseen(model, x0, windows, tally, rng, watch)
    comparisons = tuple(tally.comparisons())
    notes += [f"Too sensitive to compare: {row.subject}, {row.claim}." for row in comparisons if not row.samples]
    return Crosscheck(seed=seed, comparisons=comparisons, notes=tuple(dict.fromkeys(notes)))


def _embeddings(
    model: Network, rng: np.random.Generator, notes: list[str], watch: Watch
) -> Iterator[tuple[Network, Embedding]]:
    listed = model
    if has_free_inputs(model):
        listed = replaced(model, inputs=rng.integers(-8, 9, (_DRAWN_VALUES, model.input_count)) / 8)
    elif model.inputs is not None and len(model.inputs) > _MOST_VALUES:
        listed = replaced(model, inputs=model.inputs[rng.choice(len(model.inputs), _DRAWN_VALUES, replace=False)])
    for kind in KINDS:
        watch.begin(f"building the {kind} embedding")
        subject = model if kind == "reduced" else listed
        try:
            embedding = embed(subject, kind=kind)
        except RatrealError as error:
            notes.append(f"Not compared: {cause_of(error)}.")
            continue
        if subject is not model:
            notes.append(f"The full and aux embeddings are for {_DRAWN_VALUES} input values drawn at random.")
        yield subject, embedding


def _fitting(model: Network, embeddings: Any) -> Iterator[tuple[Network, Embedding]]:
    def shape(network: Network) -> tuple[Any, ...]:
        values = None if network.inputs is None else network.inputs.fractions().tolist()
        return network.states, network.input_count, network.output_count, values, network.activation.system is None

    for embedding in embeddings if isinstance(embeddings, Iterable) else [embeddings]:
        if not isinstance(embedding, Embedding) or shape(embedding.network) != shape(model):
            raise RatrealError(
                "embeddings: one is not of a network with these states, inputs and outputs. Use ratreal.embed(model)."
            )
        yield model, embedding


def _check_embedding(
    model: Network,
    embedding: Embedding,
    x0: Array,
    windows: list[Window],
    tally: Tally,
    rng: np.random.Generator,
    watch: Watch,
) -> None:
    network, kind = in_floats(model), embedding.kind
    integrals = [(integral.function, integral.value) for integral in embedding.first_integrals]
    system = FloatEmbedding(embedding.system, embedding.map, integrals, model.states)
    v0 = system.lift(x0) if system.initial is None or model.x0 is None else system.initial
    for u, x, v in side_by_side(network, system.field, system.lift, (x0, v0), windows, rng, watch):
        tally.compare(kind, "F(x(t)) = v(t)", system.lift(x), v)
        with np.errstate(all="ignore"):
            expected = output_derivatives(network, x) if kind == "aux" else network.outputs(x, u)
        tally.compare(kind, "derivative map" if kind == "aux" else "equal outputs", expected, system.outputs(v, u))
        tally.compare_to_levels(kind, "first integrals", system.levels, system.integrals(v))
    # A field so wrong that no solver follows it, or wrong only away from x0's orbit, shows at single points.
    reach = 1 + np.abs(network.A).sum(axis=1).max(initial=0)
    for u, _ in windows:
        x = disturbed(rng.uniform(-1, 1, model.states) / reach, patterns(rng, model.states))
        v = disturbed(system.lift(x), patterns(rng, len(v0)))
        with np.errstate(all="ignore"):
            # Nothing saturates here, so a field that is not finite is wrong, not merely too sensitive.
            field = np.nan_to_num(system.field(v, u), nan=1e300, posinf=1e300, neginf=1e300)
            tally.compare(kind, "F'(x) x' = v'", system.pushed(x, network.field(x, u)), field)
