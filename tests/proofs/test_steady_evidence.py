"""Steady states against slow computations of their own, and forged evidence for them."""

import copy
import random

import numpy as np
import pytest
import sympy
from scipy.integrate import solve_ivp

import ratreal
from ratreal.expressions.expression import symbol
from ratreal.expressions.sympy_bridge import as_expressions, to_sympy
from ratreal.proofs.reading import Rejected
from ratreal.proofs.study.points import NotIndependent, RealPoint, ResiduePoint, real_point
from ratreal.proofs.study.posed import PosedStudy
from ratreal.proofs.study.steady import checked_rest, checked_rest_at
from ratreal.proofs.study.steady.terms import as_formula, determinant_factors, numerator
from ratreal.proofs.study.steady.totals import conservation_laws
from ratreal.search.study.steady import find_rest, rest_at
from ratreal.watch import Watch
from tests.studies import certified, study_of

RELEASE = "\nexperiment release:\n    equilibrate: u = 1\n    u = 0\n"


def network(seed):
    """Reversible conversions and bindings among five species, some of which share a rate constant."""
    rng = random.Random(seed)
    x, k = sympy.symbols("x0:5"), sympy.symbols("k0:6")
    changes, fluxes = [], []
    for place in range(1, 5):
        left = rng.sample(range(place), rng.choice([1, min(2, place)]))
        changes.append([(state == place) - (state in left) for state in range(5)])
        fluxes.append(rng.choice(k) * sympy.prod(x[state] for state in left) - rng.choice(k) * x[place])
    fluxes[0] += rng.choice(k) * x[0] * x[4] / (1 + x[4])
    rates = list(sympy.Matrix(changes).T * sympy.Matrix(fluxes))
    lines = [
        f"{state}' = {rate}\n{state}(0) = {1 + place}" for place, (state, rate) in enumerate(zip(x, rates, strict=True))
    ]
    text = "\n".join(lines) + "\nexperiment rest:\n    steady outputs: " + ", ".join(map(str, x))
    return PosedStudy(study_of(text)), x, rates, sympy.Matrix(changes)


def rests_of(posed):
    return list(find_rest(posed, random.Random(0), Watch()))


def checked(posed, evidence):
    return checked_rest(posed, evidence, lambda: None)


