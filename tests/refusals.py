"""Input just past and far past each stated limit, and a way to run the command under a cap on memory."""

import io
import json
import os
import resource
import struct
import subprocess
import sys
import zipfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse
import torch

CAP = 2**30
PLAIN = "x' = -x; y = x"
DENSE = "x' = -x + B @ u + W @ tanh(x); y = x[0]"


@dataclass
class Case:
    """`files` maps a name to its text or bytes, or to a function that writes it. The one named `piped` is the input."""

    name: str
    cause: str
    words: tuple
    files: dict = field(default_factory=dict)
    piped: str | None = None

    def write(self, folder):
        folder.mkdir(exist_ok=True)
        for name, content in self.files.items():
            if callable(content):
                content(folder / name)
            else:
                (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def run_capped(arguments, cap=CAP, **options):
    """Python under the cap, with as many threads as it would have by default."""
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=environment,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (cap, cap)),
        capture_output=True,
        text=True,
        timeout=300,
        **options,
    )


def padded(head, size):
    """A file of this size that takes no room on disk."""

    def write(path):
        path.write_bytes(head)
        os.truncate(path, size)

    return write


def npy_header(shape):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f4", "fortran_order": False, "shape": shape})
    return header.getvalue()


def archive(members, claimed_size=None):
    def write(path):
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
            for name, content in members.items():
                file.writestr(name, content)
            file.infolist()[-1].file_size = claimed_size or file.infolist()[-1].file_size

    return write


def safetensors(shape):
    size = 4 * shape[0] * shape[1]
    header = json.dumps({"A": {"dtype": "F32", "shape": shape, "data_offsets": [0, size]}}).encode()
    return padded(struct.pack("<Q", len(header)) + header, 8 + len(header) + size)


def mat(shape, is_compressed):
    """A variable A whose header claims `shape`."""
    buffer = io.BytesIO()
    scipy.io.savemat(buffer, {"A": np.ones((3, 7))})
    head, body = buffer.getvalue()[:128], buffer.getvalue()[128:]
    body = body.replace(struct.pack("<ii", 3, 7), struct.pack("<ii", *shape))
    return head + (struct.pack("<II", 15, len(packed := zlib.compress(body))) + packed if is_compressed else body)


def npz(**arrays):
    return lambda path: np.savez_compressed(path, **arrays)


def checkpoint(tree, **options):
    return lambda path: torch.save(tree, path, **options)


def model(name, cause, suffix, content, *options, command="check"):
    return Case(name, cause, (command, f"m.{suffix}", *options), {f"m.{suffix}": content})


def oversized_arrays(n):
    expanded = torch.ones(1).expand(n, n)
    sparse = torch.sparse_coo_tensor([[0], [0]], [1.0], (n, n), check_invariants=True)
    contents = [
        ("npz, compressed", "npz", npz(x0=np.zeros(n), A=np.ones((1, 1)))),
        ("npz, header alone", "npz", archive({"A.npy": npy_header((n, n))})),
        ("mat", "mat", mat((n, n), False)),
        ("mat, compressed", "mat", mat((n, n), True)),
        ("mat, sparse", "mat", lambda path: scipy.io.savemat(path, {"A": scipy.sparse.csc_array((n, n))})),
        ("safetensors", "safetensors", safetensors((n, min(n, 10**5)))),
        ("JSON", "json", '{"x0": [' + "0.5," * n + "1]}"),
        ("PyTorch, expanded", "pt", checkpoint({"A": expanded})),
        ("PyTorch, parameter", "pt", checkpoint({"A": torch.nn.Parameter(expanded)})),
        ("PyTorch, strided", "pt", checkpoint({"A": torch.ones(2 * n).as_strided((n, n), (1, 1))})),
        ("PyTorch, sparse", "pt", checkpoint({"A": sparse})),
        ("PyTorch, legacy", "pth", checkpoint({"A": expanded}, _use_new_zipfile_serialization=False)),
        ("index", "rnn", f"x' = x[{n - 1}]; y = x"),
        ("slice of u", "rnn", f"x' = -x; y = u[:{n}]"),
        ("literal", "rnn", f"{PLAIN}; x(0) = [{'1,' * n}]"),
    ]
    for name, suffix, content in contents:
        yield model(name, "16,384", suffix, content)
    named_last = checkpoint({"B": torch.ones(2, 2), "W": expanded})
    yield model("PyTorch, named last", "key 'W'.*16,384", "pt", named_last, "--equation", DENSE)
    yield Case("piped", "16,384", ("check", "-"), {"m": checkpoint({"A": expanded})}, "m")
    yield Case("sweep", "16,384", ("sweep", "--sizes", n, "-o", "r.jsonl"))


