"""Studies against closed forms."""

import math
import pickle

import numpy as np
import pytest

import ratreal
from ratreal import RatrealError, simulate
from ratreal.formats.ode import read_ode


def study(text):
    """Lines are parted by semicolons."""
    lines = text.split("; ")
    return read_ode("\n".join(lines if "experiment" in text else [*lines, "experiment only:"]) + "\n")


def assert_course(text, times, expected, **options):
    run = simulate(study(text), times=times, **options)
    error = np.abs(run.outputs[:, 0] - expected).max() / np.abs(expected).max()
    assert error <= max(10 * run.error_estimate, 1e-12) <= 1e-7
    assert not run.notes


E, LN2 = math.e, math.log(2)
COURSES = {
    "a switch in time": ("x' = if(t < 1, 1, -x); x(0) = 0; y = x", [0.5, 1, 3], [0.5, 1, E**-2]),
    "a switch in a state": ("x' = if(x < 2, x, 1); x(0) = 1; y = x", [0.5, 3], [E**0.5, 5 - LN2]),
    "tiny units": ("x' = if(x < 2e-20, x, 1e-20); x(0) = 1e-20; y = x", [3], [(5 - LN2) * 1e-20]),
    "a brief pulse": ("x' = if(t > 500 and t < 500.001, 1000, 0); x(0) = 0; y = x", [1000], [1]),
    "a smooth pulse": ("x' = exp(-(100*(t - 37))^2); x(0) = 0; y = x", [100], [math.pi**0.5 / 100]),
    "a tent": ("x' = relu(1 - abs(t - 12.3)/1e-4); x(0) = 0; y = x", [25], [1e-4]),
    "a brief crossing": (
        "x' = if(s > 0.9999, 1, 0); s' = c; c' = -s; x(0) = 0; s(0) = 0; c(0) = 1; y = x",
        [10],
        [4 * math.acos(0.9999)],
    ),
    "a brief crossing in time": (
        "x' = if(exp(-(t - 37)^2) > 0.99, 1, 0); x(0) = 0; y = x",
        [1e4],
        [2 * (-math.log(0.99)) ** 0.5],
    ),
    "a cubic guard": ("x' = if((t - 1)*(t - 1.01)*(t - 1.02) > 0 and t < 2, 1, 0); x(0) = 0; y = x", [900], [0.99]),
    "a floor": ("x' = floor(t); x(0) = 0; y = x", [4.5], [8]),
    "a square wave": ("x' = if(t - 0.1*floor(t/0.1) < 0.03, 1, 0); x(0) = 0; y = x", [2], [0.6]),
    "decimals at a border": ("x' = 0; x(0) = 0; y = floor(t/0.1) + x", [0.3, 0.7], [3, 7]),
    "a branch with no value": ("x' = if(x > 0, -sqrt(x), 0); x(0) = 1; y = x", [1, 3], [0.25, 0]),
    "a root of the time left": ("x' = if(t < 1, sqrt(1 - t), 0); x(0) = 0; y = x", [2], [2 / 3]),
    "a huge cap": ("x' = -min(x, 1e30); x(0) = 1; y = x; at 5: x = 1", [1], [1 / E]),
    "a sawtooth": ("x' = 1; x(0) = 0; y = x; when x >= 1: x = 0", [0.5, 1, 2, 2.5], [0.5, 0, 0, 0.5]),
    "a strict trigger": ("x' = 0; x(0) = 1; y = x; when t > 1: x = 2", [1, 1.001], [1, 2]),
    "an equality": ("x' = x; n' = 0; x(0) = 1; n(0) = 0; y = n; when x == 2: n = t", [1], [LN2]),
    "a fast equality": ("x' = 1e6*(t - 999); n' = 0; x(0) = 5; n(0) = 0; y = n; when x == 0: n += 1", [3000], [2]),
    "a bounce": (
        "h' = v; v' = -2; h(0) = 1; v(0) = 0; y = h; when h < 0: v = -v/2",
        [0.5, 1.5, 2.25],
        [0.75, 0.25, 0.0625],
    ),
    "doses": ("c' = -c; c(0) = 0; y = c; at 0, 1, 2: c += 1", [0, 1, 3], [1, 1 + 1 / E, 1 / E + E**-2 + E**-3]),
    "a dose before its event": ("x' = 0; x(0) = 1; y = x; at 1: x += 1; when t >= 1: x = 10*x", [1], [20]),
    "a stiff follower": (
        "x' = -1e9*(x - sin(t)) + cos(t); x(0) = 0; y = x",
        np.arange(20) / 2,
        np.sin(np.arange(20) / 2),
    ),
    "a power of 0": ("x' = 1; z' = x^n; x(0) = 0; z(0) = 0; y = z; nominal: n = 2.5", [1], [1 / 3.5]),
    "0 to the 0": ("x' = 0; z' = x^n; x(0) = 0; z(0) = 0; y = z; nominal: n = 0", [1], [1]),
    "a negative base": ("x' = -1; z' = x^n; x(0) = 0; z(0) = 0; y = z; nominal: n = 3", [2], [-4]),
    "a power of what decays": ("x' = -x; z' = x^1.3; x(0) = 1; z(0) = 0; y = z", [1000], [1 / 1.3]),
    "a decay that never ends": ("x' = -x; x(0) = 1; y = x^1.3; when x <= 0: x = 1", [0, 170, 400, 2000], [1, 0, 0, 0]),
    "a tank that runs empty": ("x' = -sqrt(x); x(0) = 1; y = x; when x <= 0: x = 1", [3], [0.25]),
    "a cap that is only neared": ("x' = 1 - x; z' = min(x, 1); x(0) = 0; z(0) = 0; y = z; at 0: z = 1", [100], [100]),
    "a regrowth": ("x' = if(t < 100, -x, x); x(0) = 1; y = x", [200], [1]),
    "a late start": ("x' = t; x(0) = 0; y = x; start: 2", [2, 4], [0, 6]),
    "an early start": ("x' = if(t < 0, 1, 2); x(0) = 0; y = x; start: -3", [0, 1], [3, 5]),
}


