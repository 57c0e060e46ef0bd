"""What is known of the unknowns at one sample: those solved for, and equations in the rest."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress

from flint import nmod_mpoly, nmod_mpoly_ctx

from ratreal.errors import TooLarge
from ratreal.expressions.rational import RationalFunction
from ratreal.search.ode.solutions.sample import Sample, derivatives_of
from ratreal.symbolic.elimination.polynomials import Pivot, distinct, substituted
from ratreal.symbolic.elimination.quotients import Quotient
from ratreal.symbolic.elimination.states import SignalSystem, StateElimination

# Terms of a quotient that is put into the model. A longer one would lengthen the model more than it shortens it.
_SHORT = 4
_LONGEST_PIVOT, _LONGEST_EQUATION = 300, 50_000


class Knowledge:
    """In `equations` and `solved`, a state stands for its initial value.

    The gauge is fixed at its true values. That loses no solution of the reduced model, because a generic value of the
    gauge is met on every orbit.
    """

    def __init__(self, sample: Sample, extra: Sequence[RationalFunction]) -> None:
        self.sample, rational = sample, sample.rational
        places = {name: place for place, name in enumerate(rational.names)}
        self.ring = ring = nmod_mpoly_ctx.get(("z", len(places)), ordering="degrevlex", modulus=sample.prime)
        self.inputs = tuple(places[name] for name in rational.program.inputs)
        self.rates = {
            places[name]: Quotient.from_rational(rate.over(rational.names), ring)
            for name, rate in rational.moving.items()
        }
        outputs = [Quotient.from_rational(output.over(rational.names), ring) for output in (*rational.outputs, *extra)]
        self.outputs = dict(enumerate(outputs, len(places)))
        self.recovered: list[int] = []
        self.solved: dict[int, Quotient] = {}
        self.equations: list[nmod_mpoly] = []
        self.on_solved: Callable[[bool], None] = lambda is_number: None
        for name, value in rational.initial.items():
            self._put(places[name], Quotient.from_rational(value.over(rational.names), ring))
        for name in sample.gauge:
            self._put(places[name], self.number(sample.point[places[name]]))
        self._hidden_start = {state: int(sample.start.draw(rational.names[state], -1)) for state in self.rates}

    @property
    def unsolved(self) -> list[int]:
        return [place for place in range(self.ring.nvars() - len(self.inputs)) if place not in self.solved]

    @property
    def constants(self) -> list[int]:
        """Those that are not solved for."""
        return [place for place in self.unsolved if place not in self.rates]

    def number(self, value: int) -> Quotient:
        return Quotient.of(self.ring.constant(value % self.sample.prime))

    def value(self, place: int) -> Quotient:
        return self.solved.get(place) or Quotient.of(self.ring.gen(place))

    def system(self) -> SignalSystem:
        open_places = {*self.constants, *self.rates} - set(self.recovered)
        outputs = {signal: output for signal, output in self.outputs.items() if output.variables & open_places}
        return SignalSystem(self.ring, dict(self.rates), self.inputs, tuple(self.recovered), outputs)

    def run(
        self, earlier: SignalSystem, symbolic: Sequence[int], moved: Mapping[int, int], limit: int
    ) -> StateElimination:
        """On today's equations with the signals of an earlier system, from a generic initial state."""
        point = [moved.get(place, value) for place, value in enumerate(self.sample.point)]
        tied = {place: value for place, value in self.solved.items() if value.variables and place not in self.rates}
        point = [tied[place].at(point) if place in tied else value for place, value in enumerate(point)]
        point = [self._hidden_start.get(place, value) for place, value in enumerate(point)]
        outputs = {signal: self.outputs[signal] for signal in earlier.outputs}
        system = SignalSystem(self.ring, dict(self.rates), self.inputs, earlier.recovered, outputs)
        derivative_at = derivatives_of(self.sample.series_from(point))
        return StateElimination(system, symbolic, point, derivative_at, limit, self.sample.tick)

    def add(self, equations: Iterable[nmod_mpoly]) -> bool:
        """Whether any is new."""
        before = len(self.equations)
        self.equations = distinct([*self.equations, *self.restricted(equations)])
        return len(self.equations) > before

    def restricted(self, equations: Iterable[nmod_mpoly], solved: Iterable[int] | None = None) -> list[nmod_mpoly]:
        """With the solved variables put in. One that grows too long is dropped."""
        places, kept = list(self.solved if solved is None else solved), []
        for equation in equations:
            self.sample.tick()
            with suppress(TooLarge):
                degrees = equation.degrees()
                for place in (place for place in places if degrees[place] > 0):
                    value = self.solved[place]
                    equation = substituted(equation, place, value.top, value.bottom, _LONGEST_EQUATION)
                kept.append(equation)
        return kept

    def recover(self, state: int) -> None:
        """Its whole course is determined."""
        self.recovered.append(state)
        if state in self.solved:
            self.add([self.solved[state].equal_to(self.sample.point[state])])
        else:
            self._put(state, self.number(self.sample.point[state]))

    def recover_driven(self) -> bool:
        """States that start at determined values and move by determined rates, such as the time."""
        driven = {
            s for s in self.rates if s not in self.recovered and s in self.solved and not self.solved[s].variables
        }
        while loose := {s for s in driven if self.rates[s].variables - {*driven, *self.recovered, *self.inputs}}:
            driven -= loose
        self.recovered += sorted(driven)
        return bool(driven)

    def solve_short(self, chain: Sequence[Pivot]) -> bool:
        """Put in what a triangular set gives as a short quotient, and say whether it gives any."""
        before = len(self.solved)
        for pivot in reversed(chain):
            if pivot.degree == 1 and len(pivot.polynomial) <= _LONGEST_PIVOT:
                with suppress(TooLarge):
                    value = Quotient.of(-pivot.coefficients[0], pivot.initial)
                    for place in value.variables & self.solved.keys():
                        value = value.where(place, self.solved[place])
                    # An initial value does not enter the model, so only a number for it shortens anything.
                    is_allowed = not value.variables or self.rates.keys().isdisjoint({pivot.variable, *value.variables})
                    if value.size <= _SHORT and is_allowed:
                        self._put(pivot.variable, value)
        return len(self.solved) > before

    def _put(self, place: int, value: Quotient) -> None:
        def updated(functions: Mapping[int, Quotient]) -> dict[int, Quotient]:
            self.sample.tick()
            return {key: function.where(place, value) for key, function in functions.items()}

        solved = updated(self.solved) | {place: value}
        if place not in self.rates:
            self.rates, self.outputs = updated(self.rates), updated(self.outputs)
            self.on_solved(not value.variables)
        self.solved = solved
        self.equations = distinct(self.restricted(self.equations, [place]))
