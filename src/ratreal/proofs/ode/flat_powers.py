"""Powers whose base is 0 all around the start, as a weir's max(h - H, 0)^1.5 is below its crest.

Lemma. Near the start, an absolute value whose argument has a sign there is plus or minus that argument. If a base is
then 0 as an identity, so is each positive power of it. The model without those powers is the original near the start.
"""

from dataclasses import replace

from ratreal.errors import RatrealError
from ratreal.expressions.expression import Expression, evaluate, rebuilt, substitute
from ratreal.models.ode import OdeModel
from ratreal.proofs.ode.kinks import proved_ranges
from ratreal.proofs.ode.roots import absolute_of, as_power, as_unknown_power
from ratreal.proofs.ode.zero import is_proved_zero
from ratreal.watch import Tick


def without_flat_powers(model: OdeModel, tick: Tick) -> OdeModel:
    """The model itself if there is none."""

    def with_sides(step: Expression, operands: list[Expression]) -> Expression:
        step = rebuilt(step, operands)
        if (argument := absolute_of(step)) is not None:
            (value,) = substitute([argument], model.start)
            if (found := proved_ranges([value], model.positive).get(value)) and found.is_nonzero:
                return argument if found.is_positive else -argument
        return step

    def flattened(step: Expression, operands: list[Expression]) -> Expression:
        step = rebuilt(step, operands)
        power, unknown = as_power(step), as_unknown_power(step, set(model.positive).intersection(model.parameters))
        if found := power if power and power[1] > 0 and absolute_of(step) is None else unknown:
            tick()
            (base,) = evaluate([found[0]], with_sides)
            if base is not found[0] and is_proved_zero(base, tick):
                return base  # the number 0 would fold away a factor that is not defined
        return step

    try:
        modes = tuple(
            replace(mode, rates=(*evaluate(mode.rates, flattened),), outputs=(*evaluate(mode.outputs, flattened),))
            for mode in model.modes
        )
    except RatrealError:  # a division by zero at the start
        return model
    return model if modes == model.modes else replace(model, modes=modes, source=None)
