"""What a witness says, in the cell's own names. No bound rests on these words."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from ratreal.exact.arrays import Exact, Stored, Zeros
from ratreal.models.cell import INPUT, STATE, Cell
from ratreal.proofs.cell.bounds.deficiency import BOUNDED_BY, CellDeficiency, reaches_countably_many
from ratreal.proofs.cell.bounds.paths import Cut, depending_on, size_of
from ratreal.proofs.cell.bounds.subspaces import kernel_of, span_of
from ratreal.proofs.cell.bounds.witness import CLOCKS, NEW_STATES
from ratreal.proofs.network.subspaces.witnesses import Basis
from ratreal.text import counted, linear_text, listed

_COUNTABLE = "Listed inputs reach only countably many states. Leave the input free to ask what real values reach."
_CLOCK = "What no input moves runs like a clock, and may be needed as one. Try 'ratreal reduce --error'."
_PER_START = "Each start has its own cell of {states} with the same input-output map. Give x0 to build it."
_ONLY_CLOCKS = (
    "That does not show that fewer units of the same kind would do. For those, within an error, "
    "try 'ratreal reduce --error 0.05 --whole-units'."
)
_ANGLE = (
    "Another state, stored as an angle, can count the steps in its half turns. "
    "Such a cell has poles between the states that it reaches, and is no cheaper to run."
)
_SHOWN = 6
# A relation with more terms or digits tells a reader nothing.
_MOST_TERMS, _MOST_DIGITS = 3, 2


def reasons(found: CellDeficiency) -> dict[str, str]:
    most, said = found.most, {}
    for question, own in BOUNDED_BY.items():
        if most[question] < found.original.states:
            best = next(part for part in own if found.bounds.get(part) == most[question])
            is_restricted = best in ("steered", "read", "update_cut") and found.from_x0.states < found.cell.states
            said[question] = " ".join(sentence(found, part) for part in ["reached"] * is_restricted + [best])
    if reaches_countably_many(found.original):
        said["accessibility"] = " ".join([_COUNTABLE, said.get("accessibility", "")]).strip()
    if most["minimality"] < found.smallest.states:
        size = _PER_START.format(states=counted(most["minimality"], "state"))
        said["minimality"] = " ".join([size, *(sentence(found, part) for part in _given(found, CLOCKS))])
    elif most["minimality"] < found.original.states:
        size = f"A cell of {counted(most['minimality'], 'state')} has the same input-output map."
        said["minimality"] = " ".join([size, *(sentence(found, part) for part in shrinking_parts(found))])
    elif found.bounds.get("steered") == most["accessibility"] < found.original.states:
        said["minimality"] = f"{sentence(found, 'steered')} {_CLOCK}"
    if found.keeps_time:
        said["minimality"] += f" {_ONLY_CLOCKS}"
    return said


def shrinking_parts(found: CellDeficiency) -> list[str]:
    parts = ["kept", "sensed", "encoded"] if found.cell.x0 is None else ["reached", "kept", *NEW_STATES]
    return _given(found, parts)


def _given(found: CellDeficiency, parts: Sequence[str]) -> list[str]:
    return [part for part in parts if getattr(found.witness, part) is not None]


def unobservable(found: CellDeficiency) -> tuple[int, ...]:
    """The states that move along some direction that no output sees."""
    rows = found.witness.observed
    if rows is None:
        return ()
    kernel = kernel_of(rows, found.cell.states)
    return tuple(sorted([*kernel.pivots, *(state for state, terms in kernel.free.items() if terms)]))


def names_from_x0(found: CellDeficiency) -> list[str]:
    names, reached = found.original.state_names, found.witness.reached
    return list(names) if reached is None or found.cell.x0 is None else [names[pivot] for pivot in reached.pivots]


def sentence(found: CellDeficiency, part: str) -> str:
    value, names = getattr(found.witness, part), found.original.state_names
    match part:
        case "observed":
            return _hidden(value, names, _because(found))
        case "observed_from_x0":
            return _near_x0(found, _hidden(value, names, ""))
        case "first_layer_at_x0":
            return _near_x0(found, f"The state affects the outputs only through {_narrow(found.near_x0, value)}.")
        case "observed_in_box":
            facts = _hidden(value, names, "")
            return f"Some relus never fire from an open set of starts next to x0. There {facts[:1].lower()}{facts[1:]}"
        case "read_at_x0":
            count = counted(len(value.pivots), "combination")
            return f"At x0, to first order, the first step and its output depend on only {count} of the states."
        case "kept":
            return _hidden(value, names_from_x0(found), _because(found))
        case "reached":
            return _confined(found, value)
        case "steered":
            return _unsteered(value, names_from_x0(found))
        case "read":
            count = counted(len(value.pivots), "combination")
            return f"Each step depends on only {count} of the state and the input{_because(found)}."
        case "last_layer":
            return f"The state moves in only {counted(found.bounds[part], 'direction')}{_because(found)}."
        case "spanned":
            return f"The state moves in the span of its last layer{_because(found)}."
        case "sensed":
            return (
                f"The values of the first layer, with what the outputs read, can serve as the state{_because(found)}."
            )
        case "first_layer" | "observed_cut":
            return f"The state affects the outputs only through {_narrow(found.cell, value)}."
        case "update_cut":
            return f"Each step passes through only {_narrow(found.from_x0, value)}."
        case "marked":
            return "The last values of a narrow layer can serve as the state. A relu tells its start from all of them."
        case "timed":
            return f"{_clocks(value, names)}, and a cell with an equation of its own can keep the time in one state."
        case "wound":
            return f"{_clocks(value, names)}. {_ANGLE}"
        case "encoded":
            return "The values of a narrow layer, with what the outputs read, can serve as the state."
    has_flag = found.sizes[part] > sum(len(entries) for _, entries in value)
    return f"The last values of a narrow layer{', with a flag for the first step,' * has_flag} can serve as the state."


def _near_x0(found: CellDeficiency, facts: str) -> str:
    dead = f"{dead_text(found)} " if found.near_x0 is not found.cell else ""
    return f"{dead}From x0, to first order, {facts[:1].lower()}{facts[1:]}"


def _hidden(rows: Basis, names: Sequence[str], because: str) -> str:
    kernel = kernel_of(rows, len(names))
    mixed = {column for _, column, _ in rows.entries}
    unread = [names[state] for state in kernel.pivots if state not in mixed]
    sums = [[(pivot, Fraction(1)), *((i, -w) for w, i in terms)] for pivot, terms in kernel.free.items() if terms]
    said = [f"No output depends on {listed(unread, 2 * _SHOWN)}, at any time."] if unread else []
    if sums and all(map(_is_short, sums)):
        states = listed([names[i] for i in sorted({i for terms in sums for i, _ in terms})], 2 * _SHOWN, "and")
        seen = listed([_text(terms, names) for terms in sums], _SHOWN, "and")
        said.append(f"The outputs depend on {states} only through {seen}.")
    elif sums:
        said.append(f"The outputs depend on only {counted(len(rows.pivots), 'combination')} of the states{because}.")
    return " ".join(said)


def _confined(found: CellDeficiency, reached: Basis) -> str:
    cell, names = found.cell, found.original.state_names
    start = (Zeros((cell.states,)) if cell.x0 is None else cell.x0).fractions()
    relations, resting, is_long = [], [], False
    for state, terms in span_of(reached, cell.states).free.items():
        offset = start[state] - sum(weight * start[pivot] for weight, pivot in terms)
        right = [(pivot, weight) for weight, pivot in terms]
        if not _is_short(right):
            is_long = True
        elif not terms:
            resting.append(state)
        else:
            relations.append(f"{names[state]} = {_text(right, names)}{' + a constant' * bool(offset or not cell.x0)}")
    if resting:
        value = "0" if cell.x0 is not None and not start[resting].any() else "constant"
        states = listed([names[state] for state in resting], 2 * _SHOWN, "and")
        relations.insert(0, f"{states} {'are' if resting[1:] else 'is'} {value}")
    if is_long:
        fact = f"the state stays in a plane of dimension {len(reached.pivots)}{_because(found)}"
    else:
        fact = listed(relations, _SHOWN, "and") + " at all times"
    dead = f"{dead_text(found)} " if found.dead or found.one_sided else ""
    inputs = "under every input" if cell.inputs is None else "under the listed inputs"
    return f"{dead}From {'any start' if cell.x0 is None else 'x0'}, {inputs}, {fact}."


def dead_text(found: CellDeficiency) -> str:
    if found.one_sided:
        return f"{counted(found.one_sided, 'relu unit')} never cross{'es' * (found.one_sided == 1)} the kink."
    units = [np.flatnonzero(units).tolist() for _, units in sorted(found.dead.items())]
    if len(units) > 1:
        return f"{sum(map(len, units))} relu units, in {len(units)} layers, never fire."
    many = len(units[0]) > 1
    return f"The relu unit{'s' * many} {listed(list(map(str, units[0])), 14, 'and')} never fire{'s' * (not many)}."


def _unsteered(steered: Basis, names: Sequence[str]) -> str:
    free = span_of(steered, len(names)).free
    sums = [[(state, Fraction(1)), *((pivot, -weight) for weight, pivot in terms)] for state, terms in free.items()]
    if sums and all(map(_is_short, sums)):
        return f"No input affects {listed([_text(terms, names) for terms in sums], 2 * _SHOWN)}."
    return f"The inputs move the state in only {counted(len(steered.pivots), 'direction')}."


def _clocks(rows: Basis, names: Sequence[str]) -> str:
    free = kernel_of(rows, len(names)).free
    sums = [[(state, Fraction(1)), *((other, -weight) for weight, other in terms)] for state, terms in free.items()]
    if all(map(_is_short, sums)):
        return f"The time alone determines {listed([_text(terms, names) for terms in sums], 2 * _SHOWN, 'and')}"
    return f"The time alone determines {counted(len(sums), 'combination')} of the states"


def _is_short(terms: Sequence[tuple[int, Fraction]]) -> bool:
    return len(terms) <= _MOST_TERMS and all(max(abs(w.numerator), w.denominator) < 10**_MOST_DIGITS for _, w in terms)


def _text(terms: Sequence[tuple[int, Fraction]], names: Sequence[str]) -> str:
    text = linear_text((names[state], weight) for state, weight in terms)
    return f"-{text[2:]}" if text.startswith("- ") else text


def _narrow(cell: Cell, cut: Cut) -> str:
    def described(place: int, count: int) -> str:
        matrix = cell.steps[place].array
        if place <= INPUT or place == cell.output:
            return counted(count, "output" if place > INPUT else "input" if place == INPUT else "state")
        name = "" if matrix is None else _name(cell, matrix)
        return f"{counted(count, 'row')} of {name}" if name else f"{count} in a layer"

    size = counted(size_of(cell, cut), "number")
    return f"{size} ({listed([described(place, len(at)) for place, at in cut], _SHOWN, 'and')})" if cut else size


def _because(found: CellDeficiency) -> str:
    """The matrices of the update whose rank is least, if that is below the number of states."""
    cell, factored = found.original, dict(found.witness.factors or ())
    places, ranks = depending_on(cell, [STATE]).intersection(cell.needed_for(cell.update)), {}
    for place in sorted(places):
        if (matrix := cell.steps[place].array) is not None and (name := _name(cell, matrix)):
            ranks[name] = len(factored[place].pivots) if place in factored else matrix.rank_bound
    least = min(ranks.values(), default=cell.states)
    names = [name for name, rank in ranks.items() if rank == least < max(size for _, size in cell.vectors)]
    return f", as {listed(names, 3, 'and')} {'have' if names[1:] else 'has'} rank at most {least}" if names else ""


def _name(cell: Cell, array: Exact) -> str:
    """The key of the one stored matrix that an array is made from, if there is one. A pruning mask is part of it."""
    matrices = {key: weight for key, weight in cell.weights.items() if weight.ndim == 2}
    keys = {id(weight): key.removesuffix("_orig").removesuffix("_mask") for key, weight in matrices.items()}
    found, pending, seen = set(), [array], set()
    while pending:
        if id(part := pending.pop()) in keys:
            found.add(keys[id(part)])
        elif not isinstance(part, Stored) and id(part) not in seen:
            seen.add(id(part))
            pending += part.operands
    return found.pop() if len(found) == 1 else ""
