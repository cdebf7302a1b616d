"""No two modules of a crate import each other, directly or through others, a parent and its child aside."""

import re
from graphlib import TopologicalSorter

import pytest
from cluster.processes import REPO

SOURCES = sorted(path.parent for path in REPO.glob("crates/*/src/lib.rs")) + [
    REPO / folder / "src" for folder in (".", "cli", "coordinator", "python/core")
]


def flattened(tree):
    """`a::{b, c::d}` as `a::b` and `a::c::d`."""
    while group := re.search(r"([\w:]*)\{([^{}]*)\}", tree):
        paths = (group[1] + path.strip() for path in group[2].split(",") if path.strip())
        tree = tree.replace(group[0], ",".join(paths))
    return [path.split(" as ")[0].strip().split("::") for path in tree.split(",")]


def imports_of(source):
    """Each module's paths into its own crate, from the root. Tests and comments are left out."""
    modules = {}
    for file in source.rglob("*.rs"):
        module = tuple(
            part for part in file.relative_to(source).with_suffix("").parts if part not in ("mod", "lib", "main")
        )
        code = re.sub(r"//.*", "", file.read_text(encoding="utf-8").split("#[cfg(test)]\nmod tests {")[0])
        trees = re.findall(r"\buse ([^;]+);", code) + re.findall(r"(?<!\$)\b(?:crate|super)(?:::\w+)+", code)
        modules[module] = [(module, path) for tree in trees for path in flattened(tree)]
    return {module: [absolute(modules, *each) for each in paths] for module, paths in modules.items()}


def absolute(modules, module, path):
    if path[0] == "crate":
        return tuple(path[1:])
    if path[0] == "super":
        return absolute(modules, module[:-1], ["self", *path[1:]] if path[1:2] != ["super"] else path[1:])
    if path[0] == "self" or (*module, path[0]) in modules:
        return module + tuple(part for part in path if part != "self")
    return ()


def defining_module(modules, path):
    """Follows re-exports."""
    depth = max(depth for depth in range(len(path) + 1) if path[:depth] in modules)
    module, name = path[:depth], path[depth : depth + 1]
    for other in modules[module]:
        if name and other[-1:] == name and len(other) > depth + 1 and other[:depth] == module:
            return defining_module(modules, other)
    return module


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.parent.name)
def test_siblings_have_no_cycle(source):
    modules = imports_of(source)
    edges = {}
    for module, paths in modules.items():
        for other in (defining_module(modules, path) for path in paths):
            fork = next((depth for depth, (a, b) in enumerate(zip(module, other)) if a != b), None)
            if fork is not None:
                edges.setdefault(module[: fork + 1], set()).add(other[: fork + 1])
    assert edges or len(modules) < 4
    TopologicalSorter(edges).prepare()
