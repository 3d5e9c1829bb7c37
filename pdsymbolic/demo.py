"""The main job from end to end: `python -m pdsymbolic.demo`."""

from __future__ import annotations

import io
import sys
import tempfile
from pathlib import Path

import pdsymbolic as pds


def main() -> None:
    flights = pds.datasets.load_flights()
    destinations = pds.to_symbolic(
        flights,
        {
            "arr_delay": "histogram",
            "air_time": pds.as_interval(quantiles=(0.05, 0.95)),
            "origin": "modal",
            "carriers": ("carrier", "set"),
        },
        by="dest",
    )
    print(f"{len(flights):,} flights from New York, as {len(destinations)} destinations:\n")
    print(destinations.head(8).to_string())

    fit = destinations.sym.cluster(4)
    print(f"\n{fit}\n\nWhat sets each cluster apart:")
    for (cluster, _), summary in fit.describe(top=2)["summary"].items():
        print(f"  {cluster}: {summary}")

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "destinations.parquet"
        destinations.sym.to_parquet(path)
        same = pds.read_parquet(path).equals(destinations)
        print(f"\nWritten to Parquet ({path.stat().st_size:,} bytes); read back equal: {same}")


if __name__ == "__main__":
    if isinstance(sys.stdout, io.TextIOWrapper):  # not every encoding has the bars of histograms
        sys.stdout.reconfigure(errors="replace")
    main()
