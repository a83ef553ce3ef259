"""The examples in the manual. Run this file to redraw the pictures in docs/images."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def run_python(page, folder):
    """A page's blocks run as one program."""
    subprocess.run(
        [sys.executable, "-c", "\n".join(blocks(page, "python"))], cwd=folder, check=True
    )


if __name__ == "__main__":
    for page in PAGES:
        if "savefig" in page.read_text(encoding="utf-8"):
            run_python(page, ROOT / "docs/images")