@pytest.mark.parametrize("seed", range(6))
def test_steady_states_and_their_ranks_are_those_of_a_long_simulation(seed):
    posed, x, rates, _ = network(seed)
    modular, *_, real = (checked(posed, rest.evidence) for rest in rests_of(posed))
    assert isinstance(modular.point, ResiduePoint)
    assert isinstance(real.point, RealPoint)
    field = sympy.lambdify([x, sympy.symbols(posed.unknowns)], rates)

    def end(values):
        run = solve_ivp(lambda _, state: field(state, values), (0, 400), range(1, 6), "LSODA", rtol=1e-12, atol=1e-13)
        return run.y[:, -1]

    values = np.array([float(value) for value in real.point.values([*map(symbol, posed.unknowns)])])
    slopes = np.transpose([(end(values + step) - end(values - step)) / 2e-4 for step in 1e-4 * np.eye(len(values))])
    duals = real.point.duals(list(real.outputs["rest"].values()))
    assert [float(value) for value, _ in duals] == pytest.approx(end(values), rel=1e-8)
    found = [[float(gradient.get(name, 0)) for name in posed.unknowns] for _, gradient in duals]
    assert found == pytest.approx(slopes, abs=1e-5)

    duals, field = modular.point.duals(list(modular.outputs["rest"].values())), sympy.GF(modular.point.prime)
    rows = [[int(gradient.get(name, 0)) for name in posed.unknowns] for _, gradient in duals]
    assert sympy.Matrix(rows).to_DM().convert_to(field).rank() == np.linalg.matrix_rank(slopes, tol=1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_conserved_totals_span_the_kernel_of_the_stoichiometry(seed):
    posed, _, _, changes = network(seed)
    laws = conservation_laws([posed.rates], posed.states, posed.unknowns)
    weights = sympy.Matrix([[law[state].rational if state in law else 0 for state in posed.states] for law in laws])
    assert (changes * weights.T).is_zero_matrix
    assert weights.rank() == len(laws) == len(changes.nullspace())


@pytest.mark.parametrize("seed", range(4))
def test_the_factors_are_those_of_the_determinant(seed):
    rng, (a, b, c) = random.Random(seed), sympy.symbols("a b c")
    matrix = sympy.Matrix(4, 4, lambda *_: rng.choice([0, 1, a, b - c, a * c + 2]))
    factors = determinant_factors([[*map(numerator, as_expressions(row))] for row in matrix.tolist()])
    found = sympy.prod(to_sympy([*map(as_formula, factors)]))
    expected = sympy.prod(factor for factor, _ in sympy.factor_list(matrix.det())[1])
    assert sympy.cancel(found.subs({s: sympy.Symbol(s.name) for s in found.free_symbols}) / expected).is_Rational


X, Z = 'x"steady0', 'z"steady0'
# Its equations are 2 - a x - x z and x - b z², in this order.
PAIR = "x' = 1 + u - a*x - x*z\nz' = x - b*z^2\nx(0) = 1\nz(0) = 1\ny = x\npositive: a, b" + RELEASE


def by_hand(**changes):
    """x = b z², and then a = (2 - x z)/x, whose divisor x needs a sign."""
    posed = PosedStudy(study_of(PAIR))
    point = ResiduePoint("key", True, 1_048_343)
    z = point.draw(Z)
    x = point.draw("b") * z**2
    blocks = [[[1, X, int(x)]], [[0, "a", int((2 - x * z) / x)]]]
    evidence = {"key": "key", "precision": 128, "systems": [{"place": 0}], "prime": point.prime}
    return posed, evidence | {"positive": [X], "blocks": blocks} | changes


def test_evidence_made_by_hand_is_accepted():
    rest = checked(*by_hand())
    assert rest.assumes == ("The equilibration converges to a steady state where x is positive.",)
    (x, _), (z, gradient) = rest.point.duals([symbol(X), symbol(Z)])
    a, b = rest.point.values([symbol("a"), symbol("b")])
    assert gradient["a"] == -x / (x + 2 * b * z * (a + z))
    with pytest.raises(NotIndependent):  # z has no sign, so it is not free under a function
        rest.point.values(as_expressions([sympy.log(sympy.Symbol(Z))]))


BLOCKS = by_hand()[1]["blocks"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"positive": []}, "may vanish"),
        ({"positive": ["a"]}, "does not have"),
        ({"blocks": BLOCKS[::-1]}, "not triangular"),
        ({"blocks": [BLOCKS[0] + BLOCKS[1]]}, "not affine"),
        ({"blocks": [[[1, Z, 1]], BLOCKS[1]]}, "not affine"),
        ({"blocks": [BLOCKS[0], BLOCKS[0]]}, "overlap"),
        ({"blocks": BLOCKS[:1]}, "do not fix"),
        ({"blocks": [BLOCKS[0], [[0, "a", 5]]]}, "no steady state"),
        ({"blocks": [BLOCKS[0], [[0, "y", 5]]]}, "do not have"),
        ({"blocks": [BLOCKS[0], [[2, "a", 5]]]}, "does not have"),
        ({"blocks": [*BLOCKS, []]}, "do not have"),
        ({"systems": [{"place": 1}]}, "does not have"),
        ({"systems": [{"place": 0}] * 2}, "does not have"),
        ({"systems": [{"place": 0, "sides": {"s": 1}}]}, "side of each switch"),
        ({"moves": {"a": -1.0}}, "outside the domain of a"),
        ({"prime": 1_048_345}, "malformed"),
    ],
)
def test_forged_residues_are_rejected(changes, message):
    with pytest.raises(Rejected, match=message):
        checked(*by_hand(**changes))


