"""The command, the workspace and the Python module give each dependency the same features, so it is compiled once."""

import json
import re
import subprocess
from pathlib import Path

import pytest

REPO = Path(__file__).resolve().parent.parent
CRATE = re.compile(r"(?P<indent>[ |`-]*)(?P<name>\S+) v(?P<version>[^ +]+).* features=(?P<features>\S*)")


def features(*selection):
    """The features of each crate in a build, by section, name and version. Cargo resolves the two sections apart."""
    # Without a target, the tree would merge a crate of the program with the same crate in a macro or a build script.
    options = ["--locked", "--target=host-tuple", "--edges=normal,build", "--charset=ascii", "--color=never"]
    command = ["cargo", "tree", *options, "--format={p} features={f}", *selection]
    tree = subprocess.run(command, cwd=REPO, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout
    found = {}
    # For each depth, whether the crates there run during the build.
    at_build_time = {0: False}
    for line in filter(None, tree.splitlines()):
        if line.endswith("[build-dependencies]"):
            at_build_time[line.index("[") // 4 + 1] = True
            continue
        crate = CRATE.match(line)
        depth = len(crate["indent"]) // 4
        at_build_time[depth + 1] = at_build_time[depth] or "(proc-macro)" in line
        section = "build-dependencies" if at_build_time[depth + 1] else "dependencies"
        found[section, crate["name"], crate["version"]] = set(crate["features"].split(",")) - {""}
    return found


@pytest.mark.parametrize("package", ["unskew-cli", "unskew-python"])
def test_a_package_has_the_features_of_the_workspace(package):
    workspace = features("--workspace")
    lines = []
    for (section, name, version), own in sorted(features("--package", package).items()):
        if missing := sorted(workspace[section, name, version] - own):
            wanted = f'version = "{version}", default-features = false, features = {json.dumps(missing)}'
            lines.append(f"[{section}] {name} = {{ {wanted} }}")
    assert not lines, "These would be compiled twice. Add to cli/Cargo.toml:\n" + "\n".join(lines)


def test_the_first_build_has_no_engine():
    names = {name for _, name, _ in features()}
    assert "unskew-cli" in names
    assert not {name for name in names if name.startswith(("ballista", "datafusion"))}
