"""From bounds to verdicts, each with a reason in the model's own names."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from ratreal.analysis.check.ode.results import IdentifiabilityResult, OdeRankResult
from ratreal.analysis.check.ode.singularities import singular_place
from ratreal.analysis.check.ode.smaller import SmallerModel
from ratreal.analysis.check.ode.wording import field_texts, invariants, joined, scaling_text
from ratreal.analysis.check.parts import KnownFromParts
from ratreal.analysis.check.report import MinimalityResult
from ratreal.analysis.check.wording import NOTHING_UNKNOWN, PROVED_IN_TIME, TIMED_OUT
from ratreal.expressions.expression import steps
from ratreal.proofs.ode.assumptions import assumed_positive, assumptions
from ratreal.proofs.ode.domain import Crossings, crossings, domain_of
from ratreal.proofs.ode.fields import FieldWitness, FieldWitnesses
from ratreal.proofs.ode.flat_powers import without_flat_powers
from ratreal.proofs.ode.problems import Problems
from ratreal.proofs.ode.roots import as_unknown_power
from ratreal.proofs.ode.witnesses import Witnesses, proved_unobservable, scaling_fields, steered_states, upper_bound
from ratreal.proofs.verdicts import verdict_of
from ratreal.search.ode.ranks import Outcome
from ratreal.text import counted, linear_text

_SHOWN_SCALINGS = 4
BY_REDUCE = "'ratreal reduce' gives it, or the variety of that dimension on which it lies."
OBSERVABLE_AT_X0 = "Even if x0 were not known, the outputs would tell it and the parameters from all values near."
_NO_POINT = "No point was found in the domain where every log, root and real power is real. Give initial values at one."


@dataclass(frozen=True)
class OdeVerdicts:
    """`finished` names the questions whose search the time limit did not cut short."""

    problems: Problems
    witnesses: Witnesses
    fields: FieldWitnesses
    outcomes: Mapping[str, Outcome]
    finished: set[str]
    known: KnownFromParts = field(default_factory=KnownFromParts)
    smaller: SmallerModel | None = None

    def _figures(self, question: str) -> dict[str, Any]:
        problem, outcome = self.problems[question], self.outcomes[question]
        rank, most = outcome.proved.value, upper_bound(question, self.problems, self.witnesses, self.fields)
        most = self.smaller.states if self.smaller and question == "minimality" else most
        verdict = verdict_of(rank, most, len(problem.names))
        is_bounded = outcome.error_bound is not None and rank <= outcome.likely.value < most
        assumes = self.proof_assumes(question)
        return {
            "verdict": "likely_false" if verdict == "undecided" and is_bounded else verdict,
            "rank": rank,
            "upper_bound": most,
            "unknowns": len(problem.names),
            "likely_rank": outcome.likely.value if is_bounded else None,
            "error_bound": outcome.error_bound if is_bounded else None,
            "scope": "smooth region" if assumes else None,
            "assumes": assumes + (self._chance_assumes(question) if is_bounded else ()),
        }

    def proof_assumes(self, question: str) -> tuple[str, ...]:
        outcome = self.outcomes[question]
        if outcome.crossed:
            return assumptions(question, self.problems, None, 0) + outcome.crossed.assumes
        point = outcome.proved.trial.point if outcome.proved.trial else None
        return assumptions(question, self.problems, point, outcome.proved.value, has_jets=bool(outcome.error_bound))

    def _crossings(self, question: str) -> Crossings:
        program = self.problems[question].program
        return crossings(program, domain_of(program).positive)

    def _chance_assumes(self, question: str) -> tuple[str, ...]:
        """A likely rank is that of one formula, so it speaks of experiments that keep to it."""
        floors = [repr(floor) for floor in self._crossings(question).floors]
        verb = "stays" if len(floors) == 1 else "stay"
        return (f"{joined(floors, len(floors))} {verb} above 0 throughout an experiment.",) if floors else ()

    def advice(self, questions: Iterable[str]) -> str:
        """How to state the domain, if a default stood in for it."""
        names = (name for q in questions for name in assumed_positive(q, self.problems, q in self.finished))
        assumed = {copied for name in names for copied in (name, name.rpartition("[")[0])}
        model = self.problems.model
        line = ", ".join(name for name in model.states + model.parameters if name in assumed)
        return f'Signs matter here. State them with a line "positive: {line}", or "real: ...".' if line else ""

    def observability(self) -> IdentifiabilityResult:
        problem, outcome = self.problems["observability"], self.outcomes["observability"]
        figures, scalings = self._figures("observability"), self.witnesses.get("observability", ())
        proved = proved_unobservable(self.problems, self.witnesses, self.fields)
        directions = self.fields.get("observability", FieldWitness()).directions
        is_exact = figures["rank"] == figures["upper_bound"]
        is_settled = is_exact or figures["rank"] == figures["likely_rank"]
        hidden = {*proved, *(outcome.proved.moved if is_settled else ())}
        doubtful = set() if is_exact else outcome.likely.moved
        fix = {*problem.dropped, *outcome.proved.free}
        if is_exact:
            fix = {*problem.dropped, *(own.pivot for own in directions or scaling_fields(scalings))}
        lists: dict[str, Any] = {
            "unobservable": tuple(name for name in problem.names if name in hidden),
            "observable": tuple(name for name in problem.names if is_settled and name not in hidden | doubtful),
            "proved_unobservable": proved,
            "must_fix": len(fix) if is_settled else None,
            "fix": tuple(name for name in problem.names if name in fix) if is_settled else None,
            "scalings": tuple(map(dict, scalings)),
            "vector_fields": tuple(field_texts(own.entries) for own in directions) or None,
            "invariants": invariants(scalings, problem.names) if is_exact and not directions else None,
        }
        if self.known.names:
            determined = self.known.names.union(lists["observable"])
            lists["observable"] = tuple(name for name in problem.names if name in determined)
            figures["assumes"] = tuple(dict.fromkeys(figures["assumes"] + self.known.assumes))
        listed = {*lists["unobservable"], *lists["observable"]}
        lists["undecided"] = tuple(name for name in problem.names if name not in listed)
        reason = " ".join(self._identifiability_sentences(figures | lists))
        gap = "" if is_settled else self._gap("observability", figures)
        return IdentifiabilityResult(
            **(figures | lists), experiments=self.problems.experiments, reason=reason, _gap=gap
        )

    def _identifiability_sentences(self, found: Mapping[str, Any]) -> Iterator[str]:
        problem = self.problems["observability"]
        if not problem.names:
            yield NOTHING_UNKNOWN
            return
        if self.problems.asks_for_states:
            yield "With no parameter and every initial value given, this is about the states, as if those were unknown."
        if found["verdict"] == "proved":
            what = "every unknown state and parameter" if self.problems.model.parameters else "every unknown state"
            yield f"Locally, and for almost all {'such ' * bool(found['assumes'])}values, the outputs determine {what}."
            return
        for title, key in (
            ("Not determined", "unobservable"),
            ("Determined", "observable"),
            ("Left open", "undecided"),
        ):
            if found[key]:
                yield f"{title}: {joined(found[key], len(found[key]))}."
        if problem.dropped:
            yield f"No output ever depends on {joined(problem.dropped)}."
            if not self.problems.asks_for_states and (resting := self.problems["accessibility"].dropped):
                yield f"From this start, nothing ever moves {joined(resting)}."
        if scalings := [scaling_text(scaling, problem.names) for scaling in found["scalings"]]:
            yield f"No output changes under {joined(scalings, _SHOWN_SCALINGS)}."
        if found["vector_fields"]:
            count = counted(len(found["vector_fields"]), "vector field")
            yield f"No output changes along {count}; 'ratreal identify' gives the combinations that the data determine."
        if found["invariants"]:
            yield f"The data determine {joined(found['invariants'])}."
        if found["fix"] is None:
            yield self._gap("observability", found)
            return
        if found["error_bound"] is not None:
            what = "The rest of the shortfall" if found["verdict"] == "refuted" else "The shortfall"
            yield f"{what} has no witness, and is real unless a chance below {_chance(found)} came up."
        if not found["rank"]:
            return
        few = f"{counted(found['must_fix'], 'unknown')}, such as {joined(found['fix'])}"
        yield f"Fixing {few}, would determine the rest."

    def observability_at_x0(self) -> OdeRankResult:
        found = self._figures("observability_at_x0")
        if found["verdict"] == "proved":
            reason = OBSERVABLE_AT_X0
        elif found["verdict"] == "refuted":
            lost = counted(found["unknowns"] - found["upper_bound"], "direction")
            reason = f"With x0 counted among the unknowns, the outputs miss {lost} there."
        else:
            reason = self._gap("observability_at_x0", found)
        return OdeRankResult(**found, reason=reason)

    def accessibility(self) -> OdeRankResult:
        found, problem = self._figures("accessibility"), self.problems["accessibility"]
        if found["verdict"] == "proved":
            start = "x0" if self._has_start else f"almost every {'such ' * bool(found['assumes'])}state"
            reason = PROVED_IN_TIME["accessibility"].format(start=start)
            return OdeRankResult(**found, reason=reason + self._with_time)
        if found["verdict"] != "refuted":
            return OdeRankResult(**found, reason=self._gap("accessibility", found) + self._with_time)
        steered = steered_states(problem.program)
        causes = self._constants("accessibility")
        if not steered and len(problem.kept) > 1:
            causes = ["No input changes the dynamics, so the state follows a single curve."]
        elif len(unsteered := [name for name in problem.kept if name not in steered]) > 1:
            causes.append(f"No input reaches {joined(unsteered)}.")
        if problem.dropped:
            causes.insert(0, f"At rest, whatever the input: {joined(problem.dropped)}.")
        return OdeRankResult(**found, reason=" ".join(causes) + self._with_time)

    @property
    def _has_start(self) -> bool:
        return "observability_at_x0" in self.problems.applicable

    @property
    def _with_time(self) -> str:
        return " The time counts as a state here." if self.problems.model.clock else ""

    def _constants(self, question: str) -> list[str]:
        sums = [linear_text(weights.items(), "*") for weights in self.witnesses.get(question, ())]
        return [f"Nothing ever changes {joined(sums, 4)}."] if sums else []

    def minimality(self) -> MinimalityResult:
        found, dropped = self._figures("minimality"), self.problems["minimality"].dropped
        rank, most = found["rank"], found["upper_bound"]
        if found["verdict"] == "proved":
            reason = "The Lie rank is full: no analytic system with fewer states has this input-output map."
        elif found["verdict"] == "refuted":
            causes = [f"At rest or never seen: {joined(dropped)}."] if dropped else []
            causes += self._constants("minimality")
            causes += [BY_REDUCE] if self.smaller else []
            reason = " ".join([f"A model of {counted(most, 'state')} has the same input-output map.", *causes])
        elif "minimality" in self.finished and self.problems.is_analytic("minimality"):
            reason = f"The Lie rank is at least {rank}, which is only a lower bound, and no smaller model is known."
        else:
            reason = self._gap("minimality", found)
        return MinimalityResult(
            verdict=found["verdict"],
            lower_bound=rank,
            upper_bound=most,
            lie_rank=rank,
            reason=reason + self._with_time,
            scope=found["scope"],
            assumes=found["assumes"],
        )

    def _gap(self, question: str, found: Mapping[str, Any]) -> str:
        """Why the rank is not proved."""
        program, outcome = self.problems.for_jets(question), self.outcomes[question]
        if question not in self.finished:
            return TIMED_OUT
        if outcome.crossed:
            return "No more was proved across the kinks that were reached, but other crossings may show more."
        problems = self.problems
        if not problems.is_analytic(question) and (place := singular_place(problems.whole, problems.model.source)):
            if without_flat_powers(problems.model, lambda: None) is not problems.model:
                return (
                    "No more was proved near the start, where the base of a power is 0, and later times may show more."
                )
            if program is None:
                return (
                    f"The model is not analytic at the known initial values: {place}. Move them, or leave them unknown."
                )
            has_exponents = any(
                as_unknown_power(step, problems.model.parameters) for step in steps(problems.whole.roots)
            )
            return (
                f"The start is singular, since {place}, and there series show only part of the rank. "
                f"Move the initial values{', or give the exponents' * has_exponents}."
            )
        if program is None:
            return _NO_POINT
        if outcome.proved.trial is None and found["upper_bound"]:
            return _NO_POINT
        if found["error_bound"] is not None:
            return f"The rank is at most {found['likely_rank']}, unless a chance below {_chance(found)} came up."
        if self._crossings(question).kinks:
            return "The rank falls short in each smooth region tried, but crossing a kink or a jump may make up for it."
        if outcome.proved.value >= outcome.likely.value:
            return "Jets found no more, but the model's degree is too high for a bound on the chance of bad luck."
        if program.initial:
            return (
                f"Jets to order {outcome.longest - 1} found no more, but from a known initial value a later term "
                "may. Other initial values, or a further output, would help."
            )
        return (
            "Jets in ball arithmetic found no more, as when an identity ties the model's functions together. "
            "Writing each function in one way would help."
        )


def _chance(found: Mapping[str, Any]) -> str:
    """Rounded up to a power of ten."""
    return f"1e{math.ceil(math.log10(found['error_bound']))}"