def oversized_results(far):
    n = 16_384 if far else 646
    weights = npz(v=np.ones(n), half=np.ones(8_193))
    cube = "x' = -x; y = (v[:, None, None] * v[None, :, None] * v[None, None, :])[0, 0]"
    neurons = "x' = -x + " + " + ".join(f"tanh({k} * half * x)" for k in range(1, 200 if far else 3)) + "; y = x"
    yield model("broadcast", "268,435,456", "npz", weights, "--equation", cube)
    yield model("neurons", "16,384", "npz", weights, "--equation", neurons)
    weights = npz(v=np.arange(1.0, (16_384 if far else 1_449) + 1))
    for name, constant in {"clipped": "relu(M)", "inverted": "(1 / M)", "raised": "M^2"}.items():
        equation = f"M = v[:, None] @ v[None, :]; x' = {constant} @ x; y = x[0]"
        yield model(f"{name} product", "2,097,152", "npz", weights, "--equation", equation)


def input_values(far):
    width, rows = (10_000, 16_384) if far else (13, 4_097)
    binary = "inputs: u in {0, 1}\n"
    yield model("levels", "4,096", "rnn", f"{binary}x' = u[{width - 1}]; y = x")
    yield model("npz", "4,096", "npz", npz(A=np.ones((1, 1)), inputs=np.arange(rows)))
    yield model("PyTorch", "4,096", "pt", checkpoint({"A": torch.ones(1, 1), "inputs": torch.arange(rows)}))
    weights = checkpoint({"W": torch.ones(2, 2), "B": torch.ones(2, width)})
    yield model("levels over PyTorch", "4,096", "pt", weights, "--equation", binary + DENSE)
    for suffix in ("rnn", "ode"):
        values = ",".join(map(str, range(rows * (30 if far else 1))))
        yield model(f"set in .{suffix}", "4,096|16,384", suffix, f"inputs: u in {{{values}}}\nx' = u; y = x")
    yield model("ODE inputs", "4,096", "ode", "inputs: " + ",".join(f"u{k} in {{0,1}}" for k in range(width)) + "\ny=1")


def nesting(far):
    n = 500_000 if far else 101
    shapes = {
        "signs": ("-(", ")"),
        "calls": ("abs(", ")"),
        "arrays": ("[", "]"),
        "sums": ("1+(", ")"),
        "powers": ("2^", ""),
    }
    for name, (before, after) in shapes.items():
        suffix = "rnn" if name in ("signs", "arrays") else "ode"
        yield model(name, "nesting", suffix, f"x' = {before * n}x{after * n}; y = x")
    left = min(n, 10_000)
    yield model("to the left", "nesting", "ode", f"x' = {'(' * left}x{'+1)' * left}; y = x")
    yield model("JSON objects", "100", "json", '{"a":' * n + "1" + "}" * n)
    yield model("JSON arrays", "nested past", "json", '{"A":' + "[" * n + "1" + "]" * n + "}")
    count = 5_000 if far else 201
    chain = "".join(f"a{k + 1} = a{k} + v\n" for k in range(count))
    equation = f"a0 = v\n{chain}x' = a{count} * x; y = x"
    yield model("operations in a row", "200 operations", "npz", npz(v=np.ones(20)), "--equation", equation)
    keys = dict.fromkeys(map(str, range(500_000 if far else 100_001)), 1)
    yield model("keys in JSON", "100,000 keys", "json", lambda path: path.write_text(json.dumps(keys)))
    yield model("keys in PyTorch", "100,000 keys", "pt", checkpoint(keys))


