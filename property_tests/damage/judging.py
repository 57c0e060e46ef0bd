"""Putting a damaged certificate to `verify`, with its own claims and then with each claim falsified."""

import signal
import traceback
from collections import Counter
from contextlib import contextmanager

import ratreal
from property_tests.damage.edits import Donors, Edit, edits, places
from property_tests.stress import series
from property_tests.stress.cases import written
from ratreal.models.network import state_name

_CPU_SECONDS = 10
_SIZES = (2**14, 2**13, 2**10, 400, 128, 100, 40, 12, 4)


class TooSlow(BaseException):
    pass


@contextmanager
def cpu_limit():
    def stop(*_):
        raise TooSlow

    before = signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, _CPU_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


class Damager:
    """`faults` collects what went wrong, `outcomes` counts the calls, and `covered` the edits by field and kind."""

    def __init__(self, subjects, rng, report=lambda fault: None):
        self._rng, self._report = rng, report
        self._donors = Donors(subject.certificate for subject in subjects)
        self.faults, self.outcomes, self.covered = [], Counter(), Counter()

    def damage(self, subject, most_edits, near_misses):
        """Optional fields of other certificates come first, each a kind of proof, and then the edits tried least."""
        honest = subject.certificate
        if not self._verified(subject, honest, "no damage"):
            self._fault(subject, "no damage", "the honest certificate is rejected")
        possible = list(edits(honest, self._donors, self._rng))
        self._rng.shuffle(possible)
        possible.sort(key=lambda edit: 0 if edit.kind == "insert" else 1 + self.covered[edit.field, edit.kind])
        for edit in possible[:most_edits]:
            self.covered[edit.field, edit.kind] += 1
            self._attack(subject, edit.applied(honest), f"{edit.kind} at {edit.path}", edit.path[0] != "claims")
        for _ in range(near_misses):
            other = subject.near_miss(self._rng)
            if not _is_checkable(other):
                continue
            repaired = honest | {"model": other.digest}
            self._attack(other, repaired, f"the evidence for\n{written(subject.model)}", True)
            for key in sorted(honest.keys() - {"kind", "format", "model", "claims"}):
                if honest[key] != other.certificate.get(key):
                    mixed = other.certificate | {key: honest[key]}
                    self._attack(other, mixed, f"the {key} for\n{written(subject.model)}", True)

    def inflate(self, subject):
        """Make each integer of the evidence as large as `verify` allows, all at once: the costliest certificate."""
        empty = {question: _stating(subject, question, 0, None) for question in subject.certificate["claims"]}
        certificate, grown = subject.certificate | {"claims": empty}, []
        for path, value in places(subject.certificate):
            for size in _SIZES if type(value) is int and isinstance(path[-1], str) and path[0] != "claims" else ():
                faults, larger = len(self.faults), Edit(path, "inflate", size).applied(certificate)
                if size > value and self._verified(subject, larger, f"inflating {[*grown, (path, size)]}"):
                    certificate = larger
                    grown.append((path, size))
                    break
                if len(self.faults) > faults:
                    return

    def _attack(self, subject, certificate, damage, is_on_evidence):
        """If the evidence passes with claims that say nothing, each bound is pushed past the honest one."""
        self._verified(subject, certificate, damage)
        claims = subject.certificate["claims"] if is_on_evidence else {}
        empty = {question: _stating(subject, question, 0, None) for question in claims}
        if claims and self._verified(subject, certificate | {"claims": empty}, f"{damage}, claiming nothing"):
            for question in claims:
                for claim in _stronger(subject, question):
                    self._verified(subject, certificate | {"claims": {question: claim}}, f"{damage}, claiming {claim}")

    def _verified(self, subject, certificate, damage):
        try:
            with cpu_limit():
                result = ratreal.verify(subject.model, certificate)
                str(result)
        except ratreal.RatrealError:
            self.outcomes["error"] += 1
            return False
        except (Exception, TooSlow):
            self._fault(subject, damage, traceback.format_exc(limit=-3))
            return False
        self.outcomes["accepted" if result else "rejected"] += 1
        if result and (lie := self._false_claim(subject, result)):
            self._fault(subject, damage, lie)
        return bool(result)

    def _false_claim(self, subject, result):
        setting = result.observe, result.experiments
        if (truth := subject.truth(*setting)) is None:
            self.outcomes["accepted, with no slow answer to go by"] += 1
            return None
        if not any(_lies(subject, result, truth)):
            return None
        # A slow rank can only be too low, so a disagreement is settled at a higher order and precision.
        truth = subject.truth(*setting, effort=12) or truth
        is_saturated = series.is_saturated(series.as_equations(subject.model) if subject.is_network else subject.model)
        for lie, needs_precision in _lies(subject, result, truth):
            if not (needs_precision and is_saturated):
                return f"{lie}: {result.claims} against {truth}"
        self.outcomes["accepted, with no slow answer to go by"] += 1
        return None

    def _fault(self, subject, damage, what):
        self.faults.append(f"{what}\nafter {damage}\non\n{written(subject.model)}")
        self._report(self.faults[-1])


def _lies(subject, result, truth):
    """Each with whether too low a slow rank would explain it."""
    is_honest_setting = result.observe == (None if (o := subject.certificate.get("observe")) is None else tuple(o))
    for question, claim in result.claims.items():
        if claim["upper_bound"] < truth[question]:
            yield f"the upper bound on {question} is false", False
        if claim.get("rank", claim.get("lie_rank")) > truth[question]:
            yield f"the rank for {question} is false", True
        if not set(claim.get("unobservable", ())) <= truth["hidden"]:
            yield "an observable variable is called unobservable", True
        # No slow method gives the least size. Two valid certificates must at least agree on it.
        honest = subject.certificate["claims"].get(question) if question == "minimality" and is_honest_setting else None
        if honest and (claim["lower_bound"] > honest["upper_bound"] or claim["upper_bound"] < honest["lower_bound"]):
            yield f"the size contradicts {honest}", False


def _is_checkable(subject):
    try:
        return bool(subject.certificate)
    except ratreal.RatrealError:
        return False


def _stronger(subject, question):
    """Claims that go one step past the honest one, in one direction each."""
    claim, result = subject.certificate["claims"][question], getattr(subject.report, question)
    least = claim.get("rank", claim.get("lower_bound"))
    if claim["verdict"] != "proved":
        yield _stating(subject, question, least + 1, None)
    if claim["upper_bound"]:
        yield _stating(subject, question, 0, claim["upper_bound"] - 1)
    if claim.get("lie_rank", least) < least:
        yield _stating(subject, question, least, None, lie_rank=claim["lie_rank"] + 1)
    if question == "observability":
        names = map(state_name, range(subject.model.states)) if subject.is_network else result.observable
        for name in [name for name in names if name not in claim["unobservable"]][:3]:
            yield _stating(subject, question, 0, None, unobservable=[name])


def _stating(subject, question, least, most, **changes):
    """A claim whose verdict follows from its bounds. Without `most`, it has no upper bound."""
    full = getattr(getattr(subject.report, question), "unknowns", subject.report.states)
    most = full if most is None else most
    figures = {"rank": least, "lower_bound": least, "upper_bound": most, "lie_rank": 0, "unobservable": []}
    figures["verdict"] = "proved" if least == full else "refuted" if most < full else "undecided"
    return {
        name: (figures | changes).get(name, value) for name, value in subject.certificate["claims"][question].items()
    }
