"""Rewrite the outputs that the manual shows: `python docs/make_outputs.py [page ...]`.

A `text` block straight after a `python` block is what that code prints. A `csv` block with a title
is a file of that name, which the page's code can read. A notebook that is named is run again.
"""

import contextlib
import io
import re
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
FILE = re.compile(r'(?ms)^```csv title="(.+?)"\n(.*?)^```')
EXAMPLE = re.compile(r"(?ms)^```python\n(?P<code>.*?)^```\n(?:\n```text\n(?P<shown>.*?)^```\n)?")


def with_real_outputs(page):
    """Run a page in the current folder, and give its text with what its examples printed."""
    text, scope = page.read_text("utf-8"), {"__name__": "page"}
    for name, content in FILE.findall(text):
        Path(name).write_text(content, "utf-8")

    def run(example):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile(example["code"], str(page), "exec"), scope)
        if example["shown"] is None:
            return example[0]
        lines = "".join(line.rstrip() + "\n" for line in printed.getvalue().splitlines())
        return f"```python\n{example['code']}```\n\n```text\n{lines}```\n"

    return EXAMPLE.sub(run, text)


def rewrite_page(page):
    text = page.read_text("utf-8")
    if any(example["shown"] is not None for example in EXAMPLE.finditer(text)):
        fresh = with_real_outputs(page)
        if fresh != text:
            page.write_text(fresh, "utf-8")
            print(f"{page.name} has changed: check that its prose still fits its outputs")


def rewrite_notebook(path):
    import nbclient
    import nbformat

    nbformat.write(nbclient.execute(nbformat.read(path, 4), record_timing=False), path)


if __name__ == "__main__":
    for path in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            (rewrite_notebook if path.suffix == ".ipynb" else rewrite_page)(path)
