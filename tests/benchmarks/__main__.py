"""Print the benchmarks as a Markdown table: `python -m tests.benchmarks [topic[.name] ...]`.

A topic is a module `bench_<topic>.py`. Each of its functions `bench_<name>` yields rows.
"""

import importlib
import sys
from pathlib import Path


def main(wanted):
    topics = sorted(path.stem[6:] for path in Path(__file__).parent.glob("bench_*.py"))
    print("| Operation | Ours; fastest peer | Figure | Target |\n|---|---|---|---|")
    missed = 0
    for topic, _, only in (choice.partition(".") for choice in wanted or topics):
        module = importlib.import_module(f"tests.benchmarks.bench_{topic}")
        for name, benchmark in list(vars(module).items()):
            if name.startswith(f"bench_{only}"):
                for row in benchmark():
                    print(row, flush=True)
                    missed += not row.met
    print(f"\n{missed} targets missed")


if __name__ == "__main__":
    main(sys.argv[1:])
