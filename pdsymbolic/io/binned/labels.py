"""Sort a table's labels into brackets, totals, records with no value, and everything else."""

from __future__ import annotations

import contextlib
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
    require_read,
    rising,
    years_spanned,
)
from pdsymbolic.io.binned.options import TableOptions
from pdsymbolic.io.binned.phrases import (
    Phrase,
    choose_phrases,
    phrases_in,
    plain_text,
    root_of,
)
from pdsymbolic.io.binned.vocabulary import (
    LIKE_TOTAL,
    NO_COUNT,
    NO_VALUE,
    TOTAL,
    UNBOUNDED,
)
from pdsymbolic.io.notices import warn_caller
from pdsymbolic.runtime.errors import choose, listed

#: So many labels with no range among them are categories, and the rest need not be read.
_ENOUGH_LABELS = 200
_NEVER_COUNTS = {root_of(word) for word in ("margin", "moe", "unnamed")}
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")
#: What a spreadsheet makes of 5-9 and 10-14.
_MONTH = "(?:jan|feb|mar|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])"
_DATE = re.compile(rf"\d+[-. ]+{_MONTH}|{_MONTH}[-. ]+\d+|\d+[-/]\d+[-/]\d+(?: 00:00:00)?")
_STARTS_WITH_BOUND = re.compile(r"(?:under|over|up to|(?:less|more) than)?\W*\d")
_ONLY_NO_VALUE = re.compile(rf"(?:(?:{NO_VALUE.pattern}|or|and|to say) ?)+")


class LabelRoles(NamedTuple):
    """Positions among the labels. `doubtful` ones may be the total, as "Total households"."""

    bins: list[int]
    totals: list[int]
    unvalued: list[int]
    doubtful: list[int]
    unplaced: list[int]  # words that may name one more bin, as "Bedsit" beside "1 bedroom"


def _words(label: Hashable) -> list[str]:
    return re.findall(r"[^\W_]+", plain_text(label))


def _shared_words(run: Sequence[Hashable], stem: Sequence[str]) -> set[str]:
    """The roots of the words round a run's numbers, as "hi" and "tot" in `HI_1_199_Tot`."""
    in_each = [{root_of(word) for word in _words(label) if word.isalpha()} for label in run[:5]]
    return set(stem).union(set.intersection(*in_each) if len(run) > 1 else ())


def _words_beside(label: Hashable, shared: set[str]) -> str:
    return " ".join(word for word in _words(label) if root_of(word) not in shared)


def roles_of(labels: Sequence[Hashable]) -> LabelRoles:
    """The roles of one variable's labels. Whatever has no other role is a bin."""
    phrases = choose_phrases(labels)
    stems = Counter(phrase.stem for phrase in phrases if phrase)
    stem = max(stems, key=lambda stem: (stems[stem], -len(stem)), default=())
    run = [label for label, p in zip(labels, phrases, strict=True) if p and p.stem == stem]
    shared = _shared_words(run, stem)
    roles = LabelRoles([], [], [], [], [])
    for k, (label, phrase) in enumerate(zip(labels, phrases, strict=True)):
        rest = "" if phrase and phrase.stem == stem else _words_beside(label, shared)
        is_heading = stem and not rest and not phrase  # "Estimate!!Total" over its brackets
        is_total = is_heading or (LIKE_TOTAL.search(rest) if stems else TOTAL.fullmatch(rest))
        is_unvalued = NO_VALUE.search(rest) and (not phrase or phrase.form == "single")
        if is_total and not _ONLY_NO_VALUE.fullmatch(rest):
            roles.totals.append(k)
        elif is_unvalued:
            roles.unvalued.append(k)
        else:
            roles.bins.append(k)
    return roles


def kind_of(labels: Sequence[Hashable], asked: TableOptions) -> str:
    if asked.kind is not None:
        return choose("kind", asked.kind, ("histogram", "modal", "set"))
    return "histogram" if asked.asks_for_bins or _are_bins(labels, asked.decimal) else "modal"


def _are_bins(labels: Sequence[Hashable], decimal: str | None) -> bool:
    """Whether most labels name bins, or look as if they did."""
    first = choose_phrases(labels[:_ENOUGH_LABELS])
    if len(first) > 1 and all(first) and any(p and p.numerals[-1].text == "inf" for p in first):
        return True
    if not _ranges(first):
        return False
    labels = [labels[k] for k in roles_of(labels).bins]
    phrases = choose_phrases(labels)
    ranges = _ranges(phrases)
    stems = {phrase.stem for phrase in ranges}
    garbled = [label for label in labels if _DATE.fullmatch(plain_text(label))]
    unread = [label for label, phrase in zip(labels, phrases, strict=True) if not phrase] or garbled
    like_bins = len(ranges) + len(garbled)
    if ranges and unread and like_bins >= max(len(labels) / 2, 2):
        raise ValueError(
            f"many labels are bins, but not {listed(unread)}; rename those as in '5-9' or leave "
            'them out, give edges=, or pass kind="modal" to read all as categories'
        )
    if not ranges or like_bins <= len(labels) / 2:
        return False
    if all(years_spanned(phrase) == 1 for phrase in ranges):  # seasons, as 2019-20
        return False
    if len(stems) == len(labels) > 1:  # names, as "Small (10-49)" and "Large (50+)"
        if any(_STARTS_WITH_BOUND.match(plain_text(label)) for label in labels):
            warn_caller(
                f"the labels {listed(labels)} are read as categories, since their words or units "
                "differ; write them in one unit, or give kind="
            )
        return False
    brackets = require_read(labels, read_brackets(labels, decimal))
    if len(stems) == 1 and (() in stems or any(b.phrase.form != "range" for b in brackets)):
        return True
    try:
        bounds_of([brackets[k] for k in rising(brackets)])
    except ValueError as error:  # perhaps names, as "Boeing 737-800"
        warn_caller(f"the labels are read as categories, since {error}")
        return False
    return len(brackets) > 1


