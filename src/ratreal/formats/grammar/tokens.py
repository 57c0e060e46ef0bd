"""Model text cut into tokens at the speed of one regular expression, with a character that marks each one's kind.

    a      a name, quoted or not             + - ^    those operators
    n      a number                          *        any product or quotient
    N      one too large for an exponent     '        a prime or .T
    !      one that may be past the limits   ( [ )    a round bracket, any other opening one, any closing one
    r      a list of plain numbers           = , : ;  those signs; = also for `when` and `in`
    <      a comparison, `and` or `or`

The words that open a statement of a study go with the ; before them, and `not` counts as a plus sign.
A line break is its own mark. The marks end where the text stops making sense, which the parser then explains.
"""

import re
from collections.abc import Iterator
from itertools import compress

from ratreal.exact.scalars import PLAIN_MINUS
from ratreal.formats.grammar import terminals
from ratreal.limits import MAX_EXPONENT

_BLANKS = f"(?:{terminals.BLANK})*+"
_UNLESS_A_PRIME = rf"(?<![\w)\]\"'’”»])(?!{terminals.PRIME}\s*=)"
_STUDY_WORDS = (terminals.EXPERIMENT, terminals.EQUILIBRATE, terminals.AT, terminals.EVENT, terminals.STUDY_LIST)
_OPENING = rf"[\n;]{_BLANKS}(?:{'|'.join([terminals.WEIGHTS, *_STUDY_WORDS])})"
# Each token ends with the blanks after it, so their lengths add up to offsets.
_TOKEN = re.compile(
    rf"(?:[-+,()\]/^]|{terminals.COMPARE}|=|{terminals.NUMBER}|{terminals.NAME}|\*\*?|{terminals.ROW}|{_OPENING}"
    rf"|{_UNLESS_A_PRIME}(?:{terminals.QUOTED})|\.T|[\s\S]){_BLANKS}"
)
_KEYWORDS = ("when", "in", "and", "or", "not")
_KINDS = {
    rf"{terminals.MODEST}(?![0-9.eE])": "n",
    terminals.NUMBER: "!",
    r"(?:when|in)(?![\w.])": "k",
    r"(?:and|or)(?![\w.])": "j",
    r"not(?![\w.])": "~",
    f"{terminals.NAME}|{terminals.QUOTED}": "a",
    r"\[[^#\]]*+\]": "r",
    rf"\n{_BLANKS}\w[\s\S]*|;": ";",
    terminals.COMPARE: "<",
    terminals.POWER: "^",
    terminals.MULTIPLY: "*",
    r"\+": "+",
    terminals.ADD: "-",
    rf"{terminals.PRIME}|\.T": "'",
    r"\(": "(",
    r"[\[{]": "[",
    r"[)\]}]": ")",
    "[=∈]": "=",
    ",": ",",
    ":": ":",
    r"\n": "\n",
    r"[\s\S]": "?",
}
_KIND = re.compile("|".join(f"({pattern})" for pattern in _KINDS))
_MARK_OF_GROUP = " " + "".join(_KINDS.values())


class _Marks(dict[str, str]):
    def __missing__(self, token: str) -> str:
        if token.isidentifier() and token.isascii() and token not in _KEYWORDS:  # the commonest, for speed
            mark = "a"
        elif (mark := _MARK_OF_GROUP[(word := _word(token)).lastindex or 0]) == "n":
            mark = "N" if float(word[0] if token.isascii() else word[0].translate(PLAIN_MINUS)) > MAX_EXPONENT else "n"
        self[token] = mark
        return mark


def _word(token: str) -> re.Match[str]:
    word = _KIND.match(token)
    assert word is not None
    return word


class Tokens:
    """A line break is put before the text, so every statement has one on each side."""

    def __init__(self, text: str) -> None:
        self._tokens: list[str] = _TOKEN.findall(f"\n{text}\n")
        marks = "".join(map(_Marks().__getitem__, self._tokens))
        # A keyword follows an operand. Anywhere else it is a name.
        marks = re.sub("k(?<=[anN!r)']k)", "=", marks).replace("k", "a")
        marks = re.sub("j(?<=[anN!r)']j)", "<", marks).replace("j", "a")
        marks = re.sub("~(?=[anN!~])", "+", marks).replace("~", "a")
        stray = re.search(r"[anN!r)'][anN!]", marks := marks.partition("?")[0])
        self.marks = marks[: stray.start()] if stray else marks

    def __len__(self) -> int:
        return len(self._tokens)

    def word(self, place: int) -> str:
        return _word(self._tokens[place])[0]

    def words(self, marks: str, mark: str) -> Iterator[str]:
        """Those of the distinct tokens that have `mark` among `marks`."""
        is_chosen = marks.encode().translate(bytes(code == ord(mark) for code in range(256)))
        tokens = dict.fromkeys(compress(self._tokens, is_chosen))
        return (word if (word := token.rstrip()).isalnum() else _word(token)[0] for token in tokens)

    def openings(self, word: str) -> list[int]:
        """The places of the marks ; that go with this word of a study."""
        pattern = re.compile(rf"[\n;]{_BLANKS}{word}\b")
        chosen = {token for token in set(self._tokens) if token[0] in "\n;" and pattern.match(token)}
        return [place for place, token in enumerate(self._tokens) if token in chosen] if chosen else []

    def place(self, word: str, mark: str) -> int:
        """That of the first such token."""
        places = (match.start() for match in re.finditer(re.escape(mark), self.marks))
        return next(place for place in places if self.word(place) == word)

    def text(self, start: int, stop: int) -> str:
        return "".join(self._tokens[start:stop])

    def offset(self, place: int) -> int:
        return len(self.text(0, place)) - 1
