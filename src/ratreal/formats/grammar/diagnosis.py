"""Why model text could not be parsed, and what to write instead."""

import re

from lark import UnexpectedInput, UnexpectedToken

from ratreal.formats.grammar.syntax import QUOTES, TextError

LEIBNIZ = "For tau dx/dt = f, write x' = (f) / tau."


def explained(error: UnexpectedInput, text: str) -> TextError:
    offset = min(error.pos_in_stream or 0, len(text))
    token = error.token if isinstance(error, UnexpectedToken) else None
    found = text[offset : offset + 1] if token is None else str(token)
    if found in ("=", "") or found.endswith(":") or "=" in text[offset:].partition("\n")[0].partition(";")[0]:
        before = re.sub(r'#.*|"[^"\n]*"', lambda match: " " * len(match[0]), text[: offset + (found == "")])
        opened: list[int] = []
        for bracket in re.finditer(r"[][(){}]", before):
            opened = opened[:-1] if bracket[0] in ")]}" else [*opened[-100:], bracket.start()]
        if opened:
            return TextError(opened[-1], "this bracket is not closed. Close it, and pass arguments without names.")
    if found in ("\n", ";", ""):
        return TextError(offset, "the statement ends too early. Write NAME = EXPRESSION; a \\ continues a line.")
    if re.search(r"(?<![\w.])\d+\.$", text[max(0, offset - 40) : offset]):
        return TextError(offset, 'a key that starts with a digit needs quotes, as in "0.weight".')
    return TextError(offset, f"unexpected {found[:30]!r}. {_remedy(found, text, offset)}")


def _remedy(found: str, text: str, offset: int) -> str:
    statement = re.split(r"[\n;]", text[:offset])[-1].strip()
    if re.search(r"\d,\d", text[max(0, offset - 2) : offset + 2]):
        return "Write decimals with a point."
    if found == "(" and statement.endswith("'"):
        return "Write derivatives and states without (t)."
    if re.match(r"d\w+\s*/\s*dt\b|\w+['′’]\s*=", text[offset : offset + 80]) and "=" not in statement:
        return LEIBNIZ
    if found == ":" or text.startswith(("in ", "in{", "∈"), offset):
        return "The only declarations are 'inputs:', 'outputs:' and 'weights:', as in inputs: u in {0, 1}"
    if re.match(r"outputs\s*:", statement):
        return "List names here, and define an expression on a line of its own."
    if found[0] in "ˆ⁻⁰¹²³⁴⁵⁶⁷⁸⁹":
        return "Write a power with ^, as in x^2 or x^-1."
    if found[0] in QUOTES:
        return "Quotes go in pairs around a name, and only a state on the left takes a prime."
    if re.match(r"[\w(]", found):
        return "Put * between factors, or @ for a matrix, and each statement on a line of its own."
    return "Expressions have + - * / ^, brackets, numbers and names; quote any other name."
