"""Sort a table's labels into brackets, totals, records with no value, and everything else."""

from __future__ import annotations

import contextlib
import datetime
import math
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from pdsymbolic.io.binned.brackets import (
    Bracket,
    bounds_of,
    decimal_mark,
    read_brackets,
    read_numeral,
    rising,
)
from pdsymbolic.io.binned.phrases import (
    Phrase,
    choose_phrases,
    phrases_in,
    plain_text,
    root_of,
)
from pdsymbolic.io.binned.vocabulary import (
    BENEATH,
    BEYOND,
    LIKE_TOTAL,
    MULTIPLIERS,
    NO_VALUE,
    TOTAL,
)
from pdsymbolic.runtime.errors import listed

#: So many labels with no range among them are categories, and the rest need not be read.
_ENOUGH_LABELS = 200
_NEVER_COUNTS = {root_of(word) for word in ("margin", "moe", "unnamed")}
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")
_STARTS_WITH_BOUND = re.compile(r"(?:under|over|up to|(?:less|more) than)?\W*\d")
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
    return " ".join(word for word in _words(label) if root_of(word) not in stem)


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
    first = choose_phrases(labels[:_ENOUGH_LABELS])
    if len(first) > 1 and all(first) and any(p and p.numerals[-1].text == "inf" for p in first):
        return True
    if not _ranges(first):
        return False
    labels = [labels[k] for k in roles_of(labels).bins]
    phrases = choose_phrases(labels)
    if 2 * len(_ranges(phrases)) <= len(labels):
        return False
    if others := [label for label, phrase in zip(labels, phrases, strict=True) if not phrase]:
        raise ValueError(
            f"most labels are bins, but not {listed(others)}; leave those out, give edges=, "
            'or pass kind="modal" to read all as categories'
        )
    stems = {phrase.stem for phrase in phrases if phrase}
    if len(stems) == len(labels) > 1:  # names, as "Small (10-49)" and "Large (50+)"
        return False
    brackets = [bracket for bracket in read_brackets(labels, decimal) if bracket]
    if any(b.phrase.form in ("exact", "above", "below") for b in brackets) and len(stems) == 1:
        return True
    if stems == {()} and not any(b.is_reversed for b in brackets):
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
    runs: dict[tuple[str, ...], dict[int, Phrase]] = defaultdict(dict)
    for k, phrase in enumerate(choose_phrases(labels)):
        if phrase:
            runs[phrase.stem][k] = phrase
    remedy = f"list the columns, as in from_wide(frame, {{{name!r}: columns}})"
    stems = [s for s, run in runs.items() if (len(run) > 1 or not s) and not _NEVER_COUNTS & set(s)]
    stems = [s for s in stems if _ranges(runs[s].values())] or stems * singles
    named = [s for s in stems if set(map(root_of, _words(name))) <= set(s)]
    stems = named or ([()] if () in stems else stems)
    if len(stems) > 1:
        firsts = listed(labels[min(runs[stem])] for stem in stems)
        raise ValueError(f"there are several runs of bins, which start with {firsts}; {remedy}")
    if not stems:
        return None
    stem, run = stems[0], runs.pop(stems[0])
    bounds = [n.text for phrase in _ranges(run.values()) for n in phrase.numerals]
    has_years = not bounds or any(map(_YEAR.fullmatch, bounds))
    roles = Roles([k for k in run if has_years or not _YEAR.fullmatch(str(labels[k]))], [], [], [])
    others = set(range(len(labels))) - set(run)
    for k in sorted(others):
        own = _own_words(labels[k], stem)
        if TOTAL.fullmatch(own) or (not own and LIKE_TOTAL.search(" ".join(_words(labels[k])))):
            roles.totals.append(k)
        elif _ONLY_NO_VALUE.fullmatch(own):
            roles.unvalued.append(k)
        elif LIKE_TOTAL.search(own):
            roles.doubtful.append(k)
    others -= {*roles.totals, *roles.unvalued, *roles.doubtful}
    brackets = [b for b in read_brackets([labels[k] for k in roles.bins], decimal) if b]
    unread = others.difference(*runs.values())
    for k in sorted(unread):
        if _is_unbounded(k, labels, roles.bins, brackets):
            raise ValueError(
                f"{labels[k]!r} may be a bin beside {listed(b.label for b in brackets)}, but names "
                f"no bound; rename it as in '65+' or '5-9', or {remedy}"
            )
    for rival in [*runs.values(), *({k: p} for k in unread for p in phrases_in(labels[k]))]:
        places = {k: _place(labels[k], p, brackets) for k, p in rival.items() if k in others}
        follows = "next" in places.values() and "within" not in places.values()
        if follows or any(_adjoins(k, rival[k], labels, roles.bins, brackets) for k in places):
            raise ValueError(
                f"{listed(labels[k] for k in places)} may be a bin beside "
                f"{listed(b.label for b in brackets)}, but is not named like them; rename it, or "
                + remedy
            )
    return roles