def test_a_determinant_of_mixed_signs_is_rejected():
    # Besides z = a the steady states have the branch x = 1, on which the rank may be lower.
    posed = PosedStudy(study_of("x' = (x - 1)*(z - a)*u\nz' = b - x*z\nx(0) = 2\nz(0) = 1\ny = x" + RELEASE))
    point = ResiduePoint("key", True, 1_048_343)
    x, z = point.draw(X), point.draw(Z)
    evidence = by_hand(positive=[X, Z], blocks=[[[0, "a", int(z)]], [[1, "b", int(x * z)]]])[1]
    with pytest.raises(Rejected, match="may vanish"):
        checked(posed, evidence)


@pytest.mark.parametrize(
    ("rate", "system"),
    [
        ("a + u + x^2", {"near": [1.0]}),  # no zero
        ("-u*(x - a)^2", {"near": [1.0]}),  # a double one
        ("a*u - x", {"near": [1.0, 1.0]}),
        ("a*u - x", {"near": [float("inf")]}),
        ("a*u - sqrt(x)", {"near": [-1.0]}),
        ("a*u - x - relu(x - 5)", {"near": [3.0], "sides": {'"kink 0': 1}}),  # a zero of the wrong branch
    ],
)
def test_forged_balls_are_rejected(rate, system):
    posed = PosedStudy(study_of(f"x' = {rate}\nx(0) = 0\ny = x" + RELEASE))
    with pytest.raises(Rejected, match=r"simple zero|malformed"):
        checked(posed, {"key": "key", "precision": 128, "systems": [{"place": 0, **system}]})


def test_a_steady_state_at_a_given_point_is_enclosed_tightly():
    posed = PosedStudy(study_of("x' = a*u - x^2\nx(0) = 0\ny = x" + RELEASE))
    point = real_point("key", posed.domain, precision=512)
    rest = checked_rest_at(posed, point, rest_at(posed, point, Watch()).evidence, lambda: None)
    with point.arithmetic():
        (x, gradient), root = rest.point.given[X], point.draw("a").sqrt()
        assert x.overlaps(root)
        assert gradient["a"].overlaps(1 / (2 * root))
        assert max(x.rad(), gradient["a"].rad()) < 2.0**-490
    with pytest.raises(Rejected, match="not real"):
        checked_rest_at(posed, point, by_hand()[1], lambda: None)


def is_valid(study, certificate, **changes):
    forged = {name: value for name, value in (copy.deepcopy(certificate) | changes).items() if value != "absent"}
    return ratreal.verify(study, forged).valid


def test_a_scaling_that_moves_a_start_needs_the_assumption_that_it_is_forgotten():
    study, _, certificate = certified("x' = a*(1 + u) - b*x\nx(0) = 1\ny = s*x" + RELEASE)
    assert is_valid(study, certificate)
    assert not is_valid(study, certificate, forgetting="absent")
    assert not is_valid(study, certificate, forgetting={"starts": [], "outputs": ["release"]})


def test_a_scaling_that_moves_a_total_is_rejected():
    model = "A' = k*B - u*A\nB' = u*A - k*B\nA(0) = 1\nB(0) = 0\ny = s*B\ny2 = s*A" + RELEASE
    study, _, certificate = certified(model)
    weights = dict.fromkeys(["A", "B", 'A"rest', 'B"rest'], 1)
    scalings = [{"unknowns": {"s": -1}, "states": {"release": weights}}]
    forged = certificate | {"scalings": scalings, "forgetting": {"starts": ["release"], "outputs": []}}
    assert "a scaling that it gives is none" in repr(ratreal.verify(study, forged))


def test_a_forged_cut_is_rejected():
    study, _, certificate = certified("conserved_total")
    cut = certificate["cut"]
    assert is_valid(study, certificate)
    assert not is_valid(study, certificate, cut="absent")
    assert not is_valid(study, certificate, cut=cut | {"starts": False})
    assert not is_valid(study, certificate, cut=cut | {"scalings": []})
    assert not is_valid(study, certificate, cut=cut | {"scalings": [{"unknowns": {"k2": 1}, "states": {}}]})
