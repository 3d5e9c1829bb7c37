"""Find the phrase that names a bracket, such as `5 to under 10`, among the words of a label."""

from __future__ import annotations

import functools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import pandas as pd

from pdsymbolic.io.binned import vocabulary as words

_FLOAT = r"[-+]?(?:inf(?:inity)?|(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,3})?)"
_NUMERAL = (
    r"(?<![a-z])\d{1,3}(?:[ '’]\d{3})+(?!\d)(?:[.,]\d+)?"
    r"|(?:\d+(?:[.,]\d+)*|(?<![\w.])\.\d+)(?:e[-+]?\d{1,3})?|inf(?:inity)?\b"
)
_EXACT = re.compile(rf"[\[(\]] *(?P<low>{_FLOAT}) *[,;:] *(?P<high>{_FLOAT}) *[\])\[]")
_TOKEN = re.compile(
    rf"{_EXACT.pattern}"
    rf"|(?P<sign>(?<![^\W_])-[$€£]?)?(?P<numeral>{_NUMERAL})"
    r"|(?P<word>[^\W\d_]+|(?<=\d)_(?=[-+]?(?:\d|inf))|-(?![a-z])|-(?=inf)|[<>≤≥+&$€£¥₹:;!|/])"
)
# [1,000, 2,000) and ]0,5; 1,5], whose numbers have thousands marks or decimal commas.
_MARKED_PAIR = re.compile(r"[\[(\]]([^\[\]();]*\d[^\[\]();]*?)(?:;|, )([^\[\]();]+)[\])\[]")
_DATE = re.compile(r"\b(?:\d\d?[./]\d\d?[./]\d{4}|\d{4}-\d\d-\d\d)\b")
_REMARK = re.compile(r"(?<=.) \([^()]*\)")

# A label's roles: N is a number, E a pair in interval notation, w a word and | a divider.
_PHRASE = re.compile(
    r"(?P<exact>E)"
    r"|(?P<range>N[<≤]w[<≤]N|[>≥]?Nw{0,3}(?:&?w?[-t]?[<≤]|[-t&])N)"
    r"|(?P<above>[>≥]w?N|Nw{0,3}&?[>≥+]|N-$)"
    r"|(?P<below>[<≤]w?N|tN|Nw{0,3}&?[<≤])"
    r"|(?P<single>N)"
)


class Numeral(NamedTuple):
    """A number as it is written, and the multiplier and unit that follow it."""

    text: str
    multiplier: str = ""
    unit: str = ""


class Phrase(NamedTuple):
    """`form` names a group of `_PHRASE`. `stem` is the label's other words."""

    form: str
    roles: str
    numerals: tuple[Numeral, ...]
    stem: tuple[str, ...]
    money: bool


def plain_text(label: Hashable) -> str:
    """The label in lower case, without accents, footnote marks and kinds of dash."""
    text = str(label)
    if not text.isascii():
        text = unicodedata.normalize("NFKD", re.sub("[¹²³⁰⁴-⁹]", "", text))
        text = re.sub("[\u0300-\u036f]", "", text).replace("∞", "inf")
        text = re.sub("[\u2010-\u2015\u2212]", "-", text)
    return " ".join(text.lower().split())


def root_of(word: str) -> str:
    """What a word has in common with its plural."""
    return word.removesuffix("s")[:5] if word.isalpha() else word


def _tokens(text: str) -> tuple[str, list[tuple[Numeral, ...] | str]]:
    """The role of each token, and its numerals or its word."""
    roles = ""
    values: list[tuple[Numeral, ...] | str] = []
    for match in _TOKEN.finditer(text):
        word = match["word"] or ""
        last = values[-1] if values else ""
        if match["low"]:
            roles += "E"
            values.append((Numeral(match["low"]), Numeral(match["high"])))
        elif numeral := match["numeral"] or words.NUMBER_WORDS.get(word):
            if match["sign"] and roles.endswith("N"):  # 10 -20
                roles += "-"
                values.append("-")
            elif match["sign"]:
                numeral = "-" + numeral
            roles += "N"
            values.append((Numeral(numeral),))
        elif word in words.MULTIPLIERS or word in words.UNITS:
            if roles.endswith("N") and not isinstance(last, str):
                field = "unit" if word in words.UNITS else "multiplier"
                values[-1] = (last[0]._replace(**{field: word}),)
        elif not {word, word.removesuffix("s")} & words.FILLERS and word not in words.CURRENCIES:
            roles += words.ROLES.get(word.replace("_", "-"), "w" if word.isalpha() else "|")
            values.append(word)
    return roles, values


