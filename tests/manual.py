"""The examples in the manual. A `text` block right after a `python` block is what that prints.

Run this file, with some pages or none for all, to renew those blocks and the pictures.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

EXAMPLE = re.compile(r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.M | re.S)
BETWEEN = "<end of block>\n"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def run_python(page, folder):
    """What each block prints. A page's blocks run as one program."""
    program = f"\nprint(end={BETWEEN!r})\n".join(blocks(page, "python"))
    environment = os.environ | {"PYTHONUTF8": "1", "MPLBACKEND": "agg"}
    command = [sys.executable, "-c", program]
    printed = subprocess.check_output(command, cwd=folder, env=environment, encoding="utf-8")
    return printed.split(BETWEEN)


def shown_outputs(page):
    """For each block, the output that the page shows, or None."""
    return [example[2] for example in EXAMPLE.finditer(page.read_text(encoding="utf-8"))]


def renew(page):
    with TemporaryDirectory() as folder:
        outputs = iter(run_python(page, folder))
        for picture in Path(folder).glob("*.png"):
            shutil.copy(picture, ROOT / "docs/images")

    def with_output(example):
        output = re.sub(r" +\n", "\n", next(outputs))
        if example[2] is None:
            return example[0]
        return f"```python\n{example[1]}```\n\n```text\n{output}```\n"

    page.write_text(EXAMPLE.sub(with_output, page.read_text(encoding="utf-8")), encoding="utf-8")


if __name__ == "__main__":
    for page in [Path(name) for name in sys.argv[1:]] or PAGES:
        renew(page)
