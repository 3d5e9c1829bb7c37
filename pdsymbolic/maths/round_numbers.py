"""Numbers with few digits, for edges that people read."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

_STEPS = np.array([10, 5, 1, 0.5])


def roundest(low: ArrayLike, high: ArrayLike) -> np.ndarray:
    """For each closed range, a number in it with the fewest digits."""
    low, high = np.atleast_1d(low, high)
    with np.errstate(all="ignore"):  # a range too narrow or too wide gives its lower end
        steps = 10.0 ** np.floor(np.log10(high - low))[:, None] * _STEPS
        multiples = np.ceil(low[:, None] / steps) * steps
    first = (multiples <= high[:, None]).argmax(axis=1)
    found = np.array([float(f"{x:.15g}") for x in multiples[np.arange(len(low)), first].tolist()])
    return np.where((found >= low) & (found <= high), found, low) + 0.0


def last_places(numbers: np.ndarray) -> np.ndarray:
    """The power of ten of each last significant digit; a final 5 counts as half a digit."""
    places = []
    for number in np.abs(numbers).tolist():
        digits, _, power = f"{number:.14e}".partition("e")
        digits = digits.replace(".", "").rstrip("0")
        places.append(int(power) - len(digits) + 1 + 0.6 * digits.endswith("5") if digits else 400)
    return np.array(places)