@functools.lru_cache(maxsize=1024)
def _phrases_in(text: str) -> tuple[Phrase, ...]:
    """The longest phrase from each place in a label."""
    if match := _EXACT.fullmatch(text):  # quickly, as there may be thousands
        return (Phrase("exact", "E", (Numeral(match["low"]), Numeral(match["high"])), (), False),)
    if re.search(r"(?:^|_)(?:to|than|or|and|under)_", text):  # 10_000_to_14_999
        text = re.sub(
            r"(?<![^\W_x])\d{1,3}(?:_\d{3})+(?!\d)", lambda m: m[0].replace("_", ","), text
        )
    text = _DATE.sub("date", text)
    if not _EXACT.search(text):
        text = _MARKED_PAIR.sub(r" \1 to under \2 ", text)
        bare = _REMARK.sub("", text)
        text = bare if re.search(r"\d", bare) else text
    text = re.sub(r"(?<!\d)_|_(?![-+]?(?:\d|inf))", " ", text).strip()
    text = re.sub(r"(?<![\w.])\+(?=\d|inf)", "", text)
    for idiom, sign in words.IDIOMS:
        text = idiom.sub(sign, text)
    roles, values = _tokens(text)
    money = not words.CURRENCIES.isdisjoint(re.findall(r"[a-z]+|\W", text))
    found = []
    for start in range(len(roles)):
        if match := _PHRASE.match(roles, start):
            span = range(start, match.end())
            numerals = tuple(n for k in span for n in values[k] if isinstance(n, Numeral))
            stem = dict.fromkeys(
                root_of(value) if isinstance(value, str) else value[0].text
                for k, (role, value) in enumerate(zip(roles, values, strict=True))
                if role == "w" or (k not in span and role in "NE<≤>≥+")
            )
            found.append(Phrase(str(match.lastgroup), match[0], numerals, tuple(stem), money))
    return tuple(found)


def phrases_in(label: Hashable) -> tuple[Phrase, ...]:
    """Every phrase in a label that might name its bracket."""
    if isinstance(label, pd.Interval) and pd.api.types.is_number(label.left):
        label = f"[{label.left}, {label.right}]"
    elif isinstance(label, float):
        label = repr(float(label)).removesuffix(".0")
    elif not isinstance(label, str) and not pd.api.types.is_number(label):
        return ()
    return _phrases_in(plain_text(label))


def choose_phrases(labels: Sequence[Hashable]) -> list[Phrase | None]:
    """The phrase of each label: that whose stem goes with the most other brackets.

    So numbers in a common prefix or suffix, as in `age_0_4_2021`, are not taken for bounds.
    """
    candidates = [phrases_in(label) for label in labels]
    brackets = defaultdict(set)
    for phrase in (phrase for phrases in candidates for phrase in phrases):
        brackets[phrase.stem].add((phrase.roles, phrase.numerals))

    def merit(phrase: Phrase) -> tuple[int, bool, bool, int]:
        # In the code B19001_002E, the number that changes is no upper bound.
        first = phrase.numerals[0].text
        last = phrase.numerals[-1].text
        is_code = bool(re.match(r"0\d", last)) and len(first) > len(last)
        return len(brackets[phrase.stem]), phrase.form == "exact", not is_code, len(phrase.roles)

    chosen = [max(phrases, key=merit, default=None) for phrases in candidates]
    # A number among strange words may be any bracket, as is "65 og derover", or none.
    shared = {
        word for p in chosen if p and (p.form != "single" or merit(p)[0] > 1) for word in p.stem
    }
    return [p if p and (p.form != "single" or shared.issuperset(p.stem)) else None for p in chosen]
