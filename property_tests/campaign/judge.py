"""One case through every engine that applies to it, and what they disagree on."""

import json
import time
import traceback
from collections import Counter
from dataclasses import dataclass, field
from fractions import Fraction
from functools import partial
from itertools import permutations
from unittest.mock import patch

import numpy as np

import ratreal
from property_tests.campaign import closure
from property_tests.campaign.balls import ball_bounds
from property_tests.campaign.cases import generate
from property_tests.campaign.causes import cause_of
from property_tests.campaign.courses import most_along
from property_tests.campaign.regions import sampled_bounds
from property_tests.campaign.sizes import unasked_bounds
from property_tests.campaign.steps import Stepper
from property_tests.campaign.switching import switched_ranks
from ratreal.models.activations import Logistic, PiecewiseLinear
from ratreal.models.network import has_kinks, replaced
from ratreal.proofs.verdicts import QUESTIONS
from ratreal.search.network.switching import SwitchingFinder

_WORD_LENGTH = 3
_SETTLING = "ratreal.analysis.check.network._settle_relu"
_OPTIONAL_EVIDENCE = ("reduction", "count", "hankel", "distinct", "poles", "one_state", "rigidity", "one_axis")
_OPTIONAL_EVIDENCE += ("one_neuron", "integrals", "input_values", "regions", "switching", "trap", "later")


@dataclass
class Outcome:
    """`counts` is keyed by table, row and column."""

    counts: Counter = field(default_factory=Counter)
    disagreements: list = field(default_factory=list)


def timed_outcome(seed, index):
    """What a worker runs. It could not import this from a package's __main__."""
    began = time.process_time()
    return judge(generate(seed, index)), time.process_time() - began


def judge(case):
    hearing = _Hearing(case)
    try:
        hearing.run()
    except Exception:
        hearing.object_to(traceback.format_exc(limit=-3))
    hearing.count("models")
    hearing.count("disagree", bool(hearing.outcome.disagreements))
    return hearing.outcome


