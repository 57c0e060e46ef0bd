"""The words of model text, as regular expressions. Signs and quotes may be typographic, as pasted from a paper."""

from ratreal.exact.scalars import MINUS_SIGNS
from ratreal.limits import MAX_DIMENSION

# Accents and vowel signs, which belong to a name though \w leaves them out.
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0eff\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\u3099\u309a"

WEIGHTS = r'weights[^\S\n]*:[^\S\n]*(?:"[^"\n]*"|[^\n#;]*)'
NAME = rf"[^\W\d][\w{_MARKS}]*(?:\.(?!T(?:\.T)*(?![\w.]))\w+)*"
NUMBER = rf"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+{MINUS_SIGNS}]?[0-9]+)?"
QUOTED = r""""[^"\n]*"|'[^'\n]*'|“[^”\n]*”|[„”][^“”\n]*[“”]|‘[^’\n]*’|«[^»\n]*»"""
ADD = f"[-+{MINUS_SIGNS}]"
MULTIPLY = r"\*(?!\*)|[\/@×·⋅∗∙÷∕]"
POWER = r"\^|\*\*"
PRIME = "['′’‘´`＇]"
BLANK = r"[^\S\n]+|#[^\n]*|\\[^\S\n]*\n|[\ufeff\u200b\u200e\u200f\u2060]"
# A number that is surely within the limits.
MODEST = rf"(?:[0-9]{{1,40}}+\.?[0-9]{{0,60}}+|\.[0-9]{{1,60}}+)(?:[eE]{ADD}?[0-8]?[0-9]{{1,2}})?"
# A list of them is one word, since such lists make up nearly all of a long network's text.
ROW = rf"\[(?:\s*+{ADD}?{MODEST}\s*+(?:,|(?=\]))){{1,{MAX_DIMENSION}}}+\s*+\]"
