"""A folder imports only from lower floors, and the commands start without scikit-learn."""

import ast
import subprocess
import sys
from pathlib import Path

import bayesift

PACKAGE = Path(bayesift.__file__).parent
FLOORS = [
    {"compute"},
    {"table"},
    {"files"},
    {"stats", "forms", "sources"},
    {"terms", "model"},
    {"fitting", "export"},
    {"auto"},
    {"recipes"},
    {"estimators", "validation", "predicting"},
    {"report"},
    {"reproduce", "serving"},
    {"cli"},
    {"__main__"},
]


def floor(part):
    """Single modules at the top of the package lie under all folders."""
    found = [at for at, names in enumerate(FLOORS) if part in names]
    assert found or not (PACKAGE / part).is_dir(), f"{part} has no floor"
    return found[0] if found else -1


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_downward():
    wrong = []
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for name in imports(path) if own != "__init__" else ():
            library, part, *_ = [*name.split("."), ""]
            if (
                library == "bayesift"
                and part not in (own, "", "__version__")
                and floor(part) >= max(floor(own), 0)
            ):
                wrong.append(f"{path.relative_to(PACKAGE)} imports {name}")
            if library == "sklearn" and own in {"compute", "files", "stats", "forms", "model"}:
                wrong.append(f"{path.relative_to(PACKAGE)} imports {name}")
    assert wrong == []


def test_help_loads_no_heavy_library():
    script = (
        "import atexit, sys; from bayesift.cli import main;"
        "atexit.register(lambda: print(*sys.modules, file=sys.stderr)); main(['--help'])"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "evaluate" in run.stdout
    assert not {"numpy", "polars", "numba", "sklearn"} & set(run.stderr.split())


def test_every_public_name_exists_and_is_typed():
    typed = {name.rsplit(".", 1)[1] for name in imports(PACKAGE / "__init__.pyi")}
    assert typed == set(dir(bayesift))
    assert all(getattr(bayesift, name) for name in typed)
