"""Sort a table's labels into brackets, totals, records with no value, and everything else."""

from __future__ import annotations

import contextlib
import math
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from pdsymbolic.arrays.notation.brackets import (
    Bracket,
    bounds_of,
    decimal_mark,
    read_brackets,
    read_numeral,
    rising,
)
from pdsymbolic.arrays.notation.phrases import Phrase, choose_phrases, phrases_in, plain_text
from pdsymbolic.arrays.notation.vocabulary import LIKE_TOTAL, MULTIPLIERS, NO_VALUE, TOTAL
from pdsymbolic.runtime.errors import listed

#: So many labels with no range among them are categories, and the rest need not be read.
_ENOUGH_LABELS = 200
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")
_ONLY_NO_VALUE = re.compile(rf"(?:(?:{NO_VALUE.pattern}|or|and|to say) ?)+")


class Roles(NamedTuple):
    """Positions among the labels. `doubtful` ones may be the total, as "Total households"."""

    bins: list[int]
    totals: list[int]
    unvalued: list[int]
    doubtful: list[int]


def _words(label: Hashable) -> list[str]:
    return re.findall(r"[^\W_]+", plain_text(label))


def _own_words(label: Hashable, stem: Sequence[str]) -> str:
    return " ".join(word for word in _words(label) if word.removesuffix("s") not in stem)


def roles_of(labels: Sequence[Hashable]) -> Roles:
    """The roles of one variable's labels. Whatever has no other role is a bin."""
    phrases = choose_phrases(labels)
    stems = Counter(phrase.stem for phrase in phrases if phrase)
    stem = max(stems, key=lambda stem: (stems[stem], -len(stem)), default=())
    roles = Roles([], [], [], [])
    for k, (label, phrase) in enumerate(zip(labels, phrases, strict=True)):
        own = "" if phrase and phrase.stem == stem else _own_words(label, stem)
        is_heading = stem and not own and not phrase  # "Estimate!!Total" over its brackets
        if is_heading or (LIKE_TOTAL.search(own) if stems else TOTAL.fullmatch(own)):
            roles.totals.append(k)
        elif NO_VALUE.search(own) and (not phrase or phrase.form == "single"):
            roles.unvalued.append(k)
        else:
            roles.bins.append(k)
    return roles


def are_bins(labels: Sequence[Hashable], decimal: str | None) -> bool:
    """Whether labels name bins rather than categories, where the caller has not said."""

    def ranges(phrases: Sequence[Phrase | None]) -> int:
        return sum(phrase is not None and phrase.form != "single" for phrase in phrases)

    first = choose_phrases(labels[:_ENOUGH_LABELS])
    if len(first) > 1 and all(first) and any(p and p.numerals[-1].text == "inf" for p in first):
        return True
    if not ranges(first):
        return False
    labels = [labels[k] for k in roles_of(labels).bins]
    phrases = choose_phrases(labels)
    if 2 * ranges(phrases) <= len(labels):
        return False
    if others := [label for label, phrase in zip(labels, phrases, strict=True) if not phrase]:
        raise ValueError(
            f"most labels are bins, but not {listed(others)}; leave those out, give edges=, "
            'or pass kind="modal" to read all as categories'
        )
    brackets = [bracket for bracket in read_brackets(labels, decimal) if bracket]
    if any(b.phrase.form in ("exact", "above", "below") for b in brackets) and (
        len({b.phrase.stem for b in brackets}) == 1
    ):
        return True
    if not any(b.phrase.stem or b.is_reversed for b in brackets):
        return True
    # Such as "Boeing 737-800" or the season 2019-20, unless the ranges join up.
    with contextlib.suppress(ValueError):
        bounds_of([brackets[k] for k in rising(brackets)])
        return len(brackets) > 1
    return False


