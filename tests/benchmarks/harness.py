"""Time our code beside its peers, in one run, and report ratios against targets."""

import gc
import time
import tracemalloc
from dataclasses import dataclass

_SECONDS_PER_TIMING = 0.5


@dataclass
class Row:
    """One figure. It meets its target if it is at least, or with `at_most` at most, that."""

    name: str
    figure: float
    unit: str
    target: float | None
    detail: str = ""
    at_most: bool = False

    @property
    def met(self):
        if self.target is None:
            return True
        return self.figure <= self.target if self.at_most else self.figure >= self.target

    def __str__(self):
        target = "" if self.target is None else f"{'≤' if self.at_most else '≥'} {self.target:g}"
        figure = f"{self.figure:,.0f}" if self.figure >= 1000 else f"{self.figure:.3g}"
        verdict = "" if self.met else " **missed**"
        return f"| {self.name} | {self.detail} | {figure}{self.unit} | {target}{verdict} |"


def seconds(work, runs=8):
    """The best time of up to `runs` runs, and of two at least, the first of which warms up."""
    times = []
    while len(times) < runs and sum(times[1:]) < _SECONDS_PER_TIMING:
        gc.collect()
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def show(duration):
    return f"{duration:.3g} s" if duration >= 0.9995 else f"{duration * 1e3:.3g} ms"


def versus(name, ours, peers, target=1.0, timer=seconds):
    """Our speed as a multiple of that of the fastest of `peers`, a dict of callables."""
    own = timer(ours)
    best, peer = min((timer(work), peer) for peer, work in peers.items())
    return Row(name, best / own, "x", target, f"{show(own)}; {peer} {show(best)}")


def limit(name, figure, unit, target, detail=""):
    """A figure that must stay at or under its target."""
    return Row(name, figure, unit, target, detail, at_most=True)


def peak_bytes(work):
    """The most memory that Python and numpy held at once during the work."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