@pytest.mark.parametrize("name", COURSES)
def test_time_courses(name):
    assert_course(*COURSES[name])


@pytest.mark.parametrize("scheme", ["DOP853", "LSODA", "Radau", "BDF"])
def test_other_solvers(scheme):
    assert_course(*COURSES["a switch in a state"], scheme=scheme)


def event(name, trigger, *lines):
    return "; ".join([f"event {name} when {trigger}:", *(f"    {line}" for line in lines)])


DOUBLE, ADD = ("double", "t >= 1", "x = 2*x"), ("add", "t >= 1 and x < 2", "x = x + 3")


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([DOUBLE, ADD], 4),
        ([DOUBLE, (*ADD, "options: late_values")], 5),
        ([DOUBLE, (*ADD, "options: lapses")], 2),
        ([(*DOUBLE, "priority: 1", "options: late_values"), (*ADD, "priority: 1 + x")], 8),
        ([DOUBLE, ("next", "x > 1.5", "x = x + 10")], 12),
        ([("start", "t >= 0", "x = 7")], 1),
        ([("start", "t >= 0", "x = 7", "options: fires_at_start")], 7),
    ],
)
def test_the_order_of_events(events, expected):
    assert_course("; ".join(["x' = 0; x(0) = 1; y = x", *(event(*each) for each in events)]), [1], [expected])


