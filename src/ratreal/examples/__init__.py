"""The models that ship with the package."""

from pathlib import Path

EXAMPLES = {
    "flipflop.rnn": "64 leaky tanh units trained on the 3-bit flip-flop; minimal",
    "lowrank.rnn": "128 units of rank-2 connectivity; they move in 4 dimensions",
    "duffing.npz": "32 units trained on a Duffing oscillator; minimal",
    "duffing_pruned.mat": "the same after pruning; 13 units no longer reach the output",
    "twins.rnn": "3 units, of which two never part; not accessible",
    "one_ulp.rnn": "2 units that differ in the last bit; minimal all the same",
    "predator_prey.ode": "Lotka and Volterra, prey counted; one scaling hides the hunters",
    "sir.ode": "an epidemic of which a fraction is reported; not identifiable",
    "seir.ode": "an epidemic from one known first case; identifiable",
    "compartments.ode": "a drug in blood and tissue; a shortfall that is no scaling",
    "enzyme.ode": "Michaelis-Menten kinetics; two experiments identify it",
    "chemostat.ode": "Monod growth under a free dilution rate; identifiable",
    "goodwin.ode": "a genetic oscillator with a Hill exponent; two scalings",
    "gompertz.ode": "tumour growth with a logarithm, and a drug that is on or off",
    "fitzhugh_nagumo.ode": "a spiking neuron under a free current; identifiable",
    "driven_pendulum.ode": "a damped pendulum seen from above; mass and friction are found",
    "unicycle.ode": "a robot that knows its range to a beacon; not observable",
    "two_layers.ode": "a network with two hidden layers and a cubic term; minimal",
    "two_arms.ode": "a study: a drug by mouth and by injection; identifiable",
    "washout.ode": "a study that starts from a steady state; a gain hides a rate",
    "receptor.yaml": "PEtab: a ligand binds at two doses; a scale hides the receptors",
    "receptor_model.xml": "the SBML file of that problem; try it with --observe C",
}


def example_path(name: str) -> Path | None:
    """The file of the example called `name`, with or without its extension."""
    for file in EXAMPLES:
        if name in (file, file.partition(".")[0]):
            return Path(__file__).with_name(file)
    return None
