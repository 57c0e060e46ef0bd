"""The global search on a model's text."""

import random

from ratreal.formats.ode import read_ode
from ratreal.proofs.ode.problems import Problems
from ratreal.search.ode.solutions import global_findings
from ratreal.watch import Watch


def posed(text, experiments=1):
    problems = Problems(read_ode(text), experiments)
    problems.prepare(lambda: None)
    return problems["observability"].program


def formula(text):
    return read_ode(f"zz' = 0; y = {text}").modes[0].outputs[0]


def findings_of(text, functions=(), experiments=1, seed=0):
    given = {own: formula(own) for own in functions}
    *_, last = global_findings(posed(text, experiments), given, random.Random(seed), Watch())
    return last


def named(verdicts, identifiable):
    return {name for name, verdict in verdicts.items() if verdict.identifiable == identifiable}
