"""Number Arrow strings straight from their bytes, several times faster than Arrow does."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa

from pdsymbolic.maths.ragged import read_only
from pdsymbolic.runtime.kernels import inlined, kernel
from pdsymbolic.runtime.lanes import load_one, load_word, prefetch
from pdsymbolic.runtime.threads import run_tasks, spans, thread_count

_HEAD, _TAIL, _SIZE_AND_CODE = range(3)
_LOOKAHEAD = 64
_ROWS_PER_CALL = 1 << 20
_CACHED_SLOTS = 1 << 15
_MASKS = np.array([2 ** (8 * size) - 1 for size in range(9)], np.uint64)
_ODD = np.uint64(0x9E3779B97F4A7C15)


def number_strings(strings: pa.ChunkedArray) -> tuple[np.ndarray, int]:
    """A code for each string, -1 for missing, and the number of codes."""
    codes = np.empty(len(strings), np.int32)
    if not len(strings):
        return codes, 0
    share = max(_ROWS_PER_CALL // 4, -(-len(strings) // thread_count()))
    pieces = []
    for start, stop in spans(len(strings), share):
        part = strings[start:stop]
        if part.num_chunks > 1 + len(part) // 50_000:
            part = pa.chunked_array([part.cast(pa.large_string()).combine_chunks()])
        for chunk in part.chunks:
            pieces.append((chunk, codes[start : start + len(chunk)]))
            start += len(chunk)
    distinct = run_tasks(lambda piece: _number(*piece), pieces)
    count = len(distinct[0])
    if len(pieces) > 1:
        merged = np.empty(sum(map(len, distinct)), np.int32)
        count = len(_number(pa.concat_arrays(distinct), merged))
        lookups = np.split(merged, np.cumsum([len(part) for part in distinct])[:-1])
        later = [(lookup, own) for lookup, (_, own) in zip(lookups, pieces, strict=True)][1:]
        run_tasks(lambda pair: _renumber(*pair), later)
    if strings.null_count:
        codes[strings.is_null().to_numpy()] = -1
    return codes, count


@kernel
def _renumber(lookup: np.ndarray, codes: np.ndarray) -> None:
    for row in range(len(codes)):
        codes[row] = lookup[np.uint64(codes[row])]


def _number(strings: pa.Array, codes: np.ndarray) -> pa.Array:
    """Fill `codes` in order of first appearance, and return the distinct strings."""
    strings = strings.cast(pa.large_string())
    _, offset_buffer, data = strings.buffers()
    offsets = read_only(
        np.frombuffer(offset_buffer, np.int64, len(strings) + 1, 8 * strings.offset)
    )
    octets = read_only(np.frombuffer(data or b"", np.uint8))
    # Eight bytes are read from each start, so the last few strings are read from a padded copy.
    safe = int(np.searchsorted(offsets[:-1], len(octets) - 8, side="right"))
    padded = read_only(np.append(octets[offsets[safe] : offsets[-1]], np.zeros(8, np.uint8)))
    scratch = np.empty((_LOOKAHEAD, 4), np.uint64)
    bits, row, count = 13, 0, 0
    while True:
        table, firsts = np.zeros((1 << bits, 3), np.uint64), np.empty(1 << bits - 2, np.int64)
        while row < len(codes) and count + _LOOKAHEAD <= len(firsts):
            part = (safe, octets, 0) if row < safe else (len(codes), padded, int(offsets[safe]))
            state = bits, table, firsts, count, scratch, codes
            row, count = _probe(row, min(part[0], row + _ROWS_PER_CALL), offsets, *part[1:], *state)
        if row == len(codes):
            return _valid(strings).take(firsts[:count])
        # Start again with a larger table, sized by how fast new strings were still arriving.
        bits += 4 if row < 1.5 * count else 2
        row = count = 0


def _valid(strings: pa.Array) -> pa.Array:
    """The strings with whatever bytes lie under the missing ones."""
    buffers = [None, *strings.buffers()[1:]]
    return pa.Array.from_buffers(strings.type, len(strings), buffers, offset=strings.offset)


@kernel
def _probe(
    row: int,
    stop: int,
    offsets: np.ndarray,
    octets: np.ndarray,
    skipped: int,
    bits: int,
    table: np.ndarray,
    firsts: np.ndarray,
    count: int,
    scratch: np.ndarray,
    codes: np.ndarray,
) -> tuple[int, int]:
    """Code rows until `stop`, or until the table is a quarter full. Returns the row and code count.

    A string of up to 16 bytes is known by its size and its first and last eight bytes.
    """
    last_slot, large = np.uint64(len(table) - 1), len(table) > _CACHED_SLOTS
    while row < stop and count + _LOOKAHEAD <= len(firsts):
        batch = min(_LOOKAHEAD, stop - row)
        for k in range(batch):  # hash a batch first, so that its cache misses overlap
            start = load_one(offsets, row + k) - skipped
            size = load_one(offsets, row + k + 1) - skipped - start
            mask = load_one(_MASKS, min(size, 8))
            head = load_word(octets, start) & mask
            tail = load_word(octets, start + max(size - 8, 0)) & mask
            mixed = head * _ODD + np.uint64(size)
            if size > 16:
                for inner in range(start + 8, start + size - 8, 8):
                    mixed = (mixed ^ (mixed >> np.uint64(32)) ^ load_word(octets, inner)) * _ODD
            slot = (mixed ^ (mixed >> np.uint64(32)) ^ tail) * _ODD >> np.uint64(64 - bits)
            scratch[k, 0], scratch[k, 1], scratch[k, 2], scratch[k, 3] = head, tail, slot, size
            if large:
                prefetch(table, 3 * np.int64(slot))
        for k in range(batch):
            head, tail = load_one(scratch, 4 * k), load_one(scratch, 4 * k + 1)
            slot, size = load_one(scratch, 4 * k + 2), np.int64(load_one(scratch, 4 * k + 3))
            while True:
                at = 3 * np.int64(slot)
                entry = np.int64(load_one(table, at + _SIZE_AND_CODE))
                differs = (load_one(table, at + _HEAD) ^ head) | (
                    load_one(table, at + _TAIL) ^ tail
                )
                code = (entry & 0xFFFFFFFF) - 1
                if code < 0:
                    code, count = np.int64(count), count + 1
                    firsts[code] = row + k
                    table[slot, _HEAD], table[slot, _TAIL] = head, tail
                    table[slot, _SIZE_AND_CODE] = size << 32 | count
                    break
                if not differs | np.uint64(entry >> 32 ^ size) and (
                    size <= 16
                    or _same_middle(octets, offsets[row + k], offsets[firsts[code]], size)
                ):
                    break
                slot = (slot + np.uint64(1)) & last_slot
            codes[np.uint64(row + k)] = code
        row += batch
    return row, count


@inlined
def _same_middle(octets: np.ndarray, first: int, second: int, size: Any) -> bool:
    differs = np.uint64(0)
    for inner in range(8, size - 8, 8):
        differs |= load_word(octets, first + inner) ^ load_word(octets, second + inner)
    return not differs
