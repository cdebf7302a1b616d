"""Jobs on Azurite, in one process and on a cluster. Needs `azurite-blob` on PATH, azure-storage-blob and numpy.

python checks/azure_by_hand.py target/debug
"""

import base64
import os
import secrets
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from azure.storage.blob import BlobServiceClient


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def main(binaries: Path, folder: Path, servers: ExitStack) -> None:
    storage, api, engine = (free_address() for _ in range(3))
    key = base64.b64encode(secrets.token_bytes(32)).decode()
    endpoint = f"http://{storage}/checks"
    env = {
        "PATH": f"{binaries}:{os.environ['PATH']}",
        "AZURITE_ACCOUNTS": f"checks:{key}",
        "AZURE_STORAGE_ACCOUNT_NAME": "checks",
        "AZURE_STORAGE_ACCOUNT_KEY": key,
        "AZURE_STORAGE_ENDPOINT": endpoint,
    }

    def serve(command: str) -> None:
        servers.callback(subprocess.Popen(command.split(), env=env, cwd=folder).kill)

    def run(command: str) -> None:
        subprocess.run(["unskew", *command.split()], env=env, cwd=folder, check=True, stdout=subprocess.DEVNULL)

    serve(f"azurite-blob --silent --disableTelemetry --skipApiVersionCheck --blobPort {storage.split(':')[1]}")
    service = BlobServiceClient(endpoint, {"account_name": "checks", "account_key": key})
    container = service.create_container("data")

    # Over 64 MiB, so that it goes up in parts.
    np.save(folder / "vectors.npy", np.random.default_rng(0).normal(size=(70_000, 256)).astype(np.float32))
    run("convert vectors.npy az://data/vectors.npy")
    run("convert az://data/vectors.npy back.npy")
    assert np.array_equal(np.load(folder / "back.npy"), np.load(folder / "vectors.npy"))

    run("convert vectors.npy parts/")
    run("convert vectors.npy az://data/parts/")
    job = "--method random --rank 2 --metrics none --overwrite"
    run(f"debias parts --out local {job}")
    serve(f"unskew-coordinator --state az://data/state --allow az://data --listen {api} --engine-listen {engine}")
    serve(f"unskew-worker --coordinator {engine}")
    for flags in ["", f"--coordinator {api}"]:
        run(f"debias az://data/parts --out az://data/out {job} {flags}")
        names = [name.removeprefix("out/") for name in container.list_blob_names(name_starts_with="out/random/")]
        files = [path for path in (folder / "local" / "random").rglob("*") if path.is_file()]
        assert sorted(names) == sorted(str(path.relative_to(folder / "local")) for path in files)
        for name in names:
            assert container.download_blob(f"out/{name}").readall() == (folder / "local" / name).read_bytes(), name
    print(f"Azurite holds the same {len(names)} files as the disk, from one process and from a cluster")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        main(Path(sys.argv[1]).resolve(), Path(scratch), stack)
