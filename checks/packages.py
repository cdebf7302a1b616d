"""The two Python distributions, built from this checkout and put where the checks can import them."""

import functools
import os
import shutil
import subprocess
import sys

from cluster.processes import REPO, binary, run

PIP = [sys.executable, "-m", "pip", "--quiet"]


@functools.cache
def client_wheel(base):
    """It comes from the sdist, which is beside it."""
    folder = base / "sdk"
    build = f"import hatchling.build as backend; backend.build_sdist({str(folder)!r})"
    subprocess.run([sys.executable, "-c", build], cwd=REPO / "python", check=True)
    (sdist,) = folder.glob("*.tar.gz")
    offline = ["--no-deps", "--no-build-isolation", "--check-build-dependencies", "--no-cache-dir"]
    run([*PIP, "wheel", *offline, "--wheel-dir", folder, sdist], os.environ)
    (wheel,) = folder.glob("*.whl")
    return wheel


def new_environment(folder, *wheels):
    """The interpreter of a new environment, with these wheels and what they say they need."""
    run([sys.executable, "-m", "venv", "--without-pip", folder], os.environ)
    python = folder / "bin" / "python"
    pins = REPO / "checks" / "requirements.txt"
    run([*PIP, "--python", python, "install", "--no-compile", "--constraint", pins, *wheels], os.environ)
    return python


@functools.cache
def installed(base):
    """The interpreter of an environment with the client alone: no `unskew-core`, pandas or scikit-learn."""
    return new_environment(base / "sdk" / "venv", client_wheel(base))


@functools.cache
def importable(base):
    """A folder with both packages. The module is the one beside the binaries, so it is as fresh as they are."""
    folder = base / "importable"
    shutil.unpack_archive(client_wheel(base), folder, "zip")
    shutil.copytree(REPO / "python/core/python/unskew_core", folder / "unskew_core")
    library = binary("libunskew_native.dylib" if sys.platform == "darwin" else "libunskew_native.so")
    (folder / "unskew_core" / "_native.abi3.so").symlink_to(library)
    return folder


def hide_core(monkeypatch):
    """Makes this process look as if `unskew-core` were not installed."""
    monkeypatch.setitem(sys.modules, "unskew_core", None)
