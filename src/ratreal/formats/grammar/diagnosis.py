"""Why model text could not be parsed, and what to write instead."""

import re

from lark import UnexpectedInput, UnexpectedToken

from ratreal.formats.grammar.syntax import QUOTES, TextError

LEIBNIZ = "For tau dx/dt = f, write x' = (f) / tau."
_COMMAS = "Put commas between entries and brackets around each row, as in [[1, -2], [3, 4]]."

_BLOCKS = {
    "experiment": "experiment NAME: with a colon, and indent its lines.",
    "equilibrate": "equilibrate: u = 0",
    "at": "at 5: x += dose",
    "when": "when x > 1: x = 0",
    "event": "event NAME when x > 1: x = 0",
}
_EACH_TIME = "List each time, as in at 0, 12, 24: x += dose"
_LIKE_EXPERIMENT = ("experiment", "condition", "arm", "group", "cohort", "scenario", "protocol", "treatment")
_STUDY_WORDS = (
    "The declarations are 'inputs:', 'outputs:', 'parameters:', 'positive:' and 'real:', and for a study "
    "'experiment NAME:', 'at TIME:', 'when CONDITION:', 'equilibrate:', 'start:', 'end:', 'steady outputs:', "
    "'per experiment:', 'bounds:', 'nominal:', 'noise parameters:', 'settings:' and 'measurements:'"
)


def explained(error: UnexpectedInput, text: str, *, is_ode: bool) -> TextError:
    offset = min(error.pos_in_stream or 0, len(text))
    token = error.token if isinstance(error, UnexpectedToken) else None
    found = text[offset : offset + 1] if token is None else str(token)
    if found in ("=", "") or found.endswith(":") or "=" in text[offset:].partition("\n")[0].partition(";")[0]:
        bracket = _open_bracket(text[: offset + (found == "")])
        if bracket is not None:
            return TextError(bracket, "this bracket is not closed. Close it, and pass arguments without names.")
    if found == ";" and re.match(r"[^=\]}]*[\]}]", text[offset:]) and _is_in_list(text, offset):
        return TextError(offset, f"unexpected ';'. {_COMMAS}")
    statement, rest = re.split(r"[\n;]", text[:offset])[-1].strip(), re.split(r"[\n;#]", text[offset:])[0]
    if is_ode and (remedy := _header_remedy(statement, rest) or _study_remedy(found, statement)):
        return TextError(offset, remedy)
    if found in ("\n", ";", ""):
        return TextError(offset, "the statement ends too early. Write NAME = EXPRESSION; a \\ continues a line.")
    if re.search(r"(?<![\w.])\d+\.$", text[max(0, offset - 40) : offset]):
        return TextError(offset, 'a key that starts with a digit needs quotes, as in "0.weight".')
    remedy = _declaration_remedy(found, statement, text[offset:], is_ode=is_ode) or _remedy(
        found, statement, text, offset
    )
    return TextError(offset, f"unexpected {found[:30]!r}. {remedy}")


def _open_bracket(text: str) -> int | None:
    """The offset of the innermost one that is still open at the end."""
    plain = re.sub(r'#.*|"[^"\n]*"', lambda match: " " * len(match[0]), text)
    opened: list[int] = []
    for bracket in re.finditer(r"[][(){}]", plain):
        opened = opened[:-1] if bracket[0] in ")]}" else [*opened[-100:], bracket.start()]
    return opened[-1] if opened else None


def _is_in_list(text: str, offset: int) -> bool:
    return (bracket := _open_bracket(text[:offset])) is not None and text[bracket] != "("


def _header_remedy(statement: str, rest: str) -> str | None:
    """For blocks and times as other programs spell them. The fault lies between `statement` and `rest`."""
    last = statement.rpartition(":")[2].strip()
    in_times = re.match(r"at\s", last) is not None
    if (last.lower() in ("every", "repeat") and ":" in rest) or (
        ":" in statement + rest and re.match(r"every\s", rest)
    ):
        return f"there is no repeating block. {_EACH_TIME}"
    if in_times and re.match(r"\.|…|to\s", rest):
        return f"a range of times is not filled in. {_EACH_TIME}"
    is_time = in_times or re.match(r"(start|end)\s*:[^:]*$", statement)
    if is_time and re.fullmatch(r"(.*[\s,=])?[0-9.]+", last) and re.match(r"[^\W\d]+\s*([,:]|$)", rest):
        bare = "at 12: x += dose" if in_times else f"{statement.partition(':')[0]}: 12"
        return f"a time takes no unit, and a product needs *. Write the number alone, as in {bare}"
    if statement.lower() in _LIKE_EXPERIMENT and statement != "experiment" and re.match(r"[^=:]+:", rest):
        return f"{statement} opens no block. Write experiment {rest.partition(':')[0].strip():.40}:"
    return None


