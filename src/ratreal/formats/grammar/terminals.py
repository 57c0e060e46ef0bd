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
COMPARE = "[<>=!]=|[<>≤≥≠]"
_GAP = r"[^\S\n]"
_NAME_ENDS = rf"(?![\w.{_MARKS}])"
# These words open a block only before a colon, which no equation has. Anywhere else they are names.
_BEFORE_COLON = rf"""{_NAME_ENDS}(?!{_GAP}*(?:\(0\){_GAP}*)?(?:=|{PRIME}))(?=(?:"[^"\n]*+"|\\{_GAP}*\n|[^\n#;:"])*+:)"""
_TITLE = r"""(?:"[^"\n]*+"|[^\s#;:="][^\n#;:="]*+)"""
EXPERIMENT = rf"experiment{_GAP}++{_TITLE}{_GAP}*+:"
EQUILIBRATE = rf"equilibrate{_GAP}*+:"
AT = rf"at{_BEFORE_COLON}(?:{_GAP}+(?:t|time){_GAP}*==?)?"
EVENT = rf"""(?:event{_GAP}++(?:"[^"\n]*+"|{NAME}){_GAP}++)?when{_BEFORE_COLON}"""
_TWO_WORDS = "steady outputs|per experiment|noise parameters".replace(" ", f"(?:_|{_GAP}+)")
STUDY_LIST = rf"(?:{_TWO_WORDS}|settings|nominal|options){_GAP}*:"
STUDY_VALUE = rf"(?:start|end|priority|bounds){_GAP}*:"
# No name is followed by another or by a bracket, but in not(t) and not(0), and before these keywords.
NOT = rf"""not(?={_GAP}*\((?!\s*(?:t|time|0)\s*\))|{_GAP}+(?!(?:when|and|or|in){_NAME_ENDS})[\w."])"""
# A number that is surely within the limits.
MODEST = rf"(?:[0-9]{{1,40}}+\.?[0-9]{{0,60}}+|\.[0-9]{{1,60}}+)(?:[eE]{ADD}?[0-8]?[0-9]{{1,2}})?"
# A list of them is one word, since such lists make up nearly all of a long network's text.
ROW = rf"\[(?:\s*+{ADD}?{MODEST}\s*+(?:,|(?=\]))){{1,{MAX_DIMENSION}}}+\s*+\]"
