"""Rules of the package's layout that the import contracts cannot state."""

import ast
import graphlib
from collections import Counter
from pathlib import Path

import ri_stream

PACKAGE = Path(ri_stream.__file__).parent
TREES = {
    ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(
        ".__init__"
    ): ast.parse(file.read_text())
    for file in PACKAGE.rglob("*.py")
}


def imports_of(tree):
    """Also those inside functions, and those that serve only types."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            for alias in node.names:
                submodule = f"{node.module}.{alias.name}"
                yield submodule if submodule in TREES else node.module


def test_no_modules_import_each_other():
    graph = {name: set(imports_of(tree)) & TREES.keys() for name, tree in TREES.items()}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(TREES)


def test_no_class_name_is_used_twice():
    classes = [node for tree in TREES.values() for node in ast.walk(tree)]
    names = Counter(node.name for node in classes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