BINDING = "A' = k*B - u*A; B' = u*A - k*B; A(0) = 1; B(0) = 0; y = B; nominal: k = 3"
REST = "; experiment washout:;     equilibrate: u = 1;     u = 0"
RESTS = {
    "a conserved total": (BINDING + REST, [0, 1], [1 / 4, E**-3 / 4]),
    "a slow state": (
        "x' = 1e-9*(u - x) + z - w; z' = -z; w' = -w; x(0) = 0; z(0) = 0; w(0) = 0; y = x" + REST,
        [0],
        [1],
    ),
    "a slow leak from a fast pair": (
        "A' = 1e3*(B - A); B' = 1e3*(A - B) - 1e-3*u*B; C' = 1e-3*u*B; A(0) = 1; B(0) = 1; C(0) = 0; y = C" + REST,
        [0],
        [2],
    ),
    "a rare invader": ("x' = u*x*(1 - x); x(0) = 1e-40; y = x" + REST, [0], [1]),
    "a decay to 0": ("x' = 1 - u - x; x(0) = 1e20; y = x" + REST, [0, 1], [0, 1 - 1 / E]),
    "a slow decay to 0": ("x' = 1 - u - u*x^2; x(0) = 1; y = x" + REST, [0, 1], [0, 1]),
    "a late switch": ("x' = u*if(t > 1e5, 2, 1) - x; x(0) = 1; y = x" + REST, [0], [2]),
    "a late pulse": ("x' = u*exp(-(t - 1e3)^2); x(0) = 0; y = x" + REST, [0], [math.pi**0.5]),
    "a clock that is set back": ("x' = u - x + (1 - u)*t; x(0) = 0; y = x" + REST, [1], [2 / E]),
}


@pytest.mark.parametrize("name", RESTS)
def test_equilibrations(name):
    assert_course(*RESTS[name])


MEASURED = (
    "x' = d - k*x; x(0) = 0; y = s*x; nominal: k = 2, s = 10; steady outputs: y; outputs: y; "
    "experiment low: d = 1; experiment high:;     d = 2;     at 5: d = 4; "
    "measurements: experiment, output, time;     high, y, inf;     low, y, 1;     high, y, 1;     low, y, 1"
)


def test_measurements_keep_their_order():
    run, rise = simulate(study(MEASURED)), 5 * (1 - E**-2)
    assert run.values == pytest.approx([20, rise, 2 * rise, rise], rel=1e-9)
    assert run.columns == ("experiment", "output", "time", "simulation")
    assert run.rows[0][:3] == ("high", "y", "inf")
    assert simulate(study(MEASURED), parameters={"s": 1}, experiment="low").values == pytest.approx([rise / 10] * 2)
    assert pickle.loads(pickle.dumps(run)).to_json() == run.to_json()


def test_each_experiment_has_a_time_course():
    runs = simulate(study(MEASURED), times=[1])
    assert list(runs) == ["low", "high"]
    assert runs["high"].outputs == pytest.approx(2 * runs["low"].outputs)
    assert runs["high"].to_json() == simulate(study(MEASURED), times=[1], experiment="high").to_json()
    assert pickle.loads(pickle.dumps(runs)).to_json() == runs.to_json()


def test_inputs_follow_a_schedule_and_are_0_at_rest():
    text = "x' = u + d - x; x(0) = 0; y = x + u; inputs: u; experiment a:;     equilibrate: d = 1;     d = 0"
    assert_course(text, [0, 1, 2], [2, 1, 1 / E], schedule=[(1, 1), (1, 0)])


def test_a_segment_that_ends_just_after_an_output_time_is_kept():
    run = simulate(
        study("x' = u; x(0) = 0; y = x; inputs: u"), times=[8, 9], schedule=[(8, 0), (2**-40, 2**40), (1, 0)]
    )
    assert run.outputs.ravel() == pytest.approx([0, 1])


def test_a_computed_dose_time_meets_its_measurement():
    assert_course("x' = 0; x(0) = 0; y = x; at 3*T: x += 1; nominal: T = 0.1", [0.3], [1])


def test_initial_values_may_be_given_and_be_a_batch():
    dosed = study("x' = -x; y = x; at 0: x += 1")
    assert simulate(dosed, times=[1], x0={"x": 2}).outputs[0] == pytest.approx([3 / E])
    assert simulate(dosed, times=[1], x0=[[0], [1]]).outputs.ravel() == pytest.approx([1 / E, 2 / E])


def test_times_before_the_start_are_left_out():
    run = simulate(study("x' = 1; x(0) = 0; y = x; start: 1"), times=[0, 1, 2])
    assert (run.times.tolist(), run.notes) == (
        [1, 2],
        ("The experiment starts at t = 1, so earlier times are left out.",),
    )


def test_a_large_stiff_chain():
    rates = [f"x{i}' = 1e6*(x{i - 1} - x{i}); x{i}(0) = 0" for i in range(1, 90)]
    assert_course("; ".join(["x0' = -x0; x0(0) = 1; y = x89", *rates]), [1], [(1 - 1e-6) ** -89 / E], tolerance=1e-8)


