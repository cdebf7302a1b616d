"""unskew and huggingface_hub share one cache. These fetch a small model from the hub."""

import os
import subprocess
import sys

import pytest

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
FILES = ["config.json", "model.safetensors", "tokenizer.json"]


@pytest.fixture
def cached(shared, tmp_path):
    """Runs a command with an empty cache of its own. A machine without the real data may have no hub either."""

    def run(*command, **settings):
        env = os.environ | {"HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path / "hub")} | settings
        done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


INSPECT = [os.path.join(os.environ.get("UNSKEW_BIN", "target/debug"), "unskew"), "inspect", f"hf://{MODEL}"]
DOWNLOAD = [
    sys.executable,
    "-c",
    f"import huggingface_hub as h; [print(h.hf_hub_download({MODEL!r}, f)) for f in {FILES}]",
]


def test_python_finds_offline_what_we_fetched(cached):
    cached(*INSPECT)
    paths = cached(*DOWNLOAD, HF_HUB_OFFLINE="1").split()
    assert [os.path.basename(path) for path in paths if os.path.getsize(path)] == FILES


def test_we_find_offline_what_python_fetched(cached):
    cached(*DOWNLOAD)
    assert "30,522" in cached(*INSPECT, HF_HUB_OFFLINE="1").replace("30522", "30,522")