def numbers(far):
    exponent = 10**15 if far else 1_001
    for kind, text in {
        "digits": "7" * (10**6 if far else 4_001),
        "exponent": f"1e{exponent}",
        "tiny": f"1e-{exponent}",
    }.items():
        yield model(f"{kind} in .rnn", "4,000 digits", "rnn", f"x' = {text} * x; y = x")
        yield model(f"{kind} in .ode", "4,000 digits", "ode", f"x' = {text} * x; y = x")
        yield model(f"{kind} in a JSON string", "4,000 digits", "json", f'{{"A": [["{text}"]]}}')
        yield model(f"{kind} in JSON", "4,000 digits", "json", f'{{"A": [[{text.replace("7", "7" * 300 + "7", 1)}]]}}')
        yield simulation(f"{kind} in --x0", "4,000 digits", "--x0", text[:100_000])
        schedule = {"u.csv": f"duration,u\n1,{text[:100_000]}\n"}
        yield simulation(f"{kind} in a schedule", "4,000 digits", "--schedule", "u.csv", files=schedule)
    for suffix in ("rnn", "ode"):
        yield model(f"power in .{suffix}", "1,000", suffix, f"x' = 2^{exponent} * x; y = x")
        base = "9^1000" if far else "2^101"
        yield model(f"bits in .{suffix}", "100,000 bits", suffix, f"x' = ({base})^1000 * x; y = x")
        yield model(
            f"long product in .{suffix}", "100,000 bits", suffix, f"x' = {'1e999*' * (10_000 if far else 31)}x; y = x"
        )


def simulation(name, cause, *options, files=None):
    return Case(name, cause, ("simulate", "twins", "--time", 1, *options), files or {})


def sizes(far):
    text, as_json, unpacked = (2**36,) * 3 if far else (4 * 2**20 + 1, 64 * 2**20 + 1, 8 * 2**30 + 1)
    for suffix in ("rnn", "ode"):
        yield model(f".{suffix} file", "4 MiB", suffix, padded(b"#", text))
    yield model("JSON file", "64 MiB", "json", padded(b"{", as_json))
    yield Case("piped text", "4 MiB", ("check", "-"), {"m": padded(b"#", text)}, "m")
    yield Case("piped archive", "8 GiB", ("check", "-"), {"m": padded(b"PK\x03\x04", unpacked)}, "m")
    yield Case("certificate", "64 MiB", ("verify", "twins", "c.json"), {"c.json": padded(b"{", as_json)})
    yield simulation("CSV schedule", "4 MiB", "--schedule", "u.csv", files={"u.csv": padded(b"duration", text)})
    yield simulation("JSON schedule", "64 MiB", "--schedule", "u.json", files={"u.json": padded(b"[", as_json)})
    yield simulation("JSON states", "64 MiB", "--x0", "x.json", files={"x.json": padded(b"[", as_json)})
    yield model("npz member", "8 GiB", "npz", archive({"A.npy": npy_header((2, 2))}, unpacked))
    yield model("PyTorch archive", "8 GiB", "pt", archive({"m/data.pkl": b"", "m/data/0": b""}, unpacked))


def ode_models(far):
    states = "".join(f"x{k}' = -x{k}\n" for k in range(10_000 if far else 2_001))
    yield model("states", "2,000", "ode", states + "y = x0")
    yield Case("experiments", "1 to 100", ("check", "sir", "--experiments", 10**12 if far else 101))
    inputs = "inputs: " + ",".join(f"u{k} in {{0,1}}" for k in range(12))
    yield model("terms", "4,000,000", "ode", f"{inputs}\nx' = {'u0+' * (10_000 if far else 977)}x; y = x")


def runs(far):
    yield simulation("times", "10,000,000 times", "--every", "1e-99" if far else "1/10000001")
    yield simulation("steps", "10,000,000", "--step", "1e-99" if far else "0.99e-7")
    weights, times = npz(x0=np.ones(16_384 if far else 108)), ("--time", 1, "--every", "1e-7")
    yield model("result", "1,073,741,824", "npz", weights, *times, command="simulate")
    rows = 10**9 if far else 3_543_703
    batch = {"x.npy": padded(npy_header((rows, 3)), 128 + 12 * rows)}
    yield simulation("batch", "1,073,741,824", "--x0", "x.npy", files=batch)
    yield simulation("order of a scheme", "20", "--scheme", f"triple_jump_{98 if far else 22}")
    weights, equation = npz(v=np.ones(4_096 if far else 1_096)), "x' = tanh(v[:, None] @ v[None, :] @ x); y = x[0]"
    yield model("embedding", "1,200,000", "npz", weights, "--equation", equation, command="embed")
    yield Case("budget", "20,000,000", ("algebra", "twins", "--budget", 10**18 if far else 20_000_001))
    yield Case("word", "2,000", ("algebra", "one_ulp", "--relation", f"L1^{9_999 if far else 2_001} y1_1"))
    yield Case("schedules", "10,000", ("spectrum", "twins", "--schedules", 10**12 if far else 10_001))
    sweep = ("sweep", "-o", "r.jsonl", "--sizes", 2)
    yield Case("seeds", "1,000,000,000", (*sweep, "--seeds", 10**29 if far else 10**9 + 1))
    yield Case("jobs", "1,024", (*sweep, "--jobs", 10**9 if far else 1_025))


