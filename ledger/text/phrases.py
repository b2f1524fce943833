"""The runs of words by which a part of a text is known where somebody quotes it."""

import re
import unicodedata
from collections.abc import Collection, Iterator
from itertools import groupby

LEAST_WORDS = 5
LEAST_BYTES = 20
"""Fewer words, or fewer letters, recur by chance."""
LONG_RUN = 6
"""So many phrases in a row, which is ten words or more, tell of a quotation however common the words are."""

_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
"""In Thai, Lao, Burmese, Khmer, Japanese and Chinese, each letter counts as a word."""
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_ESCAPE = re.compile(r"(?<!\\)\\+(?:u([0-9a-fA-F]{4})|[nrt])")
_COMMON = """
a about actually after again agree all also although always am an and another any anything are as at be because been
before being believe better both but by can cannot could d day did didn do does doesn don each end enough even fact
feel few find for from get go going good had hand has have having he her here him his how however i if in into is
isn it its just know least less like ll lot m make makes many may maybe me might mind more most much must my need
never no not nothing now of on one only opinion or other others our out over own perhaps point probably quite rather
re really right s said same say says see seem seems she should since so some someone something still such sure t
than that the their them then there these they thing things think this those though time to too up us ve very view
want was way we well were what when where whether which while who why will with without won worth would wouldn yes
yet you your
"""
_QUOTED = re.compile(r"""(?<!\w)["'“‘„«»「『](\S.{0,2000}?)["'”’“»«」』](?!\w)""")
_IN_MID_SENTENCE = re.compile(r"(?<=[\w,] )[^\W\d_]{2,}")
_PHONE = re.compile(r"(?:\d[ ()-]{0,2}){7}")


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else "\n", text)


def _words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", _unescaped(text)).casefold())


def phrases(text: str) -> Iterator[str]:
    """The shortest telling run from each word on. Case, punctuation and JSON's escapes do not matter."""
    words = _words(text)
    sizes = [len(word.encode()) for word in words]
    for start in range(len(words) - LEAST_WORDS + 1):
        end, size = start + LEAST_WORDS, sum(sizes[start : start + LEAST_WORDS])
        while size < LEAST_BYTES and end < len(words):
            end, size = end + 1, size + sizes[end]
        if size >= LEAST_BYTES:
            yield " ".join(words[start:end])


def _names(text: str) -> set[str]:
    return {word for found in _IN_MID_SENTENCE.findall(text) if found.istitle() for word in _words(found)}


def is_quotation(reply: str, theirs: Collection[str], wholes: Collection[str], card: str) -> bool:
    """Whether it is beyond chance that a reply has some of the phrases `theirs`, or the whole texts `wholes`.

    `card` is what its own writer was told of itself, and so had from nobody else.
    """
    if re.search(r'[{,]\s*"[^"]+"\s*:', reply):  # The quotes of JSON itself mark no quotation.
        reply = re.sub(r'(?<!\\)"', "\n", reply)
    reply = _unescaped(reply).replace('\\"', '"')
    common, own = {*_COMMON.split(), *_words(card)}, set(phrases(card))
    quoted, names = _QUOTED.findall(reply), _names(reply) - common
    of_wholes: set[str] = set()
    for whole in map(_unescaped, wholes):
        if f" {' '.join(words := _words(whole))} " in f" {' '.join(_words(card))} ":
            continue
        is_name = names.intersection(words) or _PHONE.search(whole)
        if is_name or any(words == _words(one) for one in quoted):
            return True
        of_wholes.update(phrases(whole))

    def is_shared(phrase: str) -> bool:
        return (phrase in theirs or phrase in of_wholes) and phrase not in own

    runs = [list(run) for shared, run in groupby(phrases(reply), is_shared) if shared]
    rare = ({*" ".join(run).split()} - common for run in runs)
    return (
        any(len(words) > 1 or words & names for words in rare)
        or any(len(run) >= LONG_RUN for run in runs)
        or any(is_shared(phrase) for one in quoted for phrase in phrases(one))
    )
