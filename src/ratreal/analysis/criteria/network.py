"""The notions of section V for the network itself."""

from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from random import Random

from ratreal.analysis.check.network.directions import vanishing_forms
from ratreal.analysis.check.report import Report
from ratreal.analysis.criteria import vanishing
from ratreal.analysis.criteria.independence import Independence, independence
from ratreal.analysis.criteria.results import Finding, NetworkFindings
from ratreal.analysis.criteria.system import (
    FROM_ACCESSIBILITY,
    SERIES_SPAN,
    SPAN_IS_OPEN,
    attempted,
    from_check,
    refutation_of_span,
    without_relation,
)
from ratreal.analysis.criteria.vanishing import Vanishing
from ratreal.analysis.embed import embed
from ratreal.expressions.expression import Expression, substitute, symbol
from ratreal.expressions.sums import total
from ratreal.models.dynamics import dynamics_of
from ratreal.models.inputs import inputs_of
from ratreal.models.network import Network, has_kinks, replaced, state_name
from ratreal.models.ode import with_input_values
from ratreal.models.paths import coordinate_subspace
from ratreal.models.systems import from_system
from ratreal.proofs.network.certificate import NetworkEvidence
from ratreal.proofs.network.subspaces.bounds import replay
from ratreal.text import bounds_text, listed
from ratreal.watch import Watch

MAX_SERIES_SIZE = 24  # states; the series run on the embedding, written out weight by weight
_MOST_INPUT_VALUES = 3  # each adds a copy of every neuron to that embedding
_MOST_FORMS = 8  # two settle every verdict, and the rest are further witnesses


class NetworkCriteria:
    """`report` is that of `check`, with accessibility and minimality."""

    def __init__(self, network: Network, report: Report, rng: Random, watch: Watch) -> None:
        assert isinstance(report._evidence, NetworkEvidence)
        assert report.accessibility is not None
        assert report.minimality is not None
        self.network, self._rng, self._watch = network, rng, watch
        self.accessibility, self._minimality = report.accessibility, report.minimality
        self.bounds = replay(network, report._evidence.subspaces)
        self.unseen = tuple(map(state_name, coordinate_subspace(network)))
        self._is_small = (
            network.states <= MAX_SERIES_SIZE
            and network.states * network.neurons <= MAX_SERIES_SIZE**2
            and network.neurons <= 4 * MAX_SERIES_SIZE
            and not has_kinks(network)
        )

    def findings(self) -> NetworkFindings:
        self._watch.stage = "reachability"
        rank, most, states = self.accessibility.rank, self.accessibility.upper_bound, self.network.states
        ranks = f"The rank is {bounds_text(rank, most)} of {states}."
        return NetworkFindings(
            accessibility=from_check(self.accessibility, ranks),
            algebraic_reachability=attempted(self._algebraic_reachability),
            span_reachability=attempted(self._span_reachability),
            coordinate_subspace_trivial=self._coordinate_subspace(),
            minimality=from_check(self._minimality),
        )

    def _coordinate_subspace(self) -> Finding:
        scope = "" if self.network.is_paper_form else " Outside the paper's form, paths also run through L, W and H."
        if self.unseen:
            return Finding(
                "refuted", f"No path of weights leads from {listed(self.unseen, 4)} to an output.{scope}", self.unseen
            )
        return Finding("proved", f"A path of weights leads from every state to an output.{scope}")

    def _algebraic_reachability(self) -> Finding:
        if from_check(self.accessibility).holds:
            return FROM_ACCESSIBILITY
        if (ties := self._flat or self._steady) is not None:
            return Finding("refuted", ties.reason, ties.witness)
        advice = "" if self._is_small else f"Series are for analytic networks of up to about {MAX_SERIES_SIZE} states."
        return without_relation(self._independence, advice)

    def _span_reachability(self) -> Finding:
        if from_check(self.accessibility).holds:
            return FROM_ACCESSIBILITY
        if refuted := refutation_of_span([self._flat, self._steady]):
            return refuted
        fills_hyperplane = self.accessibility.rank == self.network.states - 1 and not self.accessibility.assumes
        if self._flat and self._flat.polynomials and fills_hyperplane:
            return Finding("proved", "The reachable set fills part of a hyperplane that misses the origin.")
        return SERIES_SPAN if self._independence.spans else SPAN_IS_OPEN

    @cached_property
    def conserved_forms(self) -> list[dict[int, Fraction]]:
        """A few linear forms that vanish on S, where `check` found x0 + S invariant and has a basis of S."""
        return vanishing_forms(self.bounds.witness.reached, self.network.states)[:_MOST_FORMS]

    @cached_property
    def _flat(self) -> Vanishing | None:
        """The affine forms that are constant on the reachable set, if `check` confined that to a subspace."""
        size = self.bounds.reached.rank_bound
        missing = self.network.states - size
        if missing == 0:
            return None
        reason = f"The state stays in an affine subspace of dimension {size}"
        if not self.conserved_forms:
            return Vanishing(f"{reason}, spanned by columns of the weights.", [], True, missing > 1)
        x0 = None if self.network.x0 is None else self.network.x0.fractions()
        polynomials, through_origin = [], False
        for form in self.conserved_forms:
            level = symbol("c") if x0 is None else sum(value * x0[state] for state, value in form.items())
            polynomials.append(total(value * symbol(state_name(state)) for state, value in form.items()) - level)
            through_origin |= level == 0
        constants = " Each c is a constant that the start fixes." if x0 is None else ""
        return Vanishing(f"{reason}.{constants}", polynomials, True, through_origin)

    @cached_property
    def _steady(self) -> Vanishing | None:
        """What vanishes because states rest or move at constant speeds, in the network's names."""
        if not self._is_small:
            return None
        model, inputs = dynamics_of(self.network), inputs_of(self.network)
        found = vanishing.of_steady_states(model if inputs.free else with_input_values(model, inputs.rows), self._watch)
        names: dict[str, Expression] = {}
        for index in range(self.network.states):
            names |= {f"x{index + 1}{when}": symbol(state_name(index) + when) for when in ("", "(0)")}
        return found and replace(found, polynomials=substitute(found.polynomials, names))

    @cached_property
    def _independence(self) -> Independence:
        """A few of the input values, and a random start if none is given, reach a part of the reachable set."""
        if not self._is_small:
            return Independence()
        network, rng = self.network, self._rng
        changes: dict[str, object] = {}
        if network.x0 is None:
            changes["x0"] = [rng.uniform(-1, 1) for _ in range(network.states)]
        if network.inputs is not None:
            changes["inputs"] = network.inputs[:_MOST_INPUT_VALUES]
        elif network.input_count:
            changes["inputs"] = [[rng.uniform(-1, 1) for _ in range(network.input_count)] for _ in range(2)]
        system = embed(replaced(network, **changes), kind="full").system
        return independence(from_system(system), system.states[-network.states :], rng, self._watch)
