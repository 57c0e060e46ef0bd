"""Checking a study, with its certificate put through JSON and verified."""

import json

import ratreal
from ratreal.formats.ode import read_ode
from tests.support import DATA


def study_of(source):
    """From text, or by its name in data/studies."""
    return read_ode(source) if "=" in source else ratreal.load(DATA / "studies" / f"{source}.ode")


def certified(source, **options):
    study = study_of(source)
    report = ratreal.check(study, **{"seed": 1} | options)
    return study, report, json.loads(json.dumps(report.certificate()))


def answer(source, **options):
    study, report, certificate = certified(source, **options)
    verification = ratreal.verify(study, certificate)
    assert verification.valid, verification
    found, claim = report.observability, verification.claims["observability"]
    assert (claim["rank"], claim["upper_bound"]) == (found.rank, found.upper_bound)
    assert set(claim.get("assumes", ())) <= set(found.assumes)
    return found
