"""The import order of the packages, and which entry points may import TensorFlow."""

import ast
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

# A package of qdup imports only from the lines below its own.
IMPORT_ORDER = [
    ["__main__"],
    ["cli"],
    ["__init__"],  # exports the functions of `api`
    ["api"],
    ["server"],
    ["reporting", "analysis"],
    ["collection"],
    ["clustering"],
    ["search"],
    ["matching", "training"],
    ["inference"],
    ["cpu_rewrites"],
    ["models"],
    ["layers", "data"],
    ["display", "runtime"],
    ["io"],
    ["console", "errors", "parallel", "telemetry", "version"],
]
REPOSITORY_ROOT = Path(__file__).parents[1]


def get_module_name(path):
    components = path.relative_to(REPOSITORY_ROOT).with_suffix("").parts
    return ".".join(components).removesuffix(".__init__")


def get_package_name(module_name):
    return [*module_name.split("."), "__init__"][1]


@pytest.fixture(scope="module")
def import_graph():
    """Each module's imports within the repository, including local and type-only imports."""
    path_by_module = {
        get_module_name(path): path
        for directory in ("qdup", "experiments")
        for path in (REPOSITORY_ROOT / directory).rglob("*.py")
    }
    graph = {}
    for module_name, path in path_by_module.items():
        imported_names = set()
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                imported_names.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{module_name} has a relative import"
                for alias in node.names:
                    submodule = f"{node.module}.{alias.name}"
                    imported_names.add(submodule if submodule in path_by_module else node.module)
        graph[module_name] = imported_names & path_by_module.keys()
    return graph


def test_packages_import_only_from_lower_levels(import_graph):
    level_by_package = {name: level for level, names in enumerate(IMPORT_ORDER) for name in names}
    qdup_modules = {name for name in import_graph if name.split(".")[0] == "qdup"}
    assert set(map(get_package_name, qdup_modules)) == level_by_package.keys()
    violations = []
    for importer in sorted(qdup_modules):
        assert import_graph[importer] <= qdup_modules, f"{importer} imports experiments"
        for imported in sorted(import_graph[importer]):
            source, target = get_package_name(importer), get_package_name(imported)
            if source != target and level_by_package[source] >= level_by_package[target]:
                violations.append(f"{importer} imports {imported}")
    assert violations == []


@pytest.mark.parametrize("depth", [2, None], ids=["packages", "modules"])
def test_import_graph_is_acyclic(import_graph, depth):
    def truncate_name(module_name):
        return ".".join(module_name.split(".")[:depth])

    graph = defaultdict(set)
    for module_name, imported_names in import_graph.items():
        node = truncate_name(module_name)
        graph[node] |= set(map(truncate_name, imported_names)) - {node}
    assert set(TopologicalSorter(graph).static_order()) == graph.keys()  # raises on a cycle


def list_imported_packages(process):
    assert process.returncode == 0
    lines = process.stderr.splitlines()
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}


def test_package_and_help_import_no_large_dependency(run_python):
    process = run_python("-X", "importtime", "-m", "qdup", "train", "--help")
    assert "--keep-prob" in process.stdout
    packages = list_imported_packages(process)
    assert "qdup" in packages
    assert not packages & {"tensorflow", "keras", "pandas"}


def test_no_function_imports_tensorflow_before_it_is_called(run_python):
    """tests/api/test_find.py checks the same after the matcher has run."""
    packages = list_imported_packages(run_python("-X", "importtime", "-c", "from qdup import *"))
    assert "pandas" in packages
    assert not packages & {"tensorflow", "keras"}


def test_training_on_jax_imports_no_tensorflow():
    """Follows module-level imports only: TensorFlow's modules are imported within functions."""
    pending_names = ["qdup.api.train", "qdup.training.run", "experiments.gpu_check.command"]
    visited_names = set()
    while pending_names:
        visited_names.add(module_name := pending_names.pop())
        path = REPOSITORY_ROOT.joinpath(*module_name.split("."))
        path = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
        for node in ast.parse(path.read_bytes()).body if path.exists() else []:
            names = [alias.name for alias in getattr(node, "names", [])]
            if isinstance(node, ast.ImportFrom):
                names = [node.module]
            assert "tensorflow" not in names, f"{module_name} imports TensorFlow"
            pending_names += set(names) - visited_names
    assert "qdup.training.keras_step" in visited_names