def find_brackets(
    labels: Sequence[Hashable], name: Hashable, *, singles: bool, decimal: str | None = None
) -> LabelRoles | None:
    """Pick one variable's brackets from all the labels of a table, if it has any.

    A run is the labels with the same words round their numbers. With `singles`, mere numbers will
    do, as for sieves and cumulative buckets.
    """
    runs: dict[tuple[str, ...], dict[int, Phrase]] = defaultdict(dict)
    for place, phrase in enumerate(choose_phrases(labels)):
        if phrase:
            runs[phrase.stem][place] = phrase
    remedy = f"list the columns, as in from_wide(frame, {{{name!r}: columns}})"
    stems = [stem for stem in runs if not _NEVER_COUNTS.intersection(stem)]
    stems = [stem for stem in stems if len(runs[stem]) > 1] or [stem for stem in stems if not stem]
    stems = [stem for stem in stems if _ranges(runs[stem].values())] or stems * singles
    name_words = set(map(root_of, _words(name)))
    named = [stem for stem in stems if name_words <= set(stem)]
    chosen = named or ([()] if () in stems else stems)
    if len(chosen) > 1:
        firsts = listed(labels[min(runs[stem])] for stem in chosen)
        raise ValueError(f"there are several runs of bins, which start with {firsts}; {remedy}")
    if not chosen:
        return None
    stem = chosen[0]
    bounds = [n.text for phrase in _ranges(runs[stem].values()) for n in phrase.numerals]
    has_years = not bounds or any(map(_YEAR.fullmatch, bounds))
    bins = [k for k in runs[stem] if has_years or not _YEAR.fullmatch(str(labels[k]))]
    brackets = [b for b in read_brackets([labels[k] for k in bins], decimal) if b]
    other_variables = {place for other in stems for place in runs[other]} if named else set()
    shared = _shared_words([labels[k] for k in bins], stem)
    has_room = _leave_room(brackets)
    roles = LabelRoles(list(bins), [], [], [], [])
    for place, label in enumerate(labels):
        if has_room and place in other_variables and place in runs[()] and stem:
            roles.unplaced.append(place)  # no word says that it belongs to another variable
        if place in runs[stem] or place in other_variables:
            continue
        rest = _words_beside(label, shared)
        if TOTAL.fullmatch(rest) or (not rest and LIKE_TOTAL.search(" ".join(_words(label)))):
            roles.totals.append(place)
        elif _ONLY_NO_VALUE.fullmatch(_words_beside(rest, name_words)):  # as "Age unknown"
            roles.unvalued.append(place)
        elif _may_be_bin(label, brackets, decimal):
            if place in runs[()]:  # it has no words of another variable, as "Studio"
                roles.bins.append(place)
                continue
            raise ValueError(
                f"{label!r} may be a bin beside {listed(labels[k] for k in bins)}, but is not "
                f"named like them; rename it as in '5-9' or '65+', or {remedy}"
            )
        elif LIKE_TOTAL.search(rest):
            roles.doubtful.append(place)
        elif has_room and isinstance(label, str) and not NO_COUNT.search(rest):
            is_in_words = not re.search(r"\d", rest)
            if is_in_words or _new_bounds(label, brackets):
                roles.unplaced.append(place)
    return roles


def _ranges(phrases: Iterable[Phrase | None]) -> list[Phrase]:
    return [phrase for phrase in phrases if phrase and phrase.form != "single"]


def _new_bounds(label: Hashable, brackets: Sequence[Bracket]) -> list[Phrase]:
    """A label's phrases, but for years, codes such as `q1`, and these brackets over again."""
    text = plain_text(label)
    if _YEAR.search(text) and not _YEAR.search(str(brackets[-1].label)):
        return []
    known = {(bracket.phrase.form, bracket.phrase.numerals) for bracket in brackets}
    return [
        phrase
        for phrase in phrases_in(label)
        if (phrase.form, phrase.numerals) not in known
        and (phrase.form != "single" or not phrase.stem or _STARTS_WITH_BOUND.match(text))
    ]


def _may_be_bin(label: Hashable, brackets: Sequence[Bracket], decimal: str | None) -> bool:
    """Whether a label names values beyond the brackets, or could, in a unit that is unknown."""
    low = min(bracket.low for bracket in brackets)
    high = max(bracket.high for bracket in brackets)
    text = plain_text(label)
    if _DATE.fullmatch(text) or UNBOUNDED.fullmatch(text):
        return _leave_room(brackets)
    for phrase in _new_bounds(label, brackets):
        if _STARTS_WITH_BOUND.match(text) and high.is_finite():
            return True
        with contextlib.suppress(ValueError):  # it is no number
            mark = decimal or decimal_mark(n.text for n in phrase.numerals) or "."
            largest = max(read_numeral(n.text, mark) for n in phrase.numerals)
            if largest >= high or (largest <= low and phrase.form != "above"):
                return True
    return False


def _leave_room(brackets: Sequence[Bracket]) -> bool:
    """Whether one more bin could lie below or above them."""
    return min(b.low for b in brackets) > 0 or max(b.high for b in brackets).is_finite()
