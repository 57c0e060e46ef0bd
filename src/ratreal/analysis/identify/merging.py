"""The answer for a study, with what the ODE model of its plain experiments adds."""

from dataclasses import replace

from ratreal.analysis.identify.result import Identifiability, Identification
from ratreal.proofs.ode.identifiable import AT_LEAST_LOCALLY, GLOBALLY, LOCALLY, UNDECIDED
from ratreal.proofs.study.identification import FROM_A_PART
from ratreal.proofs.study.side_by_side import SideBySide


def with_model(own: Identification, other: Identification, part: SideBySide) -> Identification:
    """`own` is from the study's rank, and `other` from the model of that `part`."""

    def verdicts(group: str) -> dict[str, Identifiability]:
        more = getattr(other, group)
        more = more if part.is_whole else {name: _from_a_part(verdict) for name, verdict in more.items()}
        return {name: _better(verdict, more[name]) for name, verdict in getattr(own, group).items()}

    answer = replace(
        own,
        parameters=verdicts("parameters"),
        states=verdicts("states"),
        functions=verdicts("functions"),
        assumes=tuple(dict.fromkeys([*own.assumes, *other.assumes])),
    )
    if not part.is_whole:
        is_unique = all(
            each.identifiable == GLOBALLY for each in (*answer.parameters.values(), *answer.states.values())
        )
        if is_unique and other.solutions == 1 and own.rank == own.unknowns:
            return replace(
                answer,
                solutions=1,
                solutions_evidence=other.solutions_evidence,
                left_open=() if own.reduced else own.left_open,
            )
        return answer
    is_as_good = other.rank >= own.rank and other.upper_bound <= own.upper_bound
    left_open = other.left_open if is_as_good else (*own.left_open, *other.left_open)
    has_more = (len(other.combinations), other.combinations_evidence == "proved") >= (len(own.combinations), True)
    if len(own.combinations) == own.upper_bound:  # what the model lacks of these, the study has
        left_open = tuple(s for s in left_open if "combination" not in s and "vector field" not in s)
    if own.reduced is not None:  # whose definitions are its own combinations
        has_more = False
        is_done = other.solutions_evidence == "proved"
        left_open = tuple(sentence for sentence in left_open if not is_done and "reduced model" not in sentence)
    elif other.reduced is not None:
        notes = ("It is one ODE model, with the experiments side by side and the same inputs.",) * (own.experiments > 1)
        notes += ("It keeps the signs that the bounds give, and not the bounds.",) * part.is_bounded
        answer = replace(answer, reduced=replace(other.reduced, notes=(*other.reduced.notes, *notes)))
    if other.positive not in (None, "never") and part.is_bounded:
        left_open += ("Whether a second solution lies within the bounds is not decided.",)
    return replace(
        answer,
        rank=max(own.rank, other.rank),
        upper_bound=min(own.upper_bound, other.upper_bound),
        solutions=other.solutions,
        solutions_evidence=other.solutions_evidence,
        # The model takes an unknown that may be negative to be any real number.
        positive="unknown" if other.positive == "yes" and part.is_bounded and own._real else other.positive,
        symmetries=other.symmetries,
        combinations=(other if has_more else own).combinations,
        combinations_evidence=(other if has_more else own).combinations_evidence,
        vector_fields=(other if other.upper_bound < own.upper_bound else own).vector_fields,
        left_open=left_open,
    )


def _from_a_part(verdict: Identifiability) -> Identifiability:
    carried = FROM_A_PART.get(verdict.identifiable)
    return replace(verdict, identifiable=carried) if carried else Identifiability()


def _better(own: Identifiability, other: Identifiability) -> Identifiability:
    is_finer = own.identifiable == AT_LEAST_LOCALLY and other.identifiable in (GLOBALLY, LOCALLY)
    return other if is_finer or own.identifiable == UNDECIDED or other.evidence == "proved" else own