def cases():
    """(group, "just" or "far", case)."""
    for far in (False, True):
        groups = {
            "array sizes": oversized_arrays(10**6 if far else 16_385),
            "computed arrays": oversized_results(far),
            "input values": input_values(far),
            "nesting and keys": nesting(far),
            "numbers": numbers(far),
            "file sizes": sizes(far),
            "ODE models": ode_models(far),
            "options": runs(far),
        }
        for group, members in groups.items():
            yield from ((group, "far" if far else "just", case) for case in members)


def filled(head, items, tail, size):
    """A writer of `head`, as many `items` as fit in `size` bytes, and `tail`. `items` is text, or makes the k-th."""

    def write(path):
        room, parts = size - len(head) - len(tail), []
        if isinstance(items, str):
            parts = [items * (room // len(items))]
        else:
            while (room := room - len(part := items(len(parts)))) >= 0:
                parts.append(part)
        path.write_text("".join([head, *parts, tail]))

    return write


def field(k):
    return f"x{k}' = " + " + ".join(f"0.{(k + j) % 997}*x{j}" for j in range(400)) + "\n"


def late_in_text(size):
    def row(width):
        return lambda k: "[" + ", ".join(f"0.{(k * width + j) * 7919 % 10**6}" for j in range(width)) + "],\n"

    written = {
        "number": ("1e1001", "4,000 digits"),
        "power": ("2^1001", "1,000"),
        "nesting": ("abs(" * 99 + "2" + ")" * 99, "nesting"),
        "list": ("[" + "1," * 16_385 + "]", "16,384"),
    }
    for name, (fault, cause) in written.items():
        yield model(f"{name} after equations", cause, "ode", filled("", field, f"y = {fault}", size))
        yield model(
            f"{name} after a matrix", cause, "rnn", filled("A = [", row(700), f"]; x' = A @ x; y = {fault}", size)
        )
    dense = {
        "digits": "1+",
        "signs": "-x*",
        "brackets": "(x)+",
        "calls": "f(x)*",
        "powers": "x^2+",
        "numbers": "{}+".format,
    }
    for name, items in dense.items():
        yield model(f"power after dense {name}", "1,000", "ode", filled("y = x; x' = ", items, "2^1001", size))
    yield model(
        "nesting after short lines", "nesting", "rnn", filled("", "a{}=1\n".format, "y=" + "-" * 100 + "x", size)
    )
    yield model("open brackets", "not closed", "ode", filled("x' = ", "(", "", size))
    yield Case("piped", "1,000", ("check", "-"), {"m": filled("", field, "y = 2^1001", size)}, "m")
    computed = {
        "bits": ("(9^1000)^1000 * x", "100,000 bits"),
        "index": ("u[16384]", "16,384"),
        "input values": ("u[12]; inputs: u in {0, 1}", "4,096"),
    }
    for name, (fault, cause) in computed.items():
        tail = f"]; x' = A.T @ (A @ x); y = {fault}"
        yield model(f"{name} after a matrix", cause, "rnn", filled("A = [", row(700), tail, size))
        yield model(f"{name} after a matrix of digits", cause, "rnn", filled("A = [", f"[{'1,' * 130}],", tail, size))
    inputs = "y = x0; inputs: " + ",".join(f"u{k} in {{0,1}}" for k in range(12))
    yield model("input values after equations", "4,096", "ode", filled("", field, inputs + ", v in {0,1}", size))
    yield model("terms", "4,000,000", "ode", filled("", field, inputs, size))
    yield model("states", "2,000", "ode", filled("", "x{0}'=-x{0}\n".format, "y = x0", size))
    yield model("parameters", "2,000", "ode", filled("y = x; x' = ", "p{}+".format, "x", size))


def late_in_csv(size):
    for name, rows in {"distinct rows": "0.1,0.{:06}\n".format, "short rows": "1,1\n"}.items():
        schedule = {"u.csv": filled("duration,u\n", rows, "1,1e1001\n", size)}
        yield simulation(f"number after {name}", "4,000 digits", "--schedule", "u.csv", files=schedule)


def late_in_json(size):
    row, head = "[" + "1e-05," * 4_000 + "0.5],", '{"A": ['
    yield model("short rows", "16,384", "json", filled(head, "[0.5],", "[1]]}", size))
    yield model("one row", "16,384", "json", filled(head, "0,", "0]}", size))
    yield model("second row", "16,384", "json", filled(head + "[1],[", "0,", "0]]}", size))
    yield model("keys", "100,000 keys", "json", filled("{", '"{:x}":1,'.format, '"A":1}', max(size, 2**21)))
    yield model("exponent", "4,000 digits", "json", filled(head, row, "[1e1001]]}", size))
    yield model("digits", "4,000 digits", "json", filled(head, row, f'["{"7" * 4_001}"]]}}', size))
    yield model("the last key", "'x0'.*4,000 digits", "json", filled(head, row, row[:-1] + '], "x0": 1e1001}', size))
    yield model("nesting", "nested past", "json", filled(head, row, "[" * 2_000 + "]" * 2_001 + "}", size))
    equation = "x' = A.T @ (A @ x); y = u[16384]"
    yield model("arithmetic", "16,384", "json", filled(head, row, row[:-1] + "]}", size), "--equation", equation)
    segment = '{"duration": 0.5, "u": [1]},'
    schedule = {"u.json": filled("[", segment, '{"duration": 1e1001, "u": [1]}]', size)}
    yield simulation("schedule", "4,000 digits", "--schedule", "u.json", files=schedule)
    states = {"x.json": filled("[", "[0.5,1,2],", "[1,1,1e1001]]", size)}
    yield simulation("states", "4,000 digits", "--x0", "x.json", files=states)


def options_over_long_files(size):
    row = "[" + "0.123456," * 999 + "1]"
    weights = filled('{"W": [[1]], "A": [', row + ",", row + "]}", 16 * size)
    for command, cause, *options in [
        ("algebra", "20,000,000", "--budget", 10**9),
        ("algebra", "2,000", "--relation", "L1^2001 y1"),
        ("spectrum", "10,000", "--schedules", 10_001),
        ("simulate", "20", "--time", 1, "--scheme", "triple_jump_22"),
        ("simulate", "10,000,000", "--time", 1, "--step", "1e-8"),
    ]:
        yield model(options[-2], cause, "json", weights, *options, command=command)
    equations = filled("", lambda k: f"x{k}' = {'+'.join(['x0'] * 1_000)}\n", "y = x0", size)
    yield model("--experiments", "1 to 100", "ode", equations, "--experiments", 101)
    yield model("states in all experiments", "2,000", "ode", equations, "--experiments", 100)


def arithmetic_on_tensors():
    weights = {"W": torch.ones(20, 20).triu(), "n": torch.tensor(1_001)}
    chain = "".join(f"a{k + 1} = a{k} + W\n" for k in range(201))
    faults = {
        "power": ("a = W^1001", "1,000"),
        "stored exponent": ("a = W^n", "1,000"),
        "bits": ("a = (3 * W)^1000 * (3 * W)^1000 * (3^1000 * W)^100", "100,000 bits"),
        "operations in a row": (f"a0 = W\n{chain}a = a201", "200 operations"),
    }
    for name, (fault, cause) in faults.items():
        yield model(name, cause, "pt", checkpoint(weights), "--equation", f"{fault}; x' = a @ x; y = x")
    sparse = checkpoint({"W": weights["W"].to_sparse()})
    yield model("sparse", "16,384", "pt", sparse, "--equation", "x' = W @ x; y = u[16384]")


def late_cases(share=1):
    """Limits that are crossed at the end of the longest files, or of this `share` of them, and over tensors."""
    groups = {
        "the end of model text": late_in_text(int(share * 4 * 2**20)),
        "the end of CSV": late_in_csv(int(share * 4 * 2**20)),
        "the end of JSON": late_in_json(int(share * 64 * 2**20)),
        "options, with long files": options_over_long_files(int(share * 4 * 2**20)),
        "arithmetic on tensors": arithmetic_on_tensors(),
    }
    for group, members in groups.items():
        yield from ((group, "just", case) for case in members)


def piped_file(case, folder):
    return Path(folder / case.piped if case.piped else os.devnull).open("rb")
