"""Number text and integers from their bytes, several times faster than Arrow or pandas does."""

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
_ROWS_PER_CALL = 1 << 17
_CACHED_SLOTS = 1 << 15
_MASKS = np.array([2 ** (8 * size) - 1 for size in range(9)], np.uint64)
_ODD = np.uint64(0x9E3779B97F4A7C15)


def number_values(values: Any) -> tuple[np.ndarray, int]:
    """A code for each integer or Arrow string, -1 for missing, and the number of codes."""
    codes = np.empty(len(values), np.int32)
    share = max(2 * _ROWS_PER_CALL, -(-len(values) // thread_count()))
    parts = [slice(*span) for span in spans(len(values), share) or [(0, 0)]]
    whole, *others = run_tasks(lambda part: Numbering().fill(values[part], codes[part]), parts)
    for part, other in zip(parts[1:], others, strict=True):
        codes[part] = whole.number(other.distinct).take(codes[part])
    if getattr(values, "null_count", 0):
        codes[values.is_null().to_numpy()] = -1
    return codes, whole.count


class Numbering:
    """Codes in order of first appearance, over any number of batches."""

    def __init__(self, bits: int = 10) -> None:
        self.count = 0
        self._bits = bits
        self._table = np.zeros((1 << bits, 3), np.uint64)
        # A small table is kept emptier, since a collision then costs more than its room.
        room = len(self._table) // (2 if len(self._table) > _CACHED_SLOTS else 4)
        self._offsets = np.zeros(room + 1, np.int64)
        self._octets = np.empty(0, np.uint8)

    @property
    def distinct(self) -> pa.Array:
        """The bytes of each code."""
        buffers = [None, pa.py_buffer(self._offsets), pa.py_buffer(self._octets)]
        return pa.Array.from_buffers(pa.large_binary(), self.count, buffers)

    @property
    def integers(self) -> np.ndarray:
        """The value of each code, if they are integers."""
        return self._octets[: 8 * self.count].view(np.int64)

    def number(self, values: Any) -> np.ndarray:
        codes = np.empty(len(values), np.int32)
        self.fill(values, codes)
        return codes

    def fill(self, values: Any, codes: np.ndarray) -> Numbering:
        if not isinstance(values, np.ndarray):
            values = values.cast(pa.large_binary())  # once: older Arrow casts slices slowly
        for start, stop in spans(len(values), _ROWS_PER_CALL):
            offsets, octets = _bytes_of(values[start:stop])
            row = 0
            while row < stop - start:
                self._make_room(offsets[-1] - offsets[row])
                known = self._bits, self._table, self._offsets, self._octets, self.count
                scratch = np.empty((_LOOKAHEAD, 4), np.uint64)
                row, self.count = _probe(row, offsets, octets, *known, scratch, codes[start:stop])
        return self

    def _make_room(self, octets: int) -> None:
        if self.count + _LOOKAHEAD >= len(self._offsets):
            known = self.distinct
            Numbering.__init__(self, self._bits + 2)
            self.number(known)
        used = self._offsets[self.count]
        if used + octets > len(self._octets):
            grown = np.empty(2 * used + octets, np.uint8)
            grown[:used] = self._octets[:used]
            self._octets = grown


def _bytes_of(values: Any) -> tuple[np.ndarray, np.ndarray]:
    """Where each value starts, and their bytes. Eight more follow, to be read with a short one."""
    if isinstance(values, np.ndarray):
        offsets = np.arange(0, 8 * len(values) + 1, 8)
        octets = np.ascontiguousarray(values, np.int64).view(np.uint8)
        return read_only(offsets), read_only(octets)
    if isinstance(values, pa.ChunkedArray):
        values = values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
    _, offset_buffer, data = values.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64, len(values) + 1, 8 * values.offset)
    octets = np.frombuffer(data or b"", np.uint8)
    if offsets[-1] + 8 > len(octets):
        octets = np.append(octets[offsets[0] : offsets[-1]], np.zeros(8, np.uint8))
        offsets = offsets - offsets[0]
    return read_only(offsets), read_only(octets)


@kernel
def _probe(
    row: int,
    offsets: np.ndarray,
    octets: np.ndarray,
    bits: int,
    table: np.ndarray,
    known_offsets: np.ndarray,
    known_octets: np.ndarray,
    count: int,
    scratch: np.ndarray,
    codes: np.ndarray,
) -> tuple[int, int]:
    """Code rows until there is no room for new values. Returns the next row and the code count.

    A value of up to 16 bytes is known by its size and its first and last eight bytes.
    """
    last_slot = np.uint64(len(table) - 1)
    while row < len(codes) and count + _LOOKAHEAD < len(known_offsets):
        batch = min(_LOOKAHEAD, len(codes) - row)
        for k in range(batch):  # hash a batch first, so that its cache misses overlap
            start = load_one(offsets, row + k)
            size = load_one(offsets, row + k + 1) - start
            mask = load_one(_MASKS, min(size, 8))
            head = load_word(octets, start) & mask
            tail = load_word(octets, start + max(size - 8, 0)) & mask
            mixed = head * _ODD + np.uint64(size)
            if size > 16:
                for inner in range(start + 8, start + size - 8, 8):
                    mixed = (mixed ^ (mixed >> np.uint64(32)) ^ load_word(octets, inner)) * _ODD
            slot = (mixed ^ (mixed >> np.uint64(32)) ^ tail) * _ODD >> np.uint64(64 - bits)
            scratch[k, 0], scratch[k, 1], scratch[k, 2], scratch[k, 3] = head, tail, slot, size
            if len(table) > _CACHED_SLOTS:
                prefetch(table, 3 * np.int64(slot))
                prefetch(table, 3 * np.int64(slot) + 5)  # the end of the next slot
        for k in range(batch):
            head, tail = load_one(scratch, 4 * k), load_one(scratch, 4 * k + 1)
            slot, size = load_one(scratch, 4 * k + 2), np.int64(load_one(scratch, 4 * k + 3))
            while True:
                at = 3 * np.int64(slot)
                entry = np.int64(load_one(table, at + _SIZE_AND_CODE))
                differs = load_one(table, at + _HEAD) ^ head
                differs |= load_one(table, at + _TAIL) ^ tail
                code = (entry & 0xFFFFFFFF) - 1
                if code < 0:
                    code = np.int64(count)
                    count += 1
                    table[slot, _HEAD], table[slot, _TAIL] = head, tail
                    table[slot, _SIZE_AND_CODE] = size << 32 | count
                    source, target = offsets[row + k], known_offsets[code]
                    known_offsets[count] = target + size
                    for place in range(size):
                        known_octets[np.uint64(target + place)] = load_one(octets, source + place)
                    break
                if not differs | np.uint64(entry >> 32 ^ size) and (
                    size <= 16
                    or _same_middle(
                        octets, offsets[row + k], known_octets, known_offsets[code], size
                    )
                ):
                    break
                slot = (slot + np.uint64(1)) & last_slot
            codes[np.uint64(row + k)] = code
        row += batch
    return row, count


@inlined
def _same_middle(first: np.ndarray, start: int, second: np.ndarray, place: int, size: Any) -> bool:
    differs = np.uint64(0)
    for inner in range(8, size - 8, 8):
        differs |= load_word(first, start + inner) ^ load_word(second, place + inner)
    return not differs
