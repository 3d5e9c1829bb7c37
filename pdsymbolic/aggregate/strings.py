"""Number Arrow strings straight from their bytes, several times faster than Arrow does."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from pdsymbolic.arrays.ragged import read_only
from pdsymbolic.runtime.kernels import inlined, kernel
from pdsymbolic.runtime.lanes import load_word, prefetch
from pdsymbolic.runtime.threads import run_tasks, spans, thread_count

_HEAD, _TAIL, _SIZE_AND_CODE = range(3)
_LOOKAHEAD = 64
_ROWS_PER_CALL = 1 << 20
_ODD = np.uint64(0x9E3779B97F4A7C15)


def number_strings(strings: pa.ChunkedArray, n_jobs: int | None) -> tuple[np.ndarray, int]:
    """A code for each string, -1 for missing, and the number of codes."""
    codes = np.empty(len(strings), np.int32)
    if not len(strings):
        return codes, 0
    share = max(_ROWS_PER_CALL // 4, -(-len(strings) // thread_count(n_jobs)))
    pieces = []
    for start, stop in spans(len(strings), share):
        part = strings[start:stop]
        if part.num_chunks > 1 + len(part) // 50_000:
            part = pa.chunked_array([part.cast(pa.large_string()).combine_chunks()])
        for chunk in part.chunks:
            pieces.append((chunk, codes[start : start + len(chunk)]))
            start += len(chunk)
    distinct = run_tasks(lambda piece: _number(*piece), pieces, n_jobs)
    count = len(distinct[0])
    if len(pieces) > 1:
        merged = np.empty(sum(map(len, distinct)), np.int32)
        count = len(_number(pa.concat_arrays(distinct), merged))
        lookups = np.split(merged, np.cumsum([len(part) for part in distinct])[:-1])
        later = [(lookup, own) for lookup, (_, own) in zip(lookups, pieces, strict=True)][1:]
        run_tasks(lambda pair: _renumber(*pair), later, n_jobs)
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
    scratch = np.empty((_LOOKAHEAD, 3), np.uint64)
    bits, row, count = 12, 0, 0
    while True:
        table, firsts = np.zeros((1 << bits, 3), np.uint64), np.empty(1 << bits - 1, np.int64)
        while row < len(codes) and count + _LOOKAHEAD <= len(firsts):
            stop = min(len(codes), row + _ROWS_PER_CALL)
            row, count = _probe(
                row, stop, offsets, octets, bits, table, firsts, count, scratch, codes
            )
        if row == len(codes):
            return _valid(strings).take(firsts[:count])
        # Start again with a larger table, sized by how fast new strings were still arriving.
        bits += 4 if row < 4 * count else 2
        row = count = 0


def _valid(strings: pa.Array) -> pa.Array:
    """The strings with whatever bytes lie under the missing ones."""
    buffers = [None, *strings.buffers()[1:]]
    return pa.Array.from_buffers(strings.type, len(strings), buffers, offset=strings.offset)


@inlined
def _head(octets: np.ndarray, start: int, size: int) -> np.uint64:
    """The first eight bytes of a string, padded with zeros."""
    if start + 8 <= len(octets):
        kept = np.uint64(4 * size if size < 8 else 32)  # two shifts, as one of 64 is undefined
        return load_word(octets, start) & ~(~np.uint64(0) << kept << kept)
    word = np.uint64(0)
    for k in range(size):
        word |= np.uint64(octets[start + k]) << np.uint64(8 * k)
    return word


@kernel
def _probe(
    row: int,
    stop: int,
    offsets: np.ndarray,
    octets: np.ndarray,
    bits: int,
    table: np.ndarray,
    firsts: np.ndarray,
    count: int,
    scratch: np.ndarray,
    codes: np.ndarray,
) -> tuple[int, int]:
    """Code rows until `stop`, or until the table is half full. Returns the row and code count."""
    last_slot = np.uint64(len(table) - 1)
    while row < stop and count + _LOOKAHEAD <= len(firsts):
        batch = _LOOKAHEAD if row + _LOOKAHEAD < stop else stop - row
        bounds = offsets[row:]
        for k in range(batch):  # hash a batch first, so that its cache misses overlap
            start, size = bounds[k], bounds[k + 1] - bounds[k]
            head = _head(octets, start, size)
            tail = load_word(octets, start + size - 8) if size > 8 else np.uint64(0)
            mixed = (head + np.uint64(size)) * _ODD
            for inner in range(8, size - 8, 8):
                mixed = (mixed ^ (mixed >> np.uint64(32)) ^ load_word(octets, start + inner)) * _ODD
            slot = (mixed ^ (mixed >> np.uint64(32)) ^ tail) * _ODD >> np.uint64(64 - bits)
            scratch[k, 0], scratch[k, 1], scratch[k, 2] = head, tail, slot
            prefetch(table, 3 * np.int64(slot))
        for k in range(batch):
            start, size = bounds[k], bounds[k + 1] - bounds[k]
            head, tail, slot = scratch[k, 0], scratch[k, 1], scratch[k, 2]
            while True:
                entry = np.int64(table[slot, _SIZE_AND_CODE])
                code = (entry & 0xFFFFFFFF) - 1
                if code < 0:
                    code, count = np.int64(count), count + 1
                    firsts[code] = row + k
                    table[slot, _HEAD], table[slot, _TAIL] = head, tail
                    table[slot, _SIZE_AND_CODE] = size << 32 | count
                    break
                same = (table[slot, _HEAD] == head) & (table[slot, _TAIL] == tail)
                if same & (entry >> 32 == size):
                    for inner in range(8, size - 8, 8):
                        other = offsets[firsts[code]] + inner
                        same &= load_word(octets, start + inner) == load_word(octets, other)
                    if same:
                        break
                slot = (slot + np.uint64(1)) & last_slot
            codes[np.uint64(row + k)] = code
        row += batch
    return row, count
