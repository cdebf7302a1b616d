"""Generates the messages and the gRPC stub from proto/ as the package is built."""

import shutil
import tempfile
from importlib.resources import files
from pathlib import Path
from typing import Any

from grpc_tools import protoc
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

LICENCES = ["LICENSE-APACHE", "LICENSE-MIT"]


def generate(proto: Path, out: Path) -> None:
    sources = sorted(str(path) for path in proto.glob("unskew/v1/*.proto"))
    command = ["protoc", f"-I{proto}", f"-I{files('grpc_tools') / '_proto'}"]
    messages = [f"--python_out={out}", f"--pyi_out={out}", *sources]
    stub = [f"--grpc_python_out={out}", str(proto / "unskew" / "v1" / "jobs.proto")]
    if protoc.main(command + messages) or protoc.main(command + stub):
        raise RuntimeError(f"cannot compile the API in {proto}")
    # An editable install puts these among the sources, which are checked more strictly than protoc writes.
    for path in out.glob("unskew/v1/*_pb2*"):
        path.write_bytes(b"# mypy: ignore-errors\n" + path.read_bytes())


class Hook(BuildHookInterface):
    scratch: Path | None = None

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        # A source archive carries its own copy of what a checkout has one folder up.
        shared = root if (root / "proto").is_dir() else root.parent
        if self.target_name == "sdist":
            build_data["force_include"] |= {str(shared / name): name for name in ["proto", *LICENCES]}
        elif version == "editable":
            generate(shared / "proto", root / "src")
        else:
            self.scratch = Path(tempfile.mkdtemp())
            generate(shared / "proto", self.scratch)
            build_data["force_include"][str(self.scratch / "unskew")] = "unskew"
            build_data["extra_metadata"] |= {str(shared / name): name for name in LICENCES}

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        if self.scratch:
            shutil.rmtree(self.scratch)