def _study_remedy(found: str, statement: str) -> str | None:
    if re.match(r"(experiment|at|when|event)\s+[^\s=][^:]*$|(experiment|equilibrate)$", statement):
        if found == "=" and statement.startswith(("when", "event")):
            return "a condition compares with ==, and a colon follows it. Write when x > 1: x = 0"
        return f"this opens no block. Write {_BLOCKS.get(statement.split()[0], _BLOCKS['when'])}"
    if statement == "experiment" or (found and found[0].isalnum() and statement in _BLOCKS):
        return f"this opens no block. Write {_BLOCKS[statement]}"
    if re.match(r"[^=]*=.*\bwhen\b", statement) and re.fullmatch("[<>≤≥]=?", found):
        return "only the values of finite inputs follow when. For another condition, write if(t < T, a, b)"
    if found in ("&", "|", "!", "~", "?") and "=" in statement:
        return f"unexpected {found!r}. Join conditions with and, or, not, and choose with if(t < T, a, b)"
    if found in ("\n", ";") and re.search(r":.*=.*\d,\d+$", statement):
        return "the statement ends too early. Write decimals with a point."
    return None


def _declaration_remedy(found: str, statement: str, rest: str, *, is_ode: bool) -> str | None:
    if is_ode and (declaration := re.match(r"(parameters|positive|real)\s*:", statement)):
        if declaration[1] == "parameters" and found == "=":
            return "List only the unknown parameters here, and give a known value on a line of its own: k = 0.5"
        return f"List names here, with commas between them: {declaration[1]}: a, b"
    if is_ode and found[0] in "<>≤≥" and "=" not in statement:
        return "To state a sign, write positive: a, b"
    if is_ode and found == ":":
        return _STUDY_WORDS
    if found == ":" or rest.startswith(("in ", "in{", "∈")):
        others = "'outputs:', 'parameters:', 'positive:' and 'real:'" if is_ode else "and 'weights:'"
        return f"The only declarations are 'inputs:'{',' * is_ode} {others}, as in inputs: u in {{0, 1}}"
    return None


def _remedy(found: str, statement: str, text: str, offset: int) -> str:
    if re.search(r"\d,\d", text[max(0, offset - 2) : offset + 2]):
        return "Write decimals with a point."
    if found == "(" and statement.endswith("'"):
        return "Write derivatives and states without (t)."
    if re.match(r"d\w+\s*/\s*dt\b|\w+['′’]\s*=", text[offset : offset + 80]) and "=" not in statement:
        return LEIBNIZ
    if re.match(r"outputs\s*:", statement):
        return "List names here, with commas between them, and define an expression on a line of its own."
    if text.startswith(("%", "//"), offset) or text[offset - 1 : offset + 1] == "//":
        return "A comment starts with #, and there is no remainder, whole division or percent sign."
    if text.startswith("```", offset):
        return "Remove the lines of ``` around the model."
    if re.match(r"\.?\d|\[", text[offset : offset + 2]) and _is_in_list(text, offset):
        return _COMMAS
    if re.match(r"inputs\s*:[^{]*$", statement) and found[0].isalpha():
        return "Put commas between the inputs."
    if found[0] in "ˆ⁻⁰¹²³⁴⁵⁶⁷⁸⁹":
        return "Write a power with ^, as in x^2 or x^-1."
    if found[0] in QUOTES:
        return "Quotes go in pairs around a name, and only a state on the left takes a prime."
    if re.match(r"[\w(]", found):
        return "Put * between factors, or @ for a matrix, and each statement on a line of its own."
    return "Expressions have + - * / ^, brackets, numbers and names; quote any other name."
