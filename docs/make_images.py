"""Make the pictures in docs/images from the flights data: `python docs/make_images.py`."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image

import pdsymbolic as pds

FOLDER = Path(__file__).parent / "images"
CITIES = {"ATL": "Atlanta", "SAV": "Savannah", "GRR": "Grand Rapids", "SDF": "Louisville"}


def save(axes, name, dpi=100):
    figure, path = np.ravel(axes)[0].figure, FOLDER / f"{name}.png"
    figure.savefig(path, dpi=dpi)
    plt.close(figure)
    Image.open(path).convert("RGB").quantize(128).save(path, optimize=True)


def why(flights):
    """Four destinations whose flights leave, on average, at the same time of day."""
    hours = {"hour": pds.as_histogram(bins=range(5, 25))}
    cells = pds.to_symbolic(flights[flights["dest"].isin(CITIES)], hours, by="dest")["hour"]
    cells = cells.loc[list(CITIES)].set_axis(list(CITIES.values()))
    figure, (left, right) = plt.subplots(
        1, 2, figsize=(9, 4), width_ratios=(2, 3), layout="constrained"
    )
    means = cells.sym.mean()
    means.sym.plot(ax=left)
    cells.sym.plot(ax=right)
    for row, mean in enumerate(means):
        hour, minute = divmod(round(60 * mean), 60)
        left.text(mean + 0.5, row, f"{hour}:{minute:02}", va="center", size=10)
    right.tick_params(labelleft=False)
    right.plot(means, np.arange(len(means)) + 0.47, "^", color="black", markersize=5, clip_on=False)
    for ax, title in (left, "The means agree"), (right, "The distributions do not (▲ mean)"):
        ax.set(xlim=(4.5, 24), ylim=(len(cells) - 0.38, -0.6))
        ax.set_xticks(range(6, 24, 4), [f"{hour}:00" for hour in range(6, 24, 4)])
        ax.set_title(title, loc="left", weight="bold")
        ax.set_xlabel("")
        ax.tick_params(labelsize=10)
    figure.supxlabel("Scheduled hour of departure from New York, by destination (2013)", size=10)
    return left


def clusters(flights):
    """The picture of the first guide."""
    fit = pds.to_symbolic(flights, by="dest").sym.cluster(4)
    names = {"BOS": "short hop", "CLT": "regional", "MIA": "mid-range", "LAX": "long haul"}
    return fit.rename({fit.labels[airport]: name for airport, name in names.items()}).plot()


def main():
    FOLDER.mkdir(exist_ok=True)
    flights = pds.datasets.load_flights()
    save(why(flights), "why", dpi=140)
    save(clusters(flights), "clusters")
    specs = {
        "arr_delay": "histogram",
        "air_time": pds.as_interval(quantiles=(0.05, 0.95)),
        "origin": "modal",
        "carrier": "set",
    }
    table = pds.to_symbolic(flights, specs, by="dest", size="flights")
    busiest = table.nlargest(12, "flights").drop(columns="flights")
    fit = busiest.sym.cluster(3, "ward")
    save(busiest.sym.plot(sort="air_time"), "table")
    save(busiest.sym.plot.scatter("air_time", "arr_delay", color=fit.labels), "scatter")
    save(fit.plot_profiles(), "profiles")
    save(busiest.sym.hierarchy("monothetic").plot(4), "questions")
    save(busiest.sym.plot.pair("LAX", "ATL", columns=["arr_delay", "origin"]), "pair")
    days = pds.to_symbolic(flights, {"dep_delay": "histogram", "origin": "modal"}, by="date")
    save(days.sym.plot(marks={"2013-03-08": "the highest median delay of the year"}), "days")


if __name__ == "__main__":
    main()