def test_a_demanded_tolerance_is_met_or_refused():
    doubling = study("x' = x; x(0) = 0.7; y = x; when x >= 1: x = x/2; at 1: x = 1e-3*exp(sin(1e12*x))")
    assert "Warning" in simulate(doubling, times=[2]).notes[0]
    with pytest.raises(RatrealError, match="cannot be met"):
        simulate(doubling, times=[2], tolerance=1e-8)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("x' = if(x > 0, -1, 1); x(0) = 1; y = x", {}, "slides or chatters along the border of x > 0 from t = 1 on"),
        ("x' = if(x > 1, -1, 1); x(0) = 1; y = x", {}, "slides or chatters"),
        ("h' = v; v' = -2; h(0) = 1; v(0) = 0; y = h; when h < 0: v = -v/2", {}, "chatters .* from t = 3 on"),
        ("x' = 1; x(0) = -1; y = x; when x > 0: x = -1/2; when x < -1/4: x = 1", {}, "no end of firing"),
        ("x' = u; x(0) = 0; y = x" + REST, {}, "does not come to rest: x still moves"),
        ("x' = u*x^2; x(0) = 1; y = x" + REST, {}, "does not come to rest"),
        ("x' = -1; z' = x^1.3; x(0) = 1; z(0) = 0; y = z", {}, "cannot be followed past t = 1"),
        ("x' = -1; z' = if(log(x) > 0, 1, 2); x(0) = 1; z(0) = 0; y = z", {}, "cannot be followed past t = 1"),
        ("x' = 0; x(0) = 0; y = x; at 1: x = 1/x", {}, "at t = 1, the value for x overflows or is undefined"),
        ("x' = -k*x; x(0) = 1; y = x", {}, "no value for k"),
        ("x' = -x; y = x", {}, "no initial value for x"),
        ("x' = 0; x(0) = 0; y = x; at 2, T: x += 1", {"parameters": {"T": 1}}, "before the one that it follows"),
        (MEASURED, {"experiment": "mid"}, "none called 'mid'. Choose low or high"),
        (MEASURED, {"step": 0.1}, "steps that adapt"),
        (MEASURED, {"scheme": "leapfrog"}, "does not apply to a study"),
        ("x' = 1; x(0) = 0; y = x", {"times": None}, "no measurements"),
    ],
)
def test_refusals(text, options, message):
    with pytest.raises(RatrealError, match=message):
        simulate(study(text), **{"times": [5], **options})


@pytest.mark.parametrize("end", [45, 60, 1000])
def test_a_border_that_is_only_neared_gives_no_silent_event(end):
    run = simulate(study("x' = 1 - x; n' = 0; x(0) = 0; n(0) = 0; y = n; when x >= 1: n = 1"), times=[end])
    assert run.outputs[0, 0] == 0 or run.error_estimate > 0.1


def test_an_oscillation_is_no_rest(monkeypatch):
    monkeypatch.setattr("ratreal.numeric.rest._MOST_STEPS", 300)
    with pytest.raises(RatrealError, match="in the equilibration: the model does not come to rest"):
        simulate(study("x' = u*z; z' = -x; x(0) = 1; z(0) = 0; y = x" + REST), times=[1])


@pytest.mark.parametrize("rates", ["x' = (x - 1)*(2 - x); z' = 0", "x' = (x - 1)*(1 - 4*z^2) - 3*z; z' = 3*(x - 1)"])
def test_a_mode_that_grows_from_below_the_tolerance_is_not_damped(rates):
    run = simulate(study(f"{rates}; x(0) = 1 + 2^-43; z(0) = 0; y = x"), times=np.linspace(80, 90, 11))
    assert np.abs(run.outputs - 1).max() > 0.5


def test_other_models_need_times_and_have_no_experiments():
    with pytest.raises(RatrealError, match="Give a list of times"):
        simulate(ratreal.load("twins"))
    with pytest.raises(RatrealError, match="experiment: a network has none"):
        simulate(ratreal.load("twins"), times=[1], experiment="a")
