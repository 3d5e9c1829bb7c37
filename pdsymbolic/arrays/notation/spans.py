"""Cut a column of texts into pieces without copying it, minding brackets and quotes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from pdsymbolic.maths import ragged
from pdsymbolic.runtime.kernels import inlined, kernel

_SPACE, _QUOTE, _COMMA, _SEMICOLON, _BACKSLASH = b' ",;\\'
_OPENING, _CLOSING = tuple(b"([{"), tuple(b")]}")


class Spans(NamedTuple):
    """Piece `i` is `data[starts[i]:stops[i]]`. Pieces are in order and do not overlap."""

    data: np.ndarray
    starts: np.ndarray
    stops: np.ndarray

    @classmethod
    def of(cls, texts: pa.LargeStringArray) -> Spans:
        _, offsets, raw = texts.buffers()
        bounds = np.frombuffer(offsets, np.int64)[texts.offset : texts.offset + len(texts) + 1]
        # The spare byte lets an empty last piece be looked at.
        data = np.append(np.frombuffer(raw or b"", np.uint8)[bounds[0] : bounds[-1]], np.uint8(0))
        return cls(data, bounds[:-1] - bounds[0], bounds[1:] - bounds[0])

    def texts(self) -> pa.LargeStringArray:
        offsets = np.append(np.column_stack([self.starts, self.stops]).ravel(), len(self.data))
        buffers = pa.py_buffer(offsets), pa.py_buffer(self.data)
        with_gaps = pa.LargeStringArray.from_buffers(len(offsets) - 1, *buffers)
        return with_gaps.take(np.arange(0, len(with_gaps), 2))

    def enclosed(self, opening: bytes, closing: bytes) -> np.ndarray:
        """Which pieces start with one of `opening` and end with one of `closing`."""
        first = np.isin(self.data[self.starts], list(opening))
        last = np.isin(self.data[self.stops - 1], list(closing))
        return first & last & (self.stops - self.starts >= 2)

    def inside(self) -> Spans:
        """Enclosed pieces without their brackets."""
        return self._trimmed(self.starts + 1, self.stops - 1)

    def split(self, separator: bytes) -> tuple[np.ndarray, Spans]:
        """Offsets and parts. An empty piece has no parts."""
        room = np.count_nonzero(self.data == separator[0]) + len(self.starts)
        offsets = ragged.even_offsets(len(self.starts), 0)
        starts, stops = np.empty(room, np.int64), np.empty(room, np.int64)
        if not _split(*self, separator[0], offsets, starts, stops):
            raise ValueError('a bracket or quote is unmatched; put such a category in "quotes"')
        return offsets, self._trimmed(starts[: offsets[-1]], stops[: offsets[-1]])

    def halves(self) -> tuple[Spans, Spans]:
        """Both sides of each piece's separator; the right is empty where there is none.

        That is a semicolon, else the last comma before a space, else the last comma. So a decimal
        comma stays in its number.
        """
        cuts = np.empty(len(self.starts), np.int64)
        _find_cuts(*self, cuts)
        left = self._trimmed(self.starts.copy(), cuts.copy())
        return left, self._trimmed(np.minimum(cuts + 1, self.stops), self.stops.copy())

    def _trimmed(self, starts: np.ndarray, stops: np.ndarray) -> Spans:
        _trim(self.data, starts, stops)
        return Spans(self.data, starts, stops)


@kernel
def _trim(data: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> None:
    for k in range(len(starts)):
        while starts[k] < stops[k] and data[starts[k]] <= _SPACE:
            starts[k] += 1
        while starts[k] < stops[k] and data[stops[k] - 1] <= _SPACE:
            stops[k] -= 1


@inlined
def _next_separator(data: np.ndarray, at: int, stop: int) -> int:
    """The next comma or semicolon outside brackets and quotes, else `stop`; -1 if unmatched."""
    while at < stop and data[at] <= _SPACE:
        at += 1
    if at < stop and data[at] == _QUOTE:  # further on, a quote is a mere letter, as in 5" disk
        at += 1
        while at < stop and data[at] != _QUOTE:
            at += 2 if data[at] == _BACKSLASH else 1
        if at >= stop:
            return -1
    depth = 0
    while at < stop:
        byte = data[at]
        if byte == _OPENING[0] or byte == _OPENING[1] or byte == _OPENING[2]:
            depth += 1
        elif byte == _CLOSING[0] or byte == _CLOSING[1] or byte == _CLOSING[2]:
            if depth == 0 and byte == _CLOSING[2]:
                return -1
            depth = max(depth - 1, 0)
        elif depth == 0 and (byte == _COMMA or byte == _SEMICOLON):
            return at
        at += 1
    return stop if depth == 0 else -1


@kernel
def _split(
    data: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    separator: int,
    offsets: np.ndarray,
    part_starts: np.ndarray,
    part_stops: np.ndarray,
) -> bool:
    count = 0
    for k in range(len(starts)):
        first, at, stop = starts[k], starts[k], stops[k]
        while starts[k] < stop and at <= stop:
            at = _next_separator(data, at, stop)
            if at < 0:
                return False
            if at == stop or data[at] == separator:
                part_starts[count], part_stops[count] = first, at
                count += 1
                first = at + 1
            at += 1
        offsets[k + 1] = count
    return True


@kernel
def _find_cuts(data: np.ndarray, starts: np.ndarray, stops: np.ndarray, cuts: np.ndarray) -> None:
    for k in range(len(starts)):
        best, stop = 0, stops[k]
        cuts[k] = stop
        at = _next_separator(data, starts[k], stop)
        while 0 <= at < stop:
            rank = 3 if data[at] == _SEMICOLON else 2 if data[at + 1] == _SPACE else 1
            if rank >= best:
                best, cuts[k] = rank, at
            at = _next_separator(data, at + 1, stop)
