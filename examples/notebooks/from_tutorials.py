"""Make a notebook of each of the manual's tutorials. ``make notebooks`` then runs them."""

import re
from pathlib import Path

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

HERE = Path(__file__).parent
TUTORIALS = "../../docs/tutorials"
FIRST_CELL = (
    "import os\nimport tempfile\n\nos.chdir(tempfile.mkdtemp())  # for the files that the steps write"
)


def convert(page: Path, notebook: Path) -> None:
    # The notebook's own outputs take the place of those that the page shows.
    text = re.sub(r"^```text\n.*?^```\n|^!\[.*?\)\n", "", page.read_text("utf-8"), flags=re.S | re.M)
    text = re.sub(r"\]\((\S+\.md)", rf"]({TUTORIALS}/\1", text)
    cells = []
    for part in filter(str.strip, re.split(r"^(```\w+\n.*?)^```\n", text, flags=re.S | re.M)):
        if part.startswith("```"):
            code = part.replace("```sh", "%%sh --err progress").removeprefix("```python")
            cells.append(new_code_cell(code.strip()))
        else:
            cells.append(new_markdown_cell(part.strip()))
    cells.insert(1, new_code_cell(FIRST_CELL))
    for number, cell in enumerate(cells):
        cell["id"] = f"cell-{number}"
    nbformat.write(new_notebook(cells=cells), notebook)


if __name__ == "__main__":
    for number, name in enumerate(["lender", "two-sites"], 2):
        convert(HERE / TUTORIALS / f"{name}.md", HERE / f"{number}-{name}.ipynb")
