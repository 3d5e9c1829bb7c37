"""The loops that run a measure's formula over a tile of pairs, one for each layout of cells.

A formula is an `inlined` function of lanes or scalars. The loops here are closures over formulas,
so each measure compiles to its own vectorised kernel.
"""
