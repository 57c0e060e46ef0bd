"""Seeded model text: mostly valid, often near a limit, and sometimes garbled."""

NUMBERS = ["0", "1", "2", "3", "0.5", "1.", ".25", "1e3", "2E-2", "1e−2", "007", "1e899", "1e1000", "0." + "1" * 70]
EXTREME = ["1e1001", "1e-1001", "9" * 4_001, "1001", "0.01e1002", "100e999"]
NOISE = [*"()[]{}'\"#;,:=^*+-.\n\\ ", " when ", " in ", "'a'", ".T", "1e1001", "^1001", "weights:", "inputs:", "’", "e"]
BLANKS = ["", "", "", " ", " ", "\t", "\u00a0", "\\\n", "\u200b"]
COMMENTS = ["", "", "", " # it's 1e1001 (", " # 2^1001 [1,2]", ","]


def number(rng):
    return rng.choice(EXTREME if rng.random() < 0.01 else NUMBERS[: rng.choice([5, 5, None])])


def row(rng, length):
    gap = rng.choice([",", ", ", ",\n", " , ", ", # ] 1e1001\n"])
    entries = (rng.choice(["", "", "-", "+", "−", "- "]) + number(rng) for _ in range(length))
    return f"[{gap.join(entries)}{rng.choice(['', '', ',', ' '])}]"


def wrapped(rng, inner, other, forms):
    form = rng.choice(forms).replace(" ", rng.choice(BLANKS))
    return form.replace("%", other).replace("$", inner)


SCALAR_FORMS = ["( $ )", "(\n$\n)", "-$", "-($)", "+$", "$ + %", "% − ($)", "$ * %", "($) / %", "% × -$", "tanh( $ )"]
SCALAR_FORMS += ["($) ^ 2", "($)**-1", "2^($)", "2^-$", "abs($)", "%^%*($)", "($)^(-%)"]
ARRAY_FORMS = [*SCALAR_FORMS, "[$]", "[%, $]", "($).T", "($)[0]", "$[0]", "v[$]", "($)'", "f(%, $)", "[1, 2][$]"]


def expression(rng, leaves, forms, length):
    def leaf():
        return number(rng) if rng.random() < 0.5 else rng.choice(leaves)

    text = leaf()
    for _ in range(length):
        text = wrapped(rng, text, leaf(), forms)
    return text


def joined(rng, statements):
    rng.shuffle(statements)
    text = "".join(line + rng.choice([";", *(comment + "\n" for comment in COMMENTS)]) for line in statements)
    for _ in range(rng.choice([0, 0, 0, 1, 2])):
        place = rng.randrange(len(text))
        text = text[:place] + rng.choice(NOISE) + text[place + rng.randrange(2) :]
    return text


def ode_text(rng):
    def right(*leaves):
        names = [
            "x",
            "'x'",
            '"1e1001"',
            "when",
            "in",
            "é",
            "e\u0301",
            "a.1e1001",
            "k1e1001",
            "u",
            "t",
            "pi",
            "x(t)",
            *leaves,
        ]
        return expression(rng, names, SCALAR_FORMS, rng.choice([0, 1, 2, 4]))

    inputs = rng.choice(["u", "u in {0, 1}", "'u' ∈ {0, 1}, w", "[u, w] in {[0, 1], [1, 0]}"])
    fields = [f"x{rng.choice(['′', ' ′', chr(39), ' ' + chr(39)])} = {right('h')}"]
    if "{" in inputs and rng.random() < 0.5:
        fields = [f"x' = {right('h')} when {name} = {k}" for k, name in enumerate(["u", "'u'"])]
    return joined(rng, [f"inputs: {inputs}", *fields, f"h = {right()}", f"and' = h + {right()}", "y = x + and"])


def rnn_text(rng):
    size = rng.choice([1, 2, 2, 9])

    def matrix():
        return f"[{', '.join(row(rng, size) for _ in range(size))}]"

    scale = expression(rng, ["2", "M[0, 0]", "[1, 2][1]"], SCALAR_FORMS[:10] + SCALAR_FORMS[11:], rng.randrange(4))
    first = row(rng, size)
    second = rng.choice([first, first.replace("1", "1.0"), first.replace("2", "(2)"), row(rng, size)])
    field = f"x' = ({scale}) * M @ tanh({first} * x) + tanh({second} * x) + u[0]"
    unused = f"spare = {expression(rng, ['x', 'M'], ARRAY_FORMS, 3)}"
    output = rng.choice(["x[0]", "x[[0, 0]]", "x[-1:]", f"{row(rng, size)} @ x", "abs(M) @ x", "(1 / M) @ x"])
    return joined(rng, [f"M = {matrix()}", field, unused, f"y = {output}", "inputs: u in {0, 1}"])


def deep_text(rng):
    """Nested to about the limit."""
    return f"z = {expression(rng, ['x', 'v'], ARRAY_FORMS, rng.randrange(85, 135))}"