class _Hearing:
    def __init__(self, case):
        self.case, self.outcome = case, Outcome()
        self._rng = np.random.default_rng(case.seed + 1)
        self._steer = lambda network: network

    def object_to(self, what):
        self.outcome.disagreements.append(f"model {self.case.index}: {what}\n  {self.case}")

    def count(self, column, amount=1):
        self.outcome.counts["family", self.case.family, column] += amount

    def note(self, what, amount=1):
        self.outcome.counts["coverage", what, "models"] += amount

    def run(self):
        network = self.case.network()
        with self.case.engine() as primes:
            report = ratreal.check(network, seed=self.case.seed)
        certificate = json.loads(json.dumps(report.certificate()))
        if not (verification := ratreal.verify(network, certificate)):
            self.object_to(verification.reason)
        self._note_paths(certificate, primes)
        self._count_verdicts(network, report)
        # The ranks of a relu network are those of the regions that the fast engine chose.
        if "input_values" in certificate:
            self._steer = partial(replaced, inputs=certificate["input_values"])
        self._region_input = _region_input(self._steer(network), certificate)
        self._region_key = certificate.get("regions")
        self._check_unasked(network, report)
        report = self._check_relu_in_time(network, report, certificate)
        by_jets = self._check_switching(network, report, certificate) if has_kinks(network) else report
        readings = {"fast": _fast_bounds(by_jets)} | self._other_readings(self._steer(network))
        if has_kinks(network) and network.x0 is not None:
            self._check_near_x0(network, report)
        self._compare(network, readings)
        if report.minimality.lie_rank < network.states:
            lie_rank = max(report.minimality.lie_rank, *(each["lie_rank"][0] for each in readings.values()))
            self._check_smaller(network, report.minimality, lie_rank)

    def _check_unasked(self, network, report):
        for argument, question, least in unasked_bounds(network, self._rng):
            most = getattr(report, question).upper_bound
            self.note(f"unasked, {argument} met a bound on the size", question == "minimality" and least == most > 0)
            if least > most:
                self.object_to(f"{question} is at least {least} by {argument}, and at most {most}")

    def _check_relu_in_time(self, network, report, certificate):
        """Returns the report without a trap or later regions."""
        if "trap" not in certificate and "later" not in certificate:
            return report
        with self.case.engine(), patch(_SETTLING):
            early = ratreal.check(network, seed=self.case.seed)
        for question in filter(partial(getattr, report), QUESTIONS):
            (least, most), (known, allowed) = (_range(getattr(each, question)) for each in (report, early))
            if least > known and all(least > most_along(network, each, question) for each in certificate["later"]):
                self.object_to(f"{question} is at least {least} in later regions, and less along small steps")
            if most < allowed and (found := self._in_trap(network, certificate["trap"]["start"], question)) > most:
                self.object_to(f"{question} is at most {most} in a trap, where exact steps show {found}")
        return early

    def _in_trap(self, network, start, question):
        start = np.array(list(map(Fraction, start)))
        if network.x0 is not None:
            start = network.x0.fractions() + (start - network.x0.fractions()) / 1000
        started = replaced(network, x0=start)
        stepper = Stepper(network, self._rng)
        if question.startswith("observability"):
            return stepper.rank_near_x0(started, self._rng)
        if question == "accessibility":
            return stepper.accessibility_near_x0(started, self._rng)
        smaller = ratreal.reduce(started, measure=False, seed=self.case.seed).network
        return smaller.states if self._has_same_map(started, smaller) else network.states

    def _check_switching(self, network, report, certificate):
        """Returns the report without switching, whose ranks are those of the regions that the jets took."""
        if "switching" not in certificate:
            return report
        with self.case.engine(), patch.object(SwitchingFinder, "find"), patch(_SETTLING):
            by_jets = ratreal.check(network, seed=self.case.seed)
        known = _fast_bounds(by_jets)
        gains = {name: least for name, (least, _) in _fast_bounds(report).items() if least > known[name][0]}
        self.note("relu: switching raised a rank", bool(gains))
        shown = switched_ranks(network, certificate["switching"], self._rng) if gains else {}
        for name, least in gains.items():
            if least > shown[name]:
                self.object_to(f"{name} is at least {least} by switching, and {shown[name]} in the closure")
        if report.observability.verdict == "proved" and not (
            report.observability.assumes or report.observability.scope
        ):
            rays = [trial for trial in certificate["switching"] if "lead" not in trial]
            if switched_ranks(replaced(network, x0=None), rays, self._rng)["observability"] < network.states:
                self.object_to("observability assumes nothing, yet the settings fall short at a random state")
        return by_jets

    def _note_paths(self, certificate, primes):
        self.note("compiled kernels forced on", self.case.is_compiled)
        self.note("shortcuts off, and bounds first", not self.case.takes_shortcuts)
        self.note("a prime in the weights was drawn", bool(primes & self.case.primes))
        for name in _OPTIONAL_EVIDENCE:
            self.note(f"certificate with {name}", certificate.get(name) is not None)
        trials = certificate["trials"]
        for name in ("linearised", "saturated", "saturated_columns"):
            self.note(f"certificate with a {name} trial", any(name in trial for trial in trials))
        self.note("certificate with kicked jets", any("kicked" in b for t in trials for b in t["rows"] + t["columns"]))

    def _count_verdicts(self, network, report):
        verdicts = {name: result.verdict for name in QUESTIONS if (result := getattr(report, name))}
        self.count("undecided", "undecided" in verdicts.values())
        for question, verdict in verdicts.items():
            self.outcome.counts["question", question, verdict] += 1
            if verdict == "undecided":
                column = "minimality" if question == "minimality" else "ranks"
                self.outcome.counts["undecided", cause_of(network, report, question), column] += 1

    def _other_readings(self, network):
        readings = {}
        try:
            if self._region_key is None:
                readings["closure"] = closure.symbolic_bounds(network, self._region_input, self._rng)
            else:
                readings["closure"] = sampled_bounds(network, self._region_key, self._rng)
        except closure.OnKink:
            self.note("closure: none, x0 is on a kink")
        if has_kinks(network):
            self.note("balls: none, for relu")
        else:
            readings["balls"] = ball_bounds(network, self._rng)
        return readings

    def _check_near_x0(self, network, report):
        most = report.observability_at_x0.upper_bound
        if most < report.observability.upper_bound:
            self.note("relu: a bound near x0 was held against exact steps")
            if (seen := Stepper(network, self._rng).rank_near_x0(network, self._rng)) > most:
                self.object_to(f"exact steps from beside x0 show {seen} directions, and the bound is {most}")

    def _compare(self, network, readings):
        fast, states = readings["fast"], network.states
        for (one, lower), (other, upper) in permutations(readings.items(), 2):
            for name in fast:
                if lower[name][0] > upper[name][1]:
                    self.object_to(
                        f"{name} is at least {lower[name][0]} ({one}) and at most {upper[name][1]} ({other})"
                    )
        # A search that stops short is no false proof, but the modular one should never need to.
        is_thorough = _is_modular(network) and self._region_key is None
        for engine, bounds in readings.items():
            for name in fast:
                if is_thorough and bounds[name][0] > fast[name][0]:
                    self.object_to(f"{name} is {bounds[name][0]} ({engine}), and the fast engine found {fast[name][0]}")
        if bounds := readings.get("closure"):
            self.count("closure")
            self.count("exact", all(bounds[name][0] == bounds[name][1] for name in fast))
            self.note("closure: no information", all(bounds[name] == (0, states) for name in fast))
        if bounds := readings.get("balls"):
            self.count("balls")
            self.count("equal", all(bounds[name][0] == fast[name][0] for name in fast))
            self.note("balls: no information", not any(bounds[name][0] for name in fast))

    def _check_smaller(self, network, minimality, lie_rank):
        witness = minimality.witness
        if minimality.upper_bound < lie_rank:
            self.object_to(f"the Lie rank is {lie_rank}, yet {minimality.upper_bound} states do")
        if witness is not None and network.is_paper_form and not witness.is_paper_form:
            self.object_to("the witness is not in paper form")
        pairs = [(network, witness)] if witness is not None and network.x0 is not None else []
        # Outside the paper form, a witness is the reduced network.
        if network.is_paper_form or not pairs:
            pairs += self._reduced(
                network, lie_rank if network.is_paper_form else max(lie_rank, minimality.lower_bound)
            )
        if minimality.upper_bound < (witness or network).states:
            self.note("a smaller network for each start")
            started = replaced(network, x0=self._rng.integers(-999, 1000, network.states).astype(object))
            pairs.append((started, ratreal.reduce(started, measure=False, seed=self.case.seed).network))
            if pairs[-1][1].states > minimality.upper_bound:
                self.object_to(f"one start needs {pairs[-1][1].states} states, past {minimality.upper_bound}")
        self.count("maps", bool(pairs))
        for pair in pairs:
            if not self._has_same_map(*map(self._steer, pair)):
                self.object_to(f"a smaller network of {pair[1].states} states has another input-output map")

    def _reduced(self, network, least):
        """The network beside its reduction, if it has one, from states that correspond."""
        reduction = ratreal.reduce(network, keep_form=False, measure=False, seed=self.case.seed)
        smaller = reduction.network
        if smaller.states < least:
            self.object_to(f"{least} states are needed, yet {smaller.states} do")
        if smaller is network:
            return []
        if network.x0 is not None:
            return [(network, smaller)]
        start = self._rng.integers(-999, 1000, network.states).astype(object)
        return [(replaced(network, x0=start), replaced(smaller, x0=reduction.map.z.matrix.fractions() @ start))]

    def _has_same_map(self, network, other):
        if has_kinks(network):
            stepper = Stepper(network, self._rng)
            if not np.array_equal(stepper.run(network)[1], stepper.run(other)[1]):
                return False
        if _is_modular(network):
            letters, _ = closure.letters_of(network, self._rng)
            word = self._rng.integers(len(letters), size=_WORD_LENGTH)
            try:
                first, second = (closure.series(each, letters, word, self._region_input) for each in (network, other))
            except closure.OnKink:
                pass
            else:
                return first == second
        return ratreal.compare(network, other, measure=False, seed=self.case.seed).verdict != "refuted"


def _is_modular(network):
    return isinstance(network.activation, Logistic | PiecewiseLinear)


def _region_input(network, certificate):
    """The free input at which the fast engine took a relu network's region."""
    if network.inputs is not None or not has_kinks(network):
        return None
    chosen = [trial["point"]["region_input"] for trial in certificate["trials"] if "regions" not in certificate]
    return np.array(chosen[0] if chosen else [0] * network.input_count, dtype=object)


def _range(result):
    return result.rank if hasattr(result, "rank") else result.lower_bound, result.upper_bound


def _fast_bounds(report):
    bounds = {name: (r.rank, r.upper_bound) for name in QUESTIONS[:3] if (r := getattr(report, name))}
    return bounds | {"lie_rank": (report.minimality.lie_rank, report.minimality.upper_bound)}
