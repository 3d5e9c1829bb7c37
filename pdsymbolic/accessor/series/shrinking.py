"""`Series.sym`: small groups."""

from __future__ import annotations


class Shrinking:
    """Draw small groups towards the pool."""
