"""Names that are safe in another language.

Those languages reserve thousands of words, and more with each release. So nothing is looked up:
a letter with indices stays as it is, and any other name ends in a mark that no reserved word has.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence
from itertools import count
from urllib.parse import quote

_LONGEST = 40  # characters; a name is repeated in every term that uses it
_INDEXED = re.compile(r"[A-Za-z](?:_?[0-9]+(?:_[0-9]+)*)?")


def safe_names(names: Sequence[str], mark: str, spell: Callable[[str], str | None]) -> dict[str, str]:
    """A distinct name for each. `spell` gives the language's own for a letter with indices, or None."""
    chosen: dict[str, str] = {}
    taken: set[str] = set()
    for name in dict.fromkeys(names):
        own = spell(name) if len(name) <= _LONGEST and _INDEXED.fullmatch(name) else None
        if own is None or own in taken:
            stem = _stem(name).replace("_", mark)
            candidates = (f"{stem}{mark}{index}{mark}" if index > 1 else stem + mark for index in count(1))
            own = next(candidate for candidate in candidates if candidate not in taken)
        chosen[name] = own
        taken.add(own)
    return chosen


def _stem(name: str) -> str:
    def letter(character: str) -> str:
        greek = re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(character, ""))
        return character if greek is None else greek[2].lower() if greek[1] == "SMALL" else greek[2].title()

    spelled = "".join(map(letter, unicodedata.normalize("NFKD", name[:_LONGEST])))
    stem = "_".join(re.findall(r"[A-Za-z0-9]+", spelled))
    return stem if stem[:1].isalpha() else f"v{stem}"


def string(text: str) -> str:
    """A literal of all four languages. Whatever could end it, or be interpolated, is percent-encoded."""
    return '"' + quote(text, safe=" ^[]=,()*/+", errors="surrogatepass") + '"'