def _ranges(phrases: Iterable[Phrase | None]) -> list[Phrase]:
    return [phrase for phrase in phrases if phrase and phrase.form != "single"]


def _room_beside(place: int, bins: Sequence[int], brackets: Sequence[Bracket]) -> tuple[bool, bool]:
    """Whether a column stands next to the lowest bracket, or the highest, and that is not open."""
    neighbours = [b for k, b in zip(bins, brackets, strict=True) if abs(k - place) == 1]
    return (
        any(0 < b.low == min(other.low for other in brackets) for b in neighbours),
        any(math.inf > b.high == max(other.high for other in brackets) for b in neighbours),
    )


def _is_unbounded(
    place: int, labels: Sequence[Hashable], bins: Sequence[int], brackets: Sequence[Bracket]
) -> bool:
    """Whether it is an outer bin with no number, or a 5-9 that a spreadsheet made a date."""
    below, above = _room_beside(place, bins, brackets)
    text = plain_text(labels[place])
    is_first = isinstance(labels[place], datetime.date) or BENEATH.fullmatch(text)
    return bool((below and is_first) or (above and BEYOND.fullmatch(text)))


def _adjoins(
    place: int,
    phrase: Phrase,
    labels: Sequence[Hashable],
    bins: Sequence[int],
    brackets: Sequence[Bracket],
) -> bool:
    """Whether a range stands where the brackets could go on, perhaps in a unit that is unknown."""
    texts = [n.text for n in phrase.numerals]
    return (
        phrase.form != "single"
        and bool(_STARTS_WITH_BOUND.match(text := plain_text(labels[place])))
        and not _YEAR.search(text)
        and any(_room_beside(place, bins, brackets))
        and not any(texts == [n.text for n in b.phrase.numerals] for b in brackets)  # another run
    )


def _place(label: Hashable, phrase: Phrase, brackets: Sequence[Bracket]) -> str:
    """Whether a label's numbers lie "within" these brackets, come "next", or are "unrelated"."""
    text = plain_text(label)
    try:
        numbers = [
            read_numeral(n.text, decimal_mark([n.text]) or ",."["," in n.text])
            * MULTIPLIERS.get(n.multiplier, 1)
            for n in phrase.numerals
        ]
    except ValueError:  # such as the date 1.7.2021
        return "unrelated"
    if phrase.form == "single" and re.fullmatch(r"unnamed.*|\D*[a-z]\d+", text):  # a code, as q1
        return "unrelated"
    low, high = min(b.low for b in brackets), max(b.high for b in brackets)
    step = max(b.step for b in brackets)
    is_sure = phrase.form != "single" or re.match(r"\W*\d", text)
    reaches = {1: math.inf if is_sure else step, 1000: step}  # it may leave out the others' "k"
    for unit, reach in ({1: 1} if _YEAR.search(text) else reaches).items():
        least, most = unit * min(numbers), unit * max(numbers)
        if high.is_finite() and 0 <= least - high <= reach:
            return "next"
        if low.is_finite() and 0 <= low - most <= reach and (low > 0 or is_sure):
            return "next"
    return "within" if max(numbers) > low and min(numbers) < high else "unrelated"
