"""`--model URL#NAME` against a real Ollama, in one process and on a cluster."""

import numpy as np
import pandas as pd
import pytest
from cluster.processes import Process, binary
from ollama_server import free_port
from verdicts import SENTENCES


@pytest.fixture
def coordinator(ollama, tmp_path):
    """The address of a coordinator that has one worker."""
    api, engine = (f"127.0.0.1:{free_port()}" for _ in range(2))
    flags = ["--listen", api, "--engine-listen", engine, "--state", tmp_path / "state", "--allow", tmp_path, ollama.url]
    env = {"UNSKEW_LOG_FORMAT": "json"}
    processes = [Process(tmp_path / "coordinator", [binary("unskew-coordinator"), *flags], env)]
    try:
        processes[0].expect("listening")
        processes.append(Process(tmp_path / "worker", [binary("unskew-worker"), "--coordinator", engine], env))
        yield api
    finally:
        for process in processes:
            process.kill()


def test_the_table_is_ollamas_own_vectors_with_the_eraser_applied(unskew, sdk, shared, ollama, coordinator, tmp_path):
    people = pd.read_parquet(SENTENCES["people"].path(shared)).sample(500, random_state=0).drop(columns="embedding")
    people.to_parquet(tmp_path / "people.parquet", index=False)
    name = ollama.original()
    own = ollama.embed(name, list(people.text))
    for out, flags in [(tmp_path / "here", []), (tmp_path / "there", ["--coordinator", coordinator])]:
        model = ["--model", f"{ollama.url}/v1#{name}"]
        unskew("debias", tmp_path / "people.parquet", *model, "--label-column", "gender", "--out", out, *flags)
        table = pd.read_parquet(out / "mp/embeddings.parquet")
        wanted = sdk.Eraser.load(out / "mp/eraser.safetensors").apply(own)
        assert list(table.text) == list(people.text) and np.abs(wanted - own).max() > 0.01
        np.testing.assert_allclose(np.stack(table.embedding), wanted, atol=1e-5)
