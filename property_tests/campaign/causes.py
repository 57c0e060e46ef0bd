"""Why a verdict is undecided."""

from ratreal.models.activations import Logistic
from ratreal.models.network import has_kinks


def cause_of(network, report, question):
    result = getattr(report, question)
    if has_kinks(network):
        if network.x0 is None:
            return "relu, too many regions" if "too many" in result.reason else "relu without x0, short in some region"
        if "kink of" in result.reason:
            return "relu on a kink"
        ranks = report.observability_at_x0, report.accessibility
        if question != "minimality" or any(each.rank < each.upper_bound for each in ranks):
            return "relu, short in the region of x0"
    if question != "minimality":
        return "no flat subspace explains the rank" if _is_exact(network) else "balls fall short of the bound"
    if network.activation.name == "identity" or has_kinks(network):
        return "short Lie rank: identity or relu"
    form = "paper form" if network.is_paper_form else "general form"
    if report.accessibility.upper_bound <= 1:
        name = network.activation.name if _is_exact(network) else "others"
        return f"short Lie rank: one curve, {form}" + (f", {name}" if network.is_paper_form else "")
    return f"short Lie rank: steered, {form}"


def _is_exact(network):
    return isinstance(network.activation, Logistic) or network.activation.name == "identity"
