"""The shortest of a few ways to write a formula."""

from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from ratreal.errors import RatrealError
from ratreal.expressions.expression import Expression, evaluate, is_atom, number, rebuilt, symbols_in
from ratreal.expressions.notation import length
from ratreal.expressions.rational import quotient
from ratreal.search.ode.quotients import Quotients

# A longer formula is read by no one, and its terms would each be expanded.
_LONGEST = 2_000
# An expansion that has grown so many times longer than its formula will not cancel to a shorter one.
_GROWTH = 20


def tidied(root: Expression, varying: Collection[str]) -> Expression:
    """Each term is cancelled, and so is each argument of a function. The whole may be collected by the `varying`."""

    def rule(step: Expression, operands: list[Expression]) -> Expression:
        if is_atom(step) or step.operation in ("+", "-"):
            operands = [
                _shortest(operand, varying) if is_atom(step) else _term(operand, varying) for operand in operands
            ]
        return rebuilt(step, operands)

    return _shortest(evaluate([root], rule)[0], varying) if length(root) <= _LONGEST else root


def _term(root: Expression, varying: Collection[str]) -> Expression:
    return _shortest(root, varying) if root.operation in ("*", "/") else root


def _shortest(root: Expression, varying: Collection[str]) -> Expression:
    ring, forms = Quotients(sorted(symbols_in([root]), key=varying.__contains__), [root]), [root]
    with suppress(RatrealError):  # too large to expand
        (function,) = ring.functions([root], _GROWTH * length(root))
        if function.size > length(root):
            return root
        forms.insert(0, ring.expression(function))
        is_varying = [name in varying or name in ring.atoms for name in ring.names]
        groups: dict[tuple[int, ...], dict[Any, Any]] = defaultdict(dict)
        for powers, coefficient in function.numerator.terms():
            groups[tuple(power * own for power, own in zip(powers, is_varying, strict=True))][powers] = coefficient
        collected, context = number(0), function.numerator.context()
        for terms in sorted(groups.values(), key=lambda terms: max(terms.values()) < 0):
            term = quotient(ring.names, context.from_dict(terms), function.denominator)
            is_subtracted = max(terms.values()) < 0 and collected.rational != 0
            collected = collected - ring.expression(-term) if is_subtracted else collected + ring.expression(term)
        forms.insert(0, collected)
    return min(forms, key=length)
