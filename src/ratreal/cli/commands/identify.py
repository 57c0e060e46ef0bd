import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

import ratreal
from ratreal.analysis.identify.result import check_reduced_suffix
from ratreal.cli.common import (
    FAILED,
    add_certificate,
    add_memory_limit,
    add_model,
    add_seed,
    add_time_limit,
    as_json,
    load_model,
    model_name,
    save,
    show,
)
from ratreal.cli.terminal import complain, progress_line
from ratreal.errors import RatrealError, located
from ratreal.formats.signatures import REDUCED_MODEL
from ratreal.limits import IDENTIFY_MEBIBYTES, IDENTIFY_SECONDS, checked_experiments

HELP_EXAMPLES = (
    'identify sir --function "beta/gamma"',
    "identify compartments -o reduced.ode --certificate proof.json",
)


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    add = parser.add_argument
    add("--function", metavar="EXPR", action="append", default=[], help="also decide this; may be repeated")
    add("-o", "--output", metavar="FILE", help="write the reduced model, as .ode")
    add("--experiments", metavar="N", type=int, default=1, help="runs that share the parameters")
    add_certificate(parser)
    add_time_limit(parser, f"with the verdicts so far (default: {IDENTIFY_SECONDS})", IDENTIFY_SECONDS)
    add_memory_limit(parser, "on Linux (default: 2G)", IDENTIFY_MEBIBYTES)
    add_seed(parser)


def run(arguments: Namespace) -> int:
    output, certificate = arguments.output, arguments.certificate
    if output is not None:
        with located(output):
            check_reduced_suffix(Path(output))
            if certificate is not None and Path(output).resolve() == Path(certificate).resolve():
                raise RatrealError("the certificate would be written here too. Give each a file of its own.")
    experiments = checked_experiments(arguments.experiments)
    loaded = load_model(arguments, output, certificate, experiments=experiments, kind=REDUCED_MODEL)
    with progress_line() as progress, located(model_name(arguments)):
        result = ratreal.identify(
            loaded.model,
            functions=arguments.function,
            experiments=experiments,
            seed=arguments.seed,
            time_limit=arguments.time_limit,
            memory_limit=arguments.memory_limit,
            progress=progress,
        )
    written, lacking = {}, []
    if output is not None and result.reduced is None:
        lacking.append(f"{output} is not written: there is no reduced model.")
    elif output is not None:
        result.save_reduced(output)
        written["Reduced model"] = output
    if certificate is not None and not result.has_certificate:
        lacking.append(f"{certificate} is not written: nothing was proved before the limit.")
    elif certificate is not None:
        save(certificate, json.dumps(result.certificate()) + "\n")
        written["Certificate"] = certificate
    if arguments.json:
        print(as_json(arguments, result.to_json() | {"file": written.get("Reduced model")}))
    else:
        show(arguments, result, loaded)
        for what, name in written.items():
            print(f"{what} written to {name}.")
    for message in lacking:
        complain(message)
    return FAILED if lacking else 0
