"""Plots beside the same picture made directly with matplotlib, and reprs of long frames.

Both sides end in rendered pixels, with a constrained layout, the same size and 25 row labels.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection, PolyCollection
from scipy.cluster.hierarchy import dendrogram

from tests.benchmarks.bench_formats import slowdown, table

ROWS, LONG = 3_000, 1_000_000
TARGET = 1.5


def render(axes):
    figure = np.ravel(axes)[0].figure
    figure.canvas.draw()
    plt.close(figure)


def compare(name, ours, *panels, labelled=True):
    """Each of `panels` draws on its own Axes."""
    plt.switch_backend("agg")
    sample = np.ravel(ours())[0].figure
    size = sample.get_size_inches()
    plt.close(sample)

    def direct():
        axes = np.ravel(plt.subplots(1, len(panels), figsize=size, layout="constrained")[1])
        for ax, draw in zip(axes, panels, strict=True):
            draw(ax)
            ax.autoscale_view()
            ax.set_xlabel(name)
            if labelled:
                rows = np.linspace(0, ax.get_ylim()[ax.yaxis_inverted() ^ 1], 25 * (ax is axes[0]))
                ax.set_yticks(rows, [f"{row:.0f}" for row in rows])
        render(axes)

    title = f"{name}, {ROWS:,} rows"
    return slowdown(title, lambda: render(ours()), "matplotlib", direct, TARGET)


def rectangles(left, right, bottom, top):
    sides = np.broadcast_arrays(left, bottom, right, bottom, right, top, left, top)
    return np.stack(sides, axis=-1).reshape(-1, 4, 2)


def panels(frame):
    """For each column, its direct drawing from arrays that are already to hand."""
    rows = np.arange(len(frame))
    bounds = np.column_stack([frame["income"].sym.lower, frame["income"].sym.upper])
    edges, masses = frame["age"].sym.edges, frame["age"].sym.proportions().to_numpy()
    shares = frame["tenure"].sym.proportions().to_numpy()
    flags = frame["fuel"].sym.proportions().to_numpy() > 0

    def ranges(ax):
        ax.add_collection(LineCollection(np.dstack([bounds, np.c_[rows, rows]]), linewidths=0.4))
        ax.scatter(bounds.mean(axis=1), rows, 1)

    def densities(ax):
        mesh = ax.pcolormesh(edges, np.arange(len(rows) + 1), masses / np.diff(edges))
        ax.figure.colorbar(mesh)

    def stacks(ax):
        for share, end in zip(shares.T, shares.cumsum(axis=1).T, strict=True):
            ax.add_collection(
                PolyCollection(rectangles(end - share, end, rows, rows + 1), label="a")
            )
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1))

    return {
        "income": ranges,
        "age": densities,
        "tenure": stacks,
        "fuel": lambda ax: ax.pcolormesh(flags),
        "rent": lambda ax: ax.scatter(frame["rent"], rows, 1),
    }


def bench_columns():
    frame = table(ROWS)
    direct = panels(frame)
    for name, draw in direct.items():
        yield compare(f"plot of {frame[name].dtype}", frame[name].sym.plot, draw)
    yield compare("plot of a table", frame.sym.plot, *direct.values())

    def boxes(ax):
        x, y = frame["income"].sym, frame["age"].sym.quantile([0.25, 0.5, 0.75]).to_numpy().T
        ax.add_collection(PolyCollection(rectangles(x.lower, x.upper, y[0], y[2]), fc="none"))
        ax.scatter(x.mid, y[1], 4)

    yield compare("scatter", lambda: frame.sym.plot.scatter("income", "age"), boxes, labelled=False)


def bench_time():
    column = table(ROWS)["age"].set_axis(pd.date_range("2020", periods=ROWS))
    lines = column.sym.quantile([0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95]).to_numpy().T

    def fan(ax):
        for band in range(3):
            ax.fill_between(column.index, lines[band], lines[-1 - band], step="mid", label="a")
        ax.step(column.index, lines[3], where="mid", label="a")
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1))

    yield compare("fan chart", column.sym.plot, fan, labelled=False)


def bench_results():
    frame = table(ROWS)
    matrix, fit = frame.sym.dissimilarity(), frame.sym.cluster(4, "ward")
    links = dendrogram(fit.tree.linkage_matrix, no_plot=True)
    branches = np.dstack([links["dcoord"], links["icoord"]])

    def heat(ax):
        order = dendrogram(matrix.hierarchy().linkage_matrix, no_plot=True)["leaves"]
        ax.figure.colorbar(ax.imshow(matrix.block(order, order)))

    def silhouettes(ax):
        values = fit.silhouette().to_numpy()
        values, rows = values[np.lexsort([-values, fit.labels])], np.arange(ROWS)
        ax.add_collection(PolyCollection(rectangles(0, values, rows, rows + 1)))

    def tree(ax):
        ax.add_collection(LineCollection(branches))

    def points(ax):
        ax.scatter(*pca.scores.to_numpy().T, 4)

    pca = frame.sym.pca()
    yield compare("dendrogram", lambda: fit.tree.plot(4), tree)
    yield compare("heat map", matrix.plot, heat)
    yield compare("silhouettes", fit.plot_silhouette, silhouettes, labelled=False)
    yield compare("PCA map, unnamed", lambda: pca.plot(labels=False), points, labelled=False)


def bench_reprs():
    short = table(60)
    long = short.take(np.arange(LONG) % 60).reset_index(drop=True)
    forms = {
        "repr": repr,
        "HTML repr": pd.DataFrame._repr_html_,
        "sym.show()": lambda frame: frame.sym.show().to_html(),
    }
    for name, form in forms.items():
        ours, baseline = (lambda form=form, frame=frame: form(frame) for frame in (long, short))
        yield slowdown(f"{name} of {LONG:,} rows", ours, "60 rows", baseline, 1.2)
