from argparse import ArgumentParser, Namespace

from ratreal.analysis.spectrum import checked_schedules, spectrum
from ratreal.cli.common import add_model, add_seed, load_model, save, show
from ratreal.cli.terminal import progress_line
from ratreal.models.kinds import require_network
from ratreal.plots import check_plot_name, figure_bytes

HELP_EXAMPLES = ("spectrum twins --plot spectrum.png",)


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser, networks_only=True)
    add = parser.add_argument
    add(
        "--noise",
        metavar="LEVEL",
        type=float,
        default=1e-3,
        help="count values above this share of the largest (default: 1e-3)",
    )
    add("--horizon", metavar="T", type=float, help="how long to watch (default: ten time constants)")
    add("--schedules", metavar="N", type=int, default=1, help="how many random schedules to pool (default: 1)")
    add("--plot", metavar="FILE", help="draw the singular values and the exact ranks: .png, .svg, .pdf")
    add_seed(parser)


def run(arguments: Namespace) -> int:
    if arguments.plot is not None:
        check_plot_name(arguments.plot)
    checked_schedules(arguments.schedules)
    loaded = load_model(arguments, arguments.plot)
    options = {name: getattr(arguments, name) for name in ("noise", "horizon", "schedules", "seed")}
    with progress_line() as progress:
        result = spectrum(require_network(loaded.model, "spectrum"), **options, progress=progress)
    if arguments.plot is not None:
        save(arguments.plot, figure_bytes(result.plot(), arguments.plot))
    show(arguments, result, loaded)
    if arguments.plot is not None and not arguments.json:
        print(f"Plot written to {arguments.plot}.")
    return 0
