"""Draws arrays, frames, plain numbers and linkage matrices. It knows no result class.

`shapes`, `style` and `html` need no matplotlib. The other modules reach it through `canvas`, so
callers import them on first use.
"""
