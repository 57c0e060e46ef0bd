"""Global identifiability of ODE models, side by side with a Gröbner basis of the same question in Singular.

    python -m benchmarks.uniqueness [--limit SECONDS] [--singular-limit SECONDS] [FOLDER]

FOLDER holds .ode files, by default the shipped examples. Models that are not rational are left out. Times are CPU
seconds on one thread, without imports and parsing. ratreal's cover both samples, the proofs and the symmetries.

Singular gets one sample, modulo a 31-bit prime, in the form of Hong, Ovchinnikov, Pogudin and Yap (2020): a variable
for each Taylor coefficient of a state, as few orders as the rank needs and one more, and the gauge fixed.
"""

import argparse
import random
import resource
import statistics
import subprocess
import time
from collections import Counter
from functools import cache
from pathlib import Path

import ratreal
from benchmarks.timing import machine, print_table
from ratreal.examples import example_path
from ratreal.expressions.expression import first_irrational
from ratreal.jets.ode.jet import Jet
from ratreal.jets.ode.span import Span
from ratreal.proofs.ode.observed import RationalProgram
from ratreal.proofs.ode.problems import Problems
from ratreal.proofs.ode.trials import ModularStart
from ratreal.search.ode.solutions import global_findings
from ratreal.search.ode.solutions.sample import Sample
from ratreal.watch import TimeUp, Watch

PRIME = 2**31 - 1


def ours(program, limit):
    """The last findings, and the seconds that they took."""
    start, findings = time.process_time(), None

    def progress(_):
        if time.process_time() - start > limit:
            raise TimeUp

    try:
        for findings in global_findings(program, {}, random.Random(1), Watch(progress=progress)):  # noqa: B007
            pass
    except TimeUp:
        pass
    return findings, time.process_time() - start


def orders_needed(program, start):
    """For each output, the number of its terms: those that add to the rank, and one more."""
    jet = Jet(program, start)
    jet.extend(len(program.variables) + 1)
    if program.initial:
        return [jet.length + 1] * len(program.outputs)
    span = Span(start, program.variables)
    rows, orders = dict(enumerate(map(jet.gradient, program.outputs))), [0] * len(program.outputs)
    while rows:
        for place, row in list(rows.items()):
            orders[place] += 1
            if not span.add({name: series[0] for name, series in row.items()}):
                del rows[place]
                continue
            rows[place] = {name: series.derivative() for name, series in row.items()}
            for state, rate in zip(program.states, program.rates, strict=True):
                for name, entry in jet.gradient(rate).items() if state in row else ():
                    rows[place][name] = row[state].mul_low(entry, jet.length) + rows[place].get(name, 0)
    return orders


def singular_script(program, names):
    """It prints 1 for each of `names` that is unique, and 0 for the others."""
    rational, start = (
        RationalProgram(program, {}, lambda: None),
        ModularStart("benchmark", bool(program.initial), PRIME),
    )
    gauge = Sample(rational, [], random.Random(1), lambda: None).gauge
    orders = orders_needed(program, start)
    jet = Jet(program, start)
    jet.extend(max(orders) + 1)
    variables, equations, poles = {}, [], set()

    def coefficient(name, order):
        if name in program.inputs or (name in gauge and order == 0):
            return f"number({start.draw(name, order)})"
        if order and name not in rational.moving:
            return "0"
        if (name, order) not in variables:
            variables[name, order] = f"z({len(variables) + 1})"
            if order:
                # The denominator times the derivative is the numerator.
                speed = "+".join(f"{k}*{coefficient(name, k)}*t^{k - 1}" for k in range(1, order + 1))
                equate(rational.moving[name], speed, order - 1)
            elif name in rational.initial:
                equate(rational.initial[name], variables[name, 0], 0)
        return variables[name, order]

    @cache
    def series(name, order):
        return "(" + "+".join(f"{coefficient(name, k)}*t^{k}" for k in range(order + 1)) + ")"

    def written(function, polynomial, order):
        terms = []
        for powers, factor in function.terms(polynomial):
            text = f"poly({start.number(factor)})"
            for name in (name for name, power in powers.items() for _ in range(power)):
                text = f"cut({text}*{series(name, order)}, {order})"
            terms.append(text)
        return "+".join(terms) or "0"

    def equate(function, other, order):
        top, bottom = (written(function, part, order) for part in (function.numerator, function.denominator))
        equations.append(f"term({top} - ({bottom})*({other}), {order})")
        poles.update(written(function, factor, 0) for factor, _ in function.denominator.factor()[1])

    for output, function, count in zip(program.outputs, rational.outputs, orders, strict=True):
        for order in range(count):
            equate(function, "+".join(f"{jet.values[output][k]}*t^{k}" for k in range(order + 1)), order)
    tests = "".join(f"reduce({coefficient(name, 0)} - {start.draw(name)}, G) == 0;" for name in names)
    # Derivatives of high order come first, and so are eliminated first.
    ordered = [variables[key] for key in sorted(variables, key=lambda key: -key[1])]
    equations += [f"1 - r({place})*({pole})" for place, pole in enumerate(sorted(poles), 1)]
    return f"""
        ring R = {PRIME}, (t, {", ".join(ordered)}, r(0..{len(poles)})), dp;
        proc cut(poly f, int k) {{ return(reduce(f, std(t^(k + 1)))); }}
        proc term(poly f, int k) {{ return(subst(f/t^k, t, 0)); }}
        ideal I = {", ".join(equations)};
        system("--ticks-per-sec", 1000); int before = timer;
        ideal G = slimgb(I); {tests} timer - before; quit;"""