def find_brackets(
    labels: Sequence[Hashable], name: Hashable, *, singles: bool, decimal: str | None = None
) -> Roles | None:
    """Pick one variable's brackets from all the labels of a table, if it has any.

    With `singles`, mere numbers will do, as for sieves and cumulative buckets.
    """
    phrases = choose_phrases(labels)
    families = defaultdict(list)
    stem_of: list[Any] = [phrase and phrase.stem for phrase in phrases]
    for k in filter(phrases.__getitem__, range(len(labels))):
        families[stem_of[k]].append(k)

    def is_single(k: int) -> bool:
        return getattr(phrases[k], "form", None) == "single"

    stems = [
        stem
        for stem, members in families.items()
        if (len(members) > 1 or not stem) and not {"margin", "moe", "unnamed"} & set(stem)
    ]
    stems = [s for s in stems if not all(map(is_single, families[s]))] or stems * singles
    named = [s for s in stems if {word.removesuffix("s") for word in _words(name)} <= set(s)]
    stems = named or ([()] if () in stems else stems)
    if len(stems) > 1:
        firsts = [labels[families[stem][0]] for stem in stems]
        raise ValueError(
            f"there are several runs of bins, which start with {listed(firsts)}; "
            f"list the columns of one, as in from_wide(frame, {{{name!r}: columns}})"
        )
    if not stems:
        return None
    stem, members = stems[0], families[stems[0]]
    if not all(map(is_single, members)):  # a column such as 2021 is then no bin
        bounds = {n.text for k in members if not is_single(k) for n in phrases[k].numerals}  # type: ignore[union-attr]
        if not any(map(_YEAR.fullmatch, bounds)):
            members = [k for k in members if not _YEAR.fullmatch(str(labels[k]))]
    brackets = [b for b in read_brackets([labels[k] for k in members], decimal) if b]
    roles = Roles(members, [], [], [])
    for k in sorted(set(range(len(labels))) - set(members)):
        own = _own_words(labels[k], stem)
        if TOTAL.fullmatch(own) or (not own and LIKE_TOTAL.search(" ".join(_words(labels[k])))):
            roles.totals.append(k)
        elif _ONLY_NO_VALUE.fullmatch(own):
            roles.unvalued.append(k)
        elif LIKE_TOTAL.search(own):
            roles.doubtful.append(k)
        elif all(_carries_on(labels[j], brackets) for j in families.get(stem_of[k], [k])):
            raise ValueError(
                f"{labels[k]!r} looks like a bin beside {listed(b.label for b in brackets)}, but "
                f"cannot be read as one; rename it, or list the columns, as in "
                f"from_wide(frame, {{{name!r}: columns}})"
            )
    return roles


def _carries_on(label: Hashable, brackets: Sequence[Bracket]) -> bool:
    """Whether a label may be a further bracket, since its numbers lie past the ends of these."""
    text, phrases = plain_text(label), phrases_in(label)
    if not phrases or re.fullmatch(r"unnamed.*|\D*[a-z]\d+", text):  # or a code, as q1
        return False
    numbers = [
        float(read_numeral(n.text, decimal_mark([n.text]) or ",."["," in n.text]))
        * float(MULTIPLIERS.get(n.multiplier, 1))
        for n in {numeral for phrase in phrases for numeral in phrase.numerals}
        if n.text.count(".") + n.text.count(",") < 2 or re.search(r"[.,]\d{3}$", n.text)
    ]
    forms = {phrase.form for phrase in phrases}
    sure = re.match(r"\W*\d", text) or forms != {"single"}
    low, high = float(min(b.low for b in brackets)), float(max(b.high for b in brackets))
    step = float(max(b.step for b in brackets))
    reaches = {1: math.inf if sure else step, 1000: step}  # it may leave out the others' "k"
    for unit, reach in ({1: 1} if _YEAR.search(text) else reaches).items() if numbers else ():
        if 0 <= unit * min(numbers) - high <= reach:
            return True
        if 0 <= low - unit * max(numbers) <= reach and (low > 0 or "below" in forms):
            return True
    return False
