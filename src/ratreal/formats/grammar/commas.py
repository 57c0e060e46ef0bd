"""Lists that parse, but whose writer may have meant other entries."""

import re
from collections.abc import Iterator

from ratreal.formats.grammar import terminals
from ratreal.formats.grammar.syntax import ArrayLiteral, Call, Chain, Header, Node, SetLiteral, TextError

_DECIMAL_COMMA = re.compile(rf"(?<![\w.])(?<![0-9.][eE]{terminals.ADD})[0-9]++,[0-9]++(?![.]|,[0-9])")
_SPACED_COMMA = re.compile(r",[^\S\n]++[^\s\\]")
_TIGHT_COMMA = re.compile(r",(?=[^\s\\])")
# Nobody types a separate number as 05, 000 or -0, as parts of 0,05 and 1,000 and -0,5 are.
_LEADING_ZERO = re.compile(r"(?<![\w.])[0-9]++,0[0-9]++")
_NEGATIVE_ZERO = re.compile(f"{terminals.ADD}(?<![+])0,[0-9]")


def check_commas(statements: list[Node], text: str) -> None:
    _check_missing_commas(statements, text)
    _check_decimal_commas(statements, text)


def _check_missing_commas(statements: list[Node], text: str) -> None:
    """MATLAB and NumPy's print mean two entries by [1 -1], which would be read as [0] and then broadcast."""
    signs = {sign.start() for sign in re.finditer(rf"{terminals.ADD}(?<=\s.)(?=\S)", text)}
    for node in (node for statement in statements if signs for node in statement.walk()):
        match node:
            case ArrayLiteral(parts=(Chain() as entry,)) | SetLiteral(parts=(Chain() as entry,)):
                if unclear := signs.intersection(entry.operator_offsets):
                    raise TextError(
                        min(unclear), "this sign may start a new entry. Put a comma before it, or a space after it."
                    )


def _check_decimal_commas(statements: list[Node], text: str) -> None:
    """{-1, 0,5} may have two entries. {-1,0,5} has three, since nothing sets one of its commas apart."""
    if not re.search("[0-9],[0-9]", text):
        return
    plain = re.sub(r'#.*|"[^"\n]*"', lambda match: (" " if match[0][0] == "#" else "_") * len(match[0]), text)
    for node in (node for statement in statements for node in statement.walk()):
        # Every other function that takes a number refuses a second one.
        is_call = isinstance(node, Call) and node.function in ("leaky_relu", "min", "max", "piecewise")
        if isinstance(node, Header) and node.keyword == "at":
            _check_pieces([(node.offset, plain[node.offset : plain.index(":", node.offset)])], is_suspect=True)
        elif is_call or (isinstance(node, ArrayLiteral | SetLiteral) and plain[node.offset] in "[{"):
            _check_pieces(list(_outside_inner_brackets(plain, node.offset)), is_suspect=is_call)


def _check_pieces(pieces: list[tuple[int, str]], *, is_suspect: bool) -> None:
    own = "_".join(piece for _, piece in pieces)
    is_suspect = is_suspect or bool(_SPACED_COMMA.search(own) or _NEGATIVE_ZERO.search(own))
    # One tight comma that cannot be decimal shows that they all separate.
    is_unclear = is_suspect and not _TIGHT_COMMA.search(_DECIMAL_COMMA.sub("_", own))
    for offset, piece in pieces:
        if found := (_DECIMAL_COMMA if is_unclear else _LEADING_ZERO).search(piece):
            raise TextError(
                offset + piece.index(",", found.start()),
                f"{found[0]:.40} could be one number or two. Write decimals with a point and no thousands "
                "separator, or put a space after the comma.",
            )


def _outside_inner_brackets(text: str, opening: int) -> Iterator[tuple[int, str]]:
    """The stretches of text directly inside the first bracket from `opening` on, each with its offset."""
    depth, start = 0, opening
    for bracket in re.compile(r"[][(){}]").finditer(text, opening):
        if depth == 1:
            yield start, text[start : bracket.start()]
        depth, start = depth + (1 if bracket[0] in "([{" else -1), bracket.end()
        if depth == 0:
            return
