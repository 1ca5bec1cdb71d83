"""Every example in the docs and docstrings runs, and every link between pages leads somewhere."""

import doctest
import importlib
import os
import re
import subprocess
import sys
import warnings
from pathlib import Path

import pytest

import bayesift

ROOT, PACKAGE = Path(__file__).parents[1], Path(bayesift.__file__).parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
MODULES = [
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(PACKAGE.rglob("*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]


def blocks(page):
    return BLOCK.findall(page.read_text(encoding="utf-8"))


@pytest.mark.filterwarnings("ignore::bayesift.Notice")
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda p: p.name)
def test_a_pages_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    names = {"__name__": "example"}
    # The README speaks of the reader's own spreadsheets, which the first page of the manual makes.
    given = blocks(ROOT / "docs" / "start.md")[:1] if page.name == "README.md" else []
    for language, code in [*given, *blocks(page)]:
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        else:
            run = subprocess.run(["bash", "-ec", code], capture_output=True, text=True)
            assert run.returncode == 0, run.stderr


@pytest.mark.parametrize("module", MODULES)
def test_a_modules_docstrings_run(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with warnings.catch_warnings(action="ignore", category=bayesift.Notice):
        failed, tried = doctest.testmod(importlib.import_module(module))
    assert tried
    assert not failed


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    texts = {page: page.read_text(encoding="utf-8") for page in PAGES}
    links = {page: re.findall(r"\]\((?!http)([^)#]+)", text) for page, text in texts.items()}
    assert [(p.name, to) for p in PAGES for to in links[p] if not (p.parent / to).exists()] == []
    assert {page.relative_to(ROOT).as_posix() for page in PAGES[1:]} <= set(links[PAGES[0]])
