"""Runs one peer of `benchmarks.identifiability`, in the peers' own interpreter: JSON in, JSON out."""

import contextlib
import io
import json
import operator
import re
import sys
import types
from functools import partial

import sympy
from peer_timer import timed

ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


def expressions(model):
    values = []
    for operation, detail, places in model["steps"]:
        operands = [values[place] for place in places]
        if operation in ("number", "symbol"):
            values.append(sympy.Rational(detail) if operation == "number" else sympy.Symbol(detail))
        elif operation == "^":
            values.append(operands[0] ** int(detail))
        else:
            values.append((ARITHMETIC.get(operation) or getattr(sympy, operation))(*operands))
    return [values[place] for place in model["rates"]], [values[place] for place in model["outputs"]]


def symident_model(model, rates, outputs):
    import symident

    odes, observed = dict(zip(model["x"], map(str, rates), strict=True)), dict(enumerate(map(str, outputs)))
    return symident.Model(odes, {f"y_{k}": text for k, text in observed.items()}, known_inputs=model["u"])


def symident(*equations):
    """Its default analysis: the rank, the scalings, and the other directions without their closed forms."""
    import symident

    system = symident_model(*equations)
    return lambda: symident.detect(system).rank


def symident_reduction(*equations):
    """The closed forms and the reduced model, without the second detection by which it would test that."""
    import symident

    system = symident_model(*equations)

    def rank():
        symident.reduce(found := symident.detect(system, reconstruct=True), allow_checked=True, check=False)
        return found.rank

    return rank


def column(items):
    return items if len(items) == 1 else [[item] for item in items]


def strikepy(model, rates, outputs):
    """It imports its model and options as modules, and prints the rank."""
    from StrikePy.strike_goldd import strike_goldd

    x, p, u = ([sympy.Symbol(name) for name in model[letter]] for letter in "xpu")
    system = {"x": column(x), "p": column(p), "u": column(u), "w": [], "h": outputs, "f": column(rates)}
    sys.modules["StrikePy.models.timed"] = types.SimpleNamespace(
        **system, variables_locales={str(s): s for s in (*x, *p, *u)} | system
    )
    sys.modules["StrikePy.custom_options.timed"] = types.SimpleNamespace(
        modelname="timed",
        checkObser=1,
        maxLietime=float("inf"),
        nnzDerU=[len(x) + len(p)] * max(1, len(u)),
        nnzDerW=[float("inf")],
        prev_ident_pars=[],
    )

    def rank():
        strike_goldd("timed")
        return int(re.findall(r"Rank = (\d+)", sys.stdout.getvalue())[-1])

    return rank


def prepared(peer, model):
    return peer(model, *expressions(model))


def main():
    peers = {"symident": symident, "symident_reduction": symident_reduction, "strikepy": strikepy}
    peer, limit = peers[sys.argv[1]], float(sys.argv[2])
    x, z, a, b = sympy.symbols("x z a b")
    with contextlib.redirect_stdout(io.StringIO()):
        # First calls pay for the lazy imports: one model has a scaling, and the other a shift.
        for rate, output in ((a * x**2, b * x), ((a + b) * x, x)):
            peer({"x": ["x", "z"], "p": ["a", "b"], "u": []}, [rate, x - z], [output + z])()
        results = [timed(partial(prepared, peer, model), limit) for model in json.load(sys.stdin)]
    print(json.dumps(results))


if __name__ == "__main__":
    main()
