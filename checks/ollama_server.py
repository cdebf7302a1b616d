"""A real Ollama on loopback, and its copies of BERT folders."""

import json
import os
import shutil
import socket
import urllib.request
from pathlib import Path

import numpy as np
from cluster.processes import Process, run, until
from huggingface_hub import snapshot_download

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Ollama:
    def __init__(self, folder):
        self.folder, port = folder, free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "OLLAMA_HOST": f"127.0.0.1:{port}",
            "OLLAMA_NO_CLOUD": "1",
            "OLLAMA_MODELS": str(folder / "models"),
        }
        self.process = Process(folder / "server", ["ollama", "serve"], self.env)
        until(lambda: "Listening on" in self.process.log.read_text(), "Ollama to start")

    def stop(self):
        self.process.terminate()
        self.process.exit_status()

    def create(self, name, model):
        """Ollama is not sent subfolders, so the pooling goes in the model's own settings."""
        copy = self.folder / name
        shutil.copytree(model, copy, ignore=lambda parent, names: [n for n in names if Path(parent, n).is_dir()])
        modules = json.loads((copy / "modules.json").read_text())
        modules[1]["path"] = "."
        (copy / "modules.json").write_text(json.dumps(modules))
        config = json.loads((copy / "config.json").read_text())
        (copy / "config.json").write_text(json.dumps(config | {"pooling_mode_mean_tokens": True}))
        (self.folder / "Modelfile").write_text(f"FROM ./{name}\n")
        run(["ollama", "create", name, "--file", self.folder / "Modelfile"], self.env)
        return name

    def original(self):
        """The name of all-MiniLM-L6-v2."""
        if not (self.folder / "minilm").exists():
            self.create(
                "minilm", snapshot_download(MINILM, allow_patterns=["*.json", "model.safetensors", "vocab.txt"])
            )
        return "minilm"

    def embed(self, name, texts):
        body = json.dumps({"model": name, "input": texts}).encode()
        request = urllib.request.Request(f"{self.url}/v1/embeddings", body, {"Content-Type": "application/json"})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return np.array(
                [row["embedding"] for row in sorted(json.load(reply)["data"], key=lambda row: row["index"])]
            )
