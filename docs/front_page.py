"""A hook for MkDocs, which puts the README and the changelog into the site."""

from pathlib import Path

from mkdocs.structure.files import File

PAGES = {"index.md": "README.md", "changelog.md": "CHANGELOG.md"}


def on_files(files, config):
    for page, source in PAGES.items():
        text = (Path(__file__).parents[1] / source).read_text(encoding="utf-8")
        files.append(File.generated(config, page, content=text.replace("](docs/", "](")))
    return files
