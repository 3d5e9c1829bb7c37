"""Where the rows of a block with quotes end, and whether a quote is left open."""

from __future__ import annotations

import numpy as np

from pdsymbolic.runtime.kernels import inlined, kernel

_LF, _CR, _SPACE, _QUOTE, _ZERO, _NINE = b'\n\r "09'


@kernel
def scan_quotes(data: np.ndarray, sep: int, width: int) -> tuple[int, int, bool]:
    """The end of the last whole row, where a quote is left open or -1, and whether it is stray.

    `data` ends with a line break. A quote that follows spaces is moved to the start of its field,
    the only place where Arrow sees it.
    """
    row_start = 0
    at = 0
    while at < len(data):
        byte = data[np.uint64(at)]
        if byte == _LF or byte == _CR:
            row_start = at + 1
        elif byte == _QUOTE:
            start = at
            while start > row_start and data[start - 1] == _SPACE and sep != _SPACE:
                start -= 1
            if start == row_start or data[start - 1] == sep:
                data[at] = _SPACE
                data[start] = _QUOTE
                at, line_breaks = _closing_quote(data, at + 1)
                if at == len(data):
                    return row_start, start, False
                if line_breaks and _is_stray(data, start, at, sep, line_breaks * (width - 1)):
                    return row_start, start, True
        at += 1
    return row_start, -1, False


@inlined
def _closing_quote(data: np.ndarray, at: int) -> tuple[int, int]:
    """The position of the next quote that is not doubled, and the line breaks before it."""
    line_breaks = 0
    while at < len(data):
        byte = data[np.uint64(at)]
        if byte == _QUOTE:
            if data[at + 1] != _QUOTE:
                break
            at += 1
        elif byte == _CR or (byte == _LF and data[at - 1] != _CR):
            line_breaks += 1
        at += 1
    return at, line_breaks


@inlined
def _is_stray(data: np.ndarray, opening: int, closing: int, sep: int, swallowed: int) -> bool:
    """Whether two quotes on different lines are no pair, and would swallow the records between.

    Either the second does not end a field, or it is an inch or ditto mark and the text has just
    the `swallowed` separators of so many records. One before a space is prose, and does not count.
    """
    after = closing + 1
    while data[after] == _SPACE and sep != _SPACE:
        after += 1
    if data[after] != sep and data[after] != _LF and data[after] != _CR:
        return True
    separators = 0
    for at in range(opening, closing):
        separators += data[at] == sep and data[at + 1] != _SPACE
    is_mark = data[closing - 1] == sep or _ZERO <= data[closing - 1] <= _NINE
    return is_mark and separators == swallowed and separators > 1
