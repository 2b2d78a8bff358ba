"""Executes notebooks/NAME.ipynb with the given NAME=VALUE settings, and checks that it drew at least one plot."""

import os
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient

name, *settings = sys.argv[1:]
os.environ.update(setting.split("=", 1) for setting in settings)
notebook = nbformat.read(Path(__file__).parents[3] / f"notebooks/{name}.ipynb", as_version=4)
NotebookClient(notebook, timeout=600, startup_timeout=300).execute()
nbformat.write(notebook, f"{name}.ipynb")
outputs = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])]
assert any("image/png" in output for output in outputs) and "text/html" in outputs[-1]
