"""The one reader of bracket labels, such as `[0, 10)`, `$10-20k` or `Aged 85 years and over`."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Sequence
from decimal import Decimal
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pdsymbolic.io.binned.phrases import Numeral, Phrase, choose_phrases, plain_text
from pdsymbolic.io.binned.vocabulary import MEASURED, MULTIPLIERS, UNITS
from pdsymbolic.runtime.errors import listed

_INFINITY = Decimal("inf")
#: More bare numbers than this are likelier to be ages than things that are counted.
_MOST_COUNTED = 15
_GROUPED = r"-?[1-9]\d{{0,2}}(?:\{0}\d\d)*(?:\{0}\d{{3}})+"  # the pairs are India's


class Bracket(NamedTuple):
    """What a label says. `step` is the worth of its last digit: 1 in `5-9`, 1000 in `5-9k`."""

    label: Hashable
    phrase: Phrase
    low: Decimal
    high: Decimal
    step: Decimal

    @property
    def is_single(self) -> bool:
        return self.phrase.form == "single"

    @property
    def is_exact(self) -> bool:
        """Interval notation means its bounds, while `5-9` may well reach up to 10."""
        return self.phrase.form == "exact"

    @property
    def is_rest(self) -> bool:
        """Whether it names no bound, and holds whatever lies above the others."""
        return self.phrase.form == "above" and self.phrase.numerals[0].text == "inf"

    @property
    def holds_high(self) -> bool:
        is_strict = re.search("<w?N$", self.phrase.roles)  # as in "5 to under 10"
        return self.high.is_finite() and not (self.is_exact or is_strict)

    @property
    def holds_low(self) -> bool:
        return not self.phrase.roles.startswith(">")


def decimal_mark(numerals: Iterable[str]) -> str | None:
    """The decimal mark of these numbers, or None if all their marks may set off thousands."""
    for text in numerals:
        marks = re.findall("[.,]", text)
        if marks and not re.fullmatch(_GROUPED.format(marks[-1]), text):
            return str(marks[-1])
        if len(marks) > 1:
            return "," if marks[-1] == "." else "."
    return None


def read_numeral(text: str, decimal: str) -> Decimal:
    """A number that may have thousands marks."""
    thousands = "," if decimal == "." else "."
    whole, mark, fraction = re.sub("[ '’]", "", text).partition(decimal)
    if re.search("[.,]", fraction) or (
        thousands in whole and not re.fullmatch(_GROUPED.format(thousands), whole)
    ):
        raise ValueError(f"{text!r} is no number with the decimal mark {decimal!r}; correct it")
    return Decimal(whole.replace(thousands, "") + (mark and ".") + fraction)


def _settled_mark(phrases: Sequence[Phrase]) -> str:
    texts = [n.text for phrase in phrases if phrase.form != "exact" for n in phrase.numerals]
    pointed = [text for text in texts if "." in text]
    if (mark := decimal_mark(texts)) or not pointed:
        return mark or "."
    # Sums of money have no three decimals, and in 500-1.000 the bounds would fall.
    if any(p.money for p in phrases) or any(re.fullmatch(r"[1-9]\d\d", text) for text in texts):
        return ","
    raise ValueError(
        f"the point in {pointed[0]!r} may mark decimals or thousands; give decimal='.' or ','"
    )


def years_spanned(phrase: Phrase) -> int:
    """4 for the period `1960-64`, 1 for the season `2019-20`, and 0 for any other label."""
    text = "-".join(numeral.text + numeral.unit for numeral in phrase.numerals)
    match = re.fullmatch(r"(?:1[5-9]|20)(\d\d)-(\d\d)", text)
    return (int(match[2]) - int(match[1])) % 100 if match else 0


def read_brackets(labels: Sequence[Hashable], decimal: str | None = None) -> list[Bracket | None]:
    """The bracket that each label of one table names, or None if it names none."""
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ','; got {decimal!r}")
    chosen = choose_phrases(labels)
    phrases = [phrase for phrase in chosen if phrase]
    # Labels that are numbers, or in interval notation, were written by a program.
    mark = decimal or _settled_mark(
        [p for p, label in zip(chosen, labels, strict=True) if p and isinstance(label, str)]
    )
    millions = any(p.money or any(n.multiplier for n in p.numerals) for p in phrases)
    units = {UNITS[n.unit] for p in phrases for n in p.numerals if n.unit}
    # Mixed units become the largest, which is that of the top bracket and so of top=.
    mixed = len(units) > 1 and len({unit.quantity for unit in units}) == 1

    def scale(numeral: Numeral) -> Decimal:
        if millions and numeral.unit in ("m", "mm"):
            return MULTIPLIERS["million"]
        return MULTIPLIERS.get(numeral.multiplier, Decimal(1))

    def convert(value: Decimal, numeral: Numeral) -> Decimal:
        if mixed and numeral.unit and not millions:
            return value * scale(numeral) * UNITS[numeral.unit].size / max(units).size
        return value * scale(numeral)

    def read(label: Hashable, phrase: Phrase) -> Bracket:
        label_mark = mark if isinstance(label, str) and phrase.form != "exact" else "."
        first = phrase.numerals[0]
        last = phrase.numerals[-1]
        a = read_numeral(first.text, label_mark)
        b = read_numeral(last.text, label_mark)
        if (years := years_spanned(phrase)) > 1:
            b = a + years
        if not first.unit and not first.multiplier and a <= b:  # $10-20k, but not $500-1k
            first = last
        steps = [
            convert(Decimal(1).scaleb(int(value.as_tuple().exponent)), numeral)
            for value, numeral in [(a, first), (b, last)]
            if value.is_finite()
        ]
        a = convert(a, first)
        b = convert(b, last)
        low = -_INFINITY if phrase.form == "below" else min(a, b)  # sieves have 500-250
        high = _INFINITY if phrase.form == "above" else max(a, b)
        return Bracket(label, phrase, low, high, min(steps, default=Decimal(0)))

    brackets = [p and read(label, p) for label, p in zip(labels, chosen, strict=True)]
    known = [bracket for bracket in brackets if bracket]
    return [bracket and _in_context(bracket, known) for bracket in brackets]


def _in_context(bracket: Bracket, all_of_them: Sequence[Bracket]) -> Bracket:
    """Two open brackets that only their neighbours explain: `Y_OPEN`, and `-14` before `15-64`."""
    others = (other for other in all_of_them if other is not bracket)
    if bracket.is_rest:
        last = max(others, key=lambda other: other.high, default=bracket)
        return bracket._replace(low=last.high, step=last.step)
    if bracket.is_single and bracket.low < 0 and isinstance(bracket.label, str):
        first = min(others, key=lambda other: other.low, default=bracket)
        if 0 <= first.low + bracket.low <= bracket.step and not first.is_single:
            phrase = bracket.phrase._replace(form="below")
            return bracket._replace(phrase=phrase, low=-_INFINITY, high=-bracket.low)
    return bracket


def first_spellings(labels: Sequence[Hashable], decimal: str | None) -> np.ndarray:
    """For each label, the position of the first that differs only as `1.0` does from `1`."""
    firsts: dict[Hashable, int] = {}
    places = np.arange(len(labels))
    for place, bracket in enumerate(read_brackets(labels, decimal)):
        if bracket:
            text = plain_text(bracket.label)
            for numeral in bracket.phrase.numerals:
                text = text.replace(numeral.text, "", 1)
            key = (bracket.low, bracket.high, bracket.phrase.form, text.strip("+"))
            places[place] = firsts.setdefault(key, place)
    return places


def rising(brackets: Sequence[Bracket]) -> list[int]:
    """The positions of the brackets from lowest to highest."""
    return sorted(range(len(brackets)), key=lambda k: (brackets[k].low, brackets[k].high))


def overlap(below: Bracket, above: Bracket) -> bool:
    repeated = below.is_single and above.is_single and below.low == above.low
    return repeated or above.low < below.high


def bounds_of(brackets: Sequence[Bracket]) -> tuple[np.ndarray, np.ndarray]:
    """The edges of rising brackets. Each ends where the next begins: `0-4` at 5, before `5-9`.

    Only brackets in interval notation may leave gaps.
    """
    joints = [(below, above, above.low - below.high) for below, above in pairwise(brackets)]
    inclusive = [(a, b, gap) for a, b, gap in joints if a.holds_high and b.holds_low]
    stepped = max((gap for _, _, gap in inclusive), default=Decimal(0))
    touching = any(not gap and not a.is_single for a, _, gap in inclusive)
    lower = [b.low for b in brackets]
    upper = [b.high for b in brackets]
    for k, (below, above, gap) in enumerate(joints):
        pair = f"the bins {below.label!r} and {above.label!r}"
        if overlap(below, above):
            raise ValueError(
                f"{pair} overlap; leave one out, or pass cumulative=True or kind='modal'"
            )
        if below.is_exact and above.is_exact:
            continue
        # Among 0-1 and 1-2, the step from there to 3-4 is a whole bracket.
        if gap > min(below.step, above.step) or (touching and 0 < below.high - below.low <= gap):
            raise ValueError(
                f"{pair} do not meet; add the bracket between them, or give edges= or kind='modal'"
            )
        if not gap and below.holds_high and not above.holds_low and stepped >= below.step:
            lower[k + 1] += stepped  # 0-4, 5-9, over 9
        upper[k] = lower[k + 1]
    last = brackets[-1]
    is_limit = last.high == 100 and "%" in str(last.label)
    if stepped and last.holds_high and (last.is_single or inclusive[-1][2]) and not is_limit:
        upper[-1] += min(stepped, last.step)
    return np.array(lower, float) + 0.0, np.array(upper, float) + 0.0


def are_counted(brackets: Sequence[Bracket]) -> bool:
    """Whether rising brackets count things, as `0`, `1`, `2-3`, `4+` do, unless they are ages."""
    return (
        len(brackets) <= _MOST_COUNTED
        and brackets[0].low in (0, 1, 2)
        and any(b.is_single for b in brackets)
        and all(b.step == 1 and not b.is_exact and not b.phrase.money for b in brackets)
        and not any(n.unit for b in brackets for n in b.phrase.numerals)
        and not any(MEASURED.search(plain_text(b.label)) for b in brackets)
        and all(_held(b)[0] - _held(a)[1] == 1 for a, b in pairwise(brackets))
    )


def _held(bracket: Bracket) -> tuple[float, float]:
    """The least and the greatest whole number in a bracket."""
    low = float(bracket.low)
    high = float(bracket.high)
    return (
        np.ceil(low) if bracket.holds_low else np.floor(low) + 1,
        np.floor(high) if bracket.holds_high else np.ceil(high) - 1,
    )


def whole_bounds_of(brackets: Sequence[Bracket]) -> tuple[np.ndarray, np.ndarray]:
    """The edges of rising brackets of whole numbers: `2` is a point, and `3-5` ends at 5."""
    lower, upper = np.array([_held(bracket) for bracket in brackets], float).T
    wrong = (lower > upper) | np.append(False, lower[1:] <= upper[:-1])
    if wrong.any() or any(b.is_exact for b in brackets):
        raise ValueError(
            f"the bin {brackets[wrong.argmax()].label!r} names no whole numbers of its own; "
            "label the bins as in '0', '1-2' and '3+', or leave out discrete="
        )
    return lower, upper


def require_read(labels: Sequence[Hashable], brackets: Sequence[Bracket | None]) -> list[Bracket]:
    """The brackets, if every label names one."""
    if unread := [label for label, bracket in zip(labels, brackets, strict=True) if not bracket]:
        raise ValueError(
            f"cannot read bins from the labels {listed(unread)}; rename them as in '10-20' or "
            "'65+', give edges=, or leave out those that are no bins"
        )
    return [bracket for bracket in brackets if bracket]


def closed_bounds(labels: Sequence[str], decimal: str | None) -> tuple[np.ndarray, np.ndarray]:
    """The lower and upper edge of each label in cells such as `{0-4, 0.3; 5-9, 0.7}`."""
    brackets = [bracket for bracket in read_brackets(labels, decimal) if bracket]
    if len(brackets) < len(labels) or all(bracket.is_single for bracket in brackets):
        raise ValueError("it is not in the notation of histogram cells; write as in {[0, 4), 1}")
    order = rising(brackets)
    bounds = np.array(bounds_of([brackets[k] for k in order]))[:, np.argsort(order)]
    if np.isinf(bounds).any():
        raise ValueError(
            "a bin is open; read the column as modal, and close the bins with "
            "from_wide(frame.sym.to_wide(), top=..., bottom=...)"
        )
    return bounds[0], bounds[1]
