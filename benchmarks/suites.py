"""The test suites of SBML and PEtab: each case is read, simulated, and compared with the suite's own results.

    python -m benchmarks.suites FOLDER...

A FOLDER is searched for cases of the SBML Test Suite (NAME-settings.txt beside NAME-results.csv and NAME-sbml-*.xml)
and of petab_test_suite (_NAME.yaml beside _NAME_solution.yaml). A tags.json in it may give each case a "group".
A case passes within its suite's tolerances. The exit status is 1 if any neither passes nor is refused by name.
"""

import argparse
import csv
import json
import re
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import yaml

import ratreal
from benchmarks.timing import print_table
from ratreal.formats.biology.documents import open_document
from ratreal.formats.biology.sbml import is_sizeless_point

OUTCOMES = ("passed", "refused", "wrong", "failed")


def cases(folder):
    """(group, name, the file that describes the case)"""
    tags = json.loads(path.read_text()) if (path := folder / "tags.json").exists() else {}
    for path in sorted(folder.rglob("*-settings.txt")):
        name = path.name.partition("-")[0]
        yield f"SBML {tags.get(name, {}).get('group', '')}".strip(), name, path
    for path in sorted(folder.rglob("_*_solution.yaml")):
        version = next((part for part in path.parts if re.fullmatch(r"v\d[\d.]*", part)), "")
        yield f"PEtab {version}".strip(), path.parent.name, path


def outcome(path):
    """One of the OUTCOMES, and the reason."""
    try:
        found, expected, allowed = (_petab_case if path.suffix == ".yaml" else _sbml_case)(path)
    except ratreal.RatrealError as error:
        return "refused" if "not supported" in str(error) else "failed", str(error)
    if found.shape != expected.shape:
        return "wrong", f"{found.shape} values for {expected.shape}"
    if len(misses := np.argwhere(~(np.abs(found - expected) <= allowed))):
        first = tuple(misses[0].tolist())
        return "wrong", f"{len(misses)} values; at {first}, {found[first]} for {expected[first]}"
    return "passed", ""


def _sbml_case(path):
    lines = (line.partition(":") for line in path.read_text().splitlines())
    settings = {key: re.findall(r"[^\s,]+", value) for key, _, value in lines}
    model = max(path.parent.glob("*-sbml-*.xml"))
    table = np.loadtxt(path.with_name(path.name.replace("settings.txt", "results.csv")), delimiter=",", skiprows=1)
    start, duration, steps = (float(settings[key][0]) for key in ("start", "duration", "steps"))
    study = ratreal.load(model, observe=_reported(model, settings))
    times = [start + duration * step / steps for step in range(int(steps) + 1)]
    expected = table[:, 1:]
    allowed = float(settings["absolute"][0]) + float(settings["relative"][0]) * np.abs(expected)
    return ratreal.simulate(study, times=times).outputs, expected, allowed


def _reported(path, settings):
    """The variables as formulas, with each species as the amount or the concentration that the settings ask for."""
    document = open_document(path.read_text(encoding="utf-8"))
    for place, name in enumerate(settings["variables"]):
        formula = name
        if (species := document.getModel().getSpecies(name)) is not None:
            home = document.getModel().getCompartment(species.getCompartment())
            if not is_sizeless_point(home):
                power = (name in settings["amount"]) - species.getHasOnlySubstanceUnits()
                formula = f"{name}*{home.getId()}^{power}"
        yield f"column_{place}={formula}"


def _petab_case(path):
    solution = yaml.safe_load(path.read_text())
    expected = [
        float(row["simulation"])
        for name in solution["simulation_files"]
        for row in csv.DictReader((path.parent / name).read_text().splitlines(), delimiter="\t")
    ]
    study = ratreal.load(path.with_name(path.name.replace("_solution", "")))
    return np.asarray(ratreal.simulate(study).values), np.array(expected), solution["tol_simulations"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    counts = {}
    for folder in parser.parse_args().folders:
        for group, name, path in cases(folder):
            result, reason = outcome(path)
            counts.setdefault(group, Counter())[result] += 1
            if result != "passed":
                print(f"{group} {name}: {result}: {reason}", flush=True)
    rows = [(group, *(count[result] for result in OUTCOMES)) for group, count in sorted(counts.items())]
    print_table(("Cases", *OUTCOMES), rows)
    return any(count["wrong"] or count["failed"] for count in counts.values())


if __name__ == "__main__":
    sys.exit(main())
