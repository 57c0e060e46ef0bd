"""From bounds to verdicts, each with a reason in this network's terms."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from ratreal.analysis.check.network.directions import conserved_quantities, unseen_directions
from ratreal.analysis.check.report import OPEN_SET, MinimalityResult, ObservabilityResult, RankResult
from ratreal.analysis.check.wording import PROVED_IN_TIME, TIMED_OUT
from ratreal.models.network import Network, has_kinks, state_name
from ratreal.proofs.cell.ranks import CellRanks, best_ranks
from ratreal.proofs.cell.regions import NEAR_X0
from ratreal.proofs.claims import IN_ONE_REGION
from ratreal.proofs.network.certificate import NetworkEvidence
from ratreal.proofs.network.ranks.smooth import has_residues
from ratreal.proofs.network.reduction.any_start import size_from_any_start
from ratreal.proofs.network.reduction.recipe import NetworkReducer, Recipe
from ratreal.proofs.network.subspaces.bounds import UpperBounds
from ratreal.proofs.network.subspaces.witnesses import Basis
from ratreal.proofs.network.switching import best_generic_rank
from ratreal.proofs.verdicts import Verdict, verdict_of
from ratreal.search.network.later import LaterRanks
from ratreal.search.network.ranks import LowerBounds
from ratreal.search.network.sizes import SizeBound
from ratreal.search.network.switching import SwitchingFinder
from ratreal.search.network.traps import FoundTrap
from ratreal.text import counted, listed

_EVERY_REGION = "every linear region"
_WHERE = {(): "Near almost every state", (IN_ONE_REGION,): "In the linear region that holds x0", (NEAR_X0,): "Near x0"}
_SIZE_REASONS = {
    "start": "the output is not zero",
    "hankel": "the output's Hankel matrix has full rank",
    "distinct": "the response to the input tells the neurons apart",
    "poles": "the output's time scales are independent",
    "count": "the output's derivatives are too independent",
    "one_state": "the output shows that the motion leaves every line",
    "one_axis": "the output tells three neurons apart",
    "one_neuron": "the output does not obey the equation of a single neuron",
    "integrals": "the output holds independent integrals that no formula gives",
    "rigidity": "the output determines the neurons' rates",
}


@dataclass
class NetworkVerdicts:
    lower: LowerBounds
    upper: UpperBounds
    switching: SwitchingFinder
    error_bound: float | None = None
    timed_out: bool = False
    recipe: Recipe | None = None
    smaller: Network | None = None
    size: SizeBound = field(default_factory=SizeBound)
    trap: FoundTrap = field(default_factory=FoundTrap)
    later: LaterRanks = field(default_factory=LaterRanks)

    def take_reduction(self, reducer: NetworkReducer, recipe: Recipe) -> None:
        if reducer.minimal_size < self._network.states:
            self.recipe, self.smaller = recipe, reducer.network

    def evidence(self, model: Network, observe: tuple[int, ...] | None) -> NetworkEvidence:
        lower = self.lower
        parts = model, observe, tuple(lower.trials), self.upper.witness, self.recipe
        further: dict[str, Any] = {**self.size.evidence, "switching": self.switching.trials}
        further |= {"trap": self.trap.trap, "later": self.later.courses}
        return NetworkEvidence(*parts, input_values=lower.input_values, regions=lower.regions, **further)

    def rank(self, question: str) -> int:
        return max(self.lower.of(question), self._switched.of(question))

    @property
    def _switched(self) -> CellRanks:
        return best_ranks([self.switching.found, self.later.ranks])

    def undecided(self, questions: Collection[str]) -> dict[str, int]:
        """Those questions, each with its lower bound."""
        least = {question: self._least(question) for question in questions}
        states = self._network.states
        return {question: rank for question, rank in least.items() if rank < self._most(question) == states}

    def _least(self, question: str) -> int:
        return max(self.rank(question), self.later.of(question), self.size.least * (question == "minimality"))

    def _most(self, question: str) -> int:
        most = self._most_everywhere(question)
        return self.trap.most.get(question, most) if most == self._network.states else most

    def _most_everywhere(self, question: str) -> int:
        return self.minimal_size if question == "minimality" else int(getattr(self.upper, question))

    def _needs_trap(self, question: str) -> bool:
        return self._most(question) < self._most_everywhere(question)

    def _in_trap(self, question: str, consequence: str) -> str | None:
        """The reason, if only a trap refutes the property."""
        if not self._needs_trap(question):
            return None
        where = "an open set of states" + ("" if self._network.x0 is None else " as near x0 as one likes")
        verb = "fires" if self.trap.silent == 1 else "fire"
        return f"From {where}, {counted(self.trap.silent, 'neuron')} never {verb}, so {consequence}."

    def _unseen_in_trap(self, question: str) -> str | None:
        missing = counted(self._network.states - self._most(question), "direction")
        return self._in_trap(question, f"no output there ever sees {missing}")

    def left_by_switching(self, questions: Collection[str]) -> set[str]:
        """Those that are short of their bounds, and those where quick jets name hidden states or bound the size."""
        network, left = self._network, self.switching.still_open(questions)
        if self.upper.observability < network.states and has_residues(network, at_x0=False):
            left.add("observability")
        if self.rank("minimality") < self.minimal_size and has_kinks(network):
            left.add("minimality")
        return left & set(questions)

    def left_by_jets(self, questions: Collection[str]) -> set[str]:
        """Those whose rank the jets leave short of its bound, or show in one region only."""
        short = {question for question in questions if self.lower.of(question) < self.switching.bound(question)}
        return short | ({"observability"} & set(questions) if self._is_in_one_region else set())

    @property
    def _is_in_one_region(self) -> bool:
        return has_kinks(self._network) and self.lower.regions is None

    def _scope_of(self, question: str) -> str | None:
        """A rank that takes switching is not that of any one region."""
        if self._needs_trap(question):
            return OPEN_SET
        return None if self.rank(question) > self.lower.of(question) else self._scope

    @property
    def minimal_size(self) -> int:
        return min((self.smaller or self._network).states, size_from_any_start(self.upper))

    @property
    def _network(self) -> Network:
        return self.upper.original

    @property
    def _scope(self) -> str | None:
        if not has_kinks(self._network):
            return None
        return _EVERY_REGION if self._network.x0 is None else "linear region"

    @property
    def _start(self) -> str:
        return "almost every state" if self._network.x0 is None else "x0"

    def _verdict(self, least: int, most: int) -> Verdict:
        return verdict_of(least, most, self._network.states)

    def observability(self) -> ObservabilityResult:
        most, states = self._most("observability"), self._network.states
        rank, assumes = best_generic_rank(self.lower.observability, self._is_in_one_region, self._switched)
        verdict = "likely_false" if self.error_bound is not None else self._verdict(rank, most)
        is_rank_known = self.lower.observability == self.upper.observability or verdict == "likely_false"
        hidden = sorted({*self.upper.unseen_states, *(self.lower.hidden if is_rank_known else ())})
        names = tuple(map(state_name, hidden))
        scope = self._scope if self.lower.regions is None else _EVERY_REGION
        if self._needs_trap("observability"):
            scope = OPEN_SET
        elif rank > self.lower.observability or (rank and self._is_in_one_region and not assumes):
            scope = None
        if verdict == "proved":
            reason = f"{_WHERE[assumes]}, the outputs determine the whole state."
        elif verdict == "refuted":
            reason = self._unseen_in_trap("observability") or self._unseen(names, states - most)
        elif verdict == "likely_false":
            reason = (
                f"The outputs do not determine {listed(names)}, unless a chance below {self.error_bound:.1g} "
                "came up. No fixed direction is to blame, so there is no exact witness."
            )
        else:
            reason = self._gap("A further output would help.")
        return ObservabilityResult(
            verdict=verdict,
            rank=rank,
            upper_bound=most,
            unobservable=names,
            error_bound=self.error_bound,
            reason=reason,
            scope=scope,
            assumes=assumes if verdict == "proved" else (),
        )

    def _unseen(self, names: tuple[str, ...], missing: int) -> str:
        span = self.upper.witness.observed
        if isinstance(span, Basis) and not span.entries:
            return f"No output ever depends on {listed(names)}."
        if directions := unseen_directions(span, self._network.states):
            return f"No output ever changes when the state is shifted along {listed(directions, 3)}."
        involved = f", which involve {listed(names, 6)}" if names else ""
        return f"No output ever sees {counted(missing, 'direction')} of the state{involved}."

    def observability_at_x0(self) -> RankResult:
        rank, most = self.rank("observability_at_x0"), self._most("observability_at_x0")
        verdict = self._verdict(rank, most)
        if verdict == "proved":
            reason = PROVED_IN_TIME["observability_at_x0"]
        elif verdict == "undecided":
            reason = self._gap("Another x0, or a further output, would help.")
        elif in_trap := self._unseen_in_trap("observability_at_x0"):
            reason = in_trap
        elif most == self.upper.observability:
            reason = "What the outputs miss at every state, they miss at x0."
        else:
            states = self._network.states
            directions = unseen_directions(self.upper.witness.observed_from_x0, states)
            which = listed(directions, 3) if directions else counted(states - most, "direction")
            if self._scope:
                reason = f"From x0 and the states near it some neurons never fire, so no output ever sees {which}."
            else:
                reason = f"From x0 some neurons stay in step or at rest. To first order, no output sees {which}."
        scope = self._scope_of("observability_at_x0")
        return RankResult(verdict=verdict, rank=rank, upper_bound=most, reason=reason, scope=scope)

    def accessibility(self) -> RankResult:
        rank, most = self.rank("accessibility"), self._most("accessibility")
        verdict = self._verdict(rank, most)
        if verdict == "proved":
            reason = PROVED_IN_TIME["accessibility"].format(start=self._start)
        elif verdict == "undecided":
            reason = self._gap("Another x0, or further input values, would help.")
        else:
            confined = f"the states that can be reached from there fill at most {counted(most, 'dimension')}"
            reason = self._in_trap("accessibility", confined) or self._confined(most)
        scope = self._scope_of("accessibility")
        return RankResult(verdict=verdict, rank=rank, upper_bound=most, reason=reason, scope=scope)

    def _confined(self, most: int) -> str:
        upper, states = self.upper, self._network.states
        if most == 0:
            return f"The state never moves: {self._start} is an equilibrium for every input."
        if upper.steered_bound == 0:
            return "No choice of input changes the dynamics, so the state follows a single curve."
        if most < min(upper.reached_bound, upper.steered_bound + 1):
            return "Several neurons read the input alone, and its few values cannot move them independently."
        if most < upper.reached_bound:
            blind = conserved_quantities(upper.witness.steered, states)
            example = f" No input affects {listed(blind, 4)}." if blind else ""
            return f"The inputs steer only {counted(most - 1, 'dimension')}, and time adds one.{example}"
        constant = conserved_quantities(upper.witness.reached, states)
        example = f"No input changes {listed(constant, 4)}." if constant else "The weights drive it no other way."
        return f"From {self._start}, the state stays in a flat subspace of dimension {most}. {example}"

    def minimality(self) -> MinimalityResult:
        rank, most, network = self.rank("minimality"), self._most("minimality"), self._network
        least = self._least("minimality")
        method = self.size.method if least == self.size.least else "hankel"
        verdict = self._verdict(least, most)
        kind = " of the form x' = σ(Ax + Bu), y = Cx" if network.is_paper_form else ""
        if rank == network.states:
            reason = PROVED_IN_TIME["minimality"].format(whence=self._from)
        elif verdict == "proved":
            short = f"The Lie rank is only {rank}" if rank == self.upper.lie_rank else "No full Lie rank was found"
            reason = (
                f"{short}, but {_SIZE_REASONS[method]}: "
                f"no smaller {network.activation.name} network{kind} has this input-output map{self._from}."
            )
        elif in_trap := self._in_trap("minimality", f"each such start needs at most {counted(most, 'state')}"):
            reason = in_trap
        elif most < (self.smaller or network).states:
            reason = (
                f"From any one start, a network of {counted(most, 'state')} has the same input-output map. "
                "Give x0, and 'ratreal reduce' finds it."
            )
        elif verdict == "refuted":
            reason = f"A network of {counted(most, 'state')} has the same input-output map. See 'ratreal reduce'."
        elif rank == self.upper.lie_rank and not self.timed_out:
            reason = f"The Lie rank is {rank}, which is only a lower bound, and no smaller network{kind} is known."
            if self.upper.accessibility == 1 and not self._scope:
                from ratreal.analysis.check.network.one_curve import obstacle_to_integrals  # which loads FLINT

                reason += " The state follows a single curve, so an input that steers it would help."
                if obstacle := obstacle_to_integrals(self.upper.network_from_x0):
                    reason += f" {obstacle}"
        else:
            reason = self._gap("Only a full Lie rank or a smaller network would decide.")
        return MinimalityResult(
            verdict=verdict,
            lower_bound=least,
            upper_bound=most,
            lie_rank=rank,
            reason=reason,
            scope=self._scope_of("minimality"),
            witness=self.smaller,
        )

    @property
    def _from(self) -> str:
        return " from almost any start" if self._network.x0 is None else ""

    def _gap(self, help_: str) -> str:
        """Why a rank is neither full nor proved short."""
        if self.timed_out:
            return TIMED_OUT
        if self._scope == _EVERY_REGION:
            if self.lower.regions is None:
                return "There are too many linear regions, kinks or input values to test. Give x0 to choose a region."
            return "In some linear regions no full rank was found, but others may make up for it. Give x0."
        if self._scope and self.switching.trials and (self.lower.kink is not None or self._network.input_count):
            return "The rank falls short in the linear regions that x0 leads to at once, but others may make up for it."
        if self.lower.kink is not None:
            neurons = f"neuron{'s' * (len(self.lower.kink) > 1)} {listed([str(j) for j in self.lower.kink], 4, 'and')}"
            return f"x0 is on the kink of {neurons}, where no rank exists. Move x0 off it, as x(0) = 0.01 may."
        if self._scope:
            return "The rank falls short in the linear region that holds x0, but other regions may make up for it."
        return f"Jets to order {self.lower.highest_order} found no more, yet no subspace proves a shortfall. {help_}"