def theirs(program, names, limit):
    """The unique ones among `names` and the seconds of the basis alone, or None if it is stopped."""

    def restrict():
        resource.setrlimit(resource.RLIMIT_CPU, (limit, limit))
        resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    script, command = singular_script(program, names), ["Singular", "-q", "--no-rc"]
    run = subprocess.run(command, input=script, capture_output=True, text=True, preexec_fn=restrict)
    if run.returncode:
        return None
    assert "?" not in run.stdout, run.stdout
    *answers, milliseconds = map(int, run.stdout.split())
    return {name for name, answer in zip(names, answers, strict=True) if answer}, milliseconds / 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path, default=example_path("goodwin.ode").parent)
    parser.add_argument("--limit", type=float, default=20, help="CPU seconds that ratreal has for a model")
    parser.add_argument("--singular-limit", type=int, default=20, help="and those that Singular has")
    arguments, results = parser.parse_args(), []

    def rows():
        for path in sorted(arguments.folder.glob("*.ode")):
            problems = Problems(ratreal.load(path), 1)
            problems.prepare(lambda: None)
            program = problems["observability"].program
            if first_irrational(program.roots) or not program.unknowns:
                continue
            findings, seconds = ours(program, arguments.limit)
            verdicts = {name: own for name, own in findings.variables.items() if own.identifiable != "no"}
            kinds = Counter(own.evidence for own in verdicts.values() if own.identifiable != "at least locally")
            basis = theirs(program, list(verdicts), arguments.singular_limit)
            for name, own in verdicts.items() if basis else ():
                assert own.identifiable in ("at least locally", "globally" if name in basis[0] else "locally"), path
            results.append((kinds.total() == len(verdicts), kinds["proved"] == len(verdicts), seconds, basis))
            cell = f"{basis[1]:.2f}" if basis else f"> {arguments.singular_limit}"
            counts = [kinds["proved"], kinds["sampled"], len(verdicts) - kinds.total()]
            yield [path.stem, *counts, findings.solutions or "?", len(findings.symmetries), f"{seconds:.2f}", cell]

    print(machine(), end="\n\n")
    print_table(["model", "proved", "sampled", "open", "solutions", "symmetries", "ratreal", "Singular"], rows())
    times = [seconds for is_settled, _, seconds, _ in results if is_settled]
    print(
        f"\nratreal settled {len(times)} of {len(results)} models, {sum(row[1] for row in results)} of them by proof:"
    )
    print(f"median {statistics.median(times):.2f} s, slowest {max(times):.1f} s,", end=" ")
    print(f"within {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MiB")
    print(f"Singular finished {sum(row[3] is not None for row in results)}, and agreed on every variable")


if __name__ == "__main__":
    main()
