"""Read back what a figure shows."""

import itertools

import numpy as np
from matplotlib.text import Text


def part(ax, gid):
    (artist,) = [child for child in ax.get_children() if child.get_gid() == gid]
    return artist


def polygons(ax, gid):
    return [path.vertices for path in part(ax, gid).get_paths()]


def extents(ax, gid):
    """Left, bottom, right and top of each shape."""
    return np.array([[*each.min(axis=0), *each.max(axis=0)] for each in polygons(ax, gid)])


def area(vertices):
    x, y = vertices.T
    return abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2


def notes(ax):
    return " ".join(part(ax, "notes").get_text().split())


def row_labels(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def rendered(axes):
    """Every string that reaches the renderer, none of them as mathematics."""
    figure, strings = np.ravel(axes)[0].figure, []
    renderer = figure.canvas.get_renderer()

    def record(gc, x, y, text, prop, angle, ismath=False, mtext=None):
        assert not ismath, text
        strings.append(text)

    renderer.draw_text = record
    figure.draw(renderer)
    return strings


def assert_apart(texts: list[Text]):
    boxes = [text.get_window_extent() for text in texts if text.get_visible() and text.get_text()]
    assert len(boxes) > 1
    assert not any(a.padded(-0.5).overlaps(b) for a, b in itertools.combinations(boxes, 2))
