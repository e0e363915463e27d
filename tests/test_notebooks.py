import re
import shutil
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    "name", ["own-environment", *(pytest.param(name, marks=pytest.mark.slow) for name in ("skills", "transfer"))]
)
def test_a_notebook_runs_at_a_small_scale_and_draws_its_pictures(tmp_path, name):
    shutil.copytree(ROOT / "docs" / "examples", tmp_path / "docs" / "examples")
    (home := tmp_path / "notebooks").mkdir()
    notebook = nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", 4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    for cell in cells:
        cell.source = re.sub(r"^scale = \S+", "scale = 0.002", cell.source)
        cell.source += "\nassert _exit_code == 0" * ("!{skillgraft}" in cell.source)
    NotebookClient(notebook, resources={"metadata": {"path": home}}).execute()
    pictures = [cell for cell in cells if any("image/png" in output.get("data", {}) for output in cell.outputs)]
    assert pictures == [cell for cell in cells if cell.source.startswith("draw(")] != []
