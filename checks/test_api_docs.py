"""The examples of docs/api.md, run as written against a real coordinator."""

import json
import os
import re
import shutil
import subprocess
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from cluster.processes import PATIENCE, REPO
from packages import installed
from test_sdk import Servers, secured

PAGE = (REPO / "docs" / "api.md").read_text(encoding="utf-8")


def blocks(language, heading=None):
    text = re.split(r"\n##+ ", PAGE.split(f"# {heading}\n")[1])[0] if heading else PAGE
    return re.findall(rf"^```{language}\n(.*?)^```$", text, flags=re.MULTILINE | re.DOTALL)


def follow(command, servers):
    """The standard output of an example, with the variables that the page names."""
    env = {"PATH": os.environ["PATH"], "COORDINATOR": servers.api, "DATA": str(servers.data)}
    done = subprocess.run(
        command, cwd=servers.folder, env=env, capture_output=True, encoding="utf-8", timeout=PATIENCE, check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def shell(heading, servers):
    assert shutil.which("grpcurl"), "grpcurl is not on PATH"
    return follow(["sh", "-eux", "-c", "".join(blocks("sh", heading))], servers)


def replies(output):
    return [json.loads(text) for text in re.findall(r"^\{\}$|^\{$.*?^\}$", output, flags=re.MULTILINE | re.DOTALL)]


@pytest.fixture(scope="module")
def working(tmp_path_factory):
    with closing(Servers(tmp_path_factory.mktemp("api"))) as servers:
        servers.start_coordinator().start_worker()
        yield servers


def test_no_example_goes_untested():
    tested = blocks("sh", "With grpcurl") + blocks("sh", "With TLS and a token")
    assert [block for block in blocks("sh") if "grpcurl" in block] == tested
    assert len(blocks("python")) == len(blocks("rust")) == 1


def test_every_call_is_described():
    calls = re.findall(r"rpc (\w+)", (REPO / "proto/unskew/v1/jobs.proto").read_text(encoding="utf-8"))
    assert calls and [call for call in calls if f"| `{call}` |" not in PAGE] == []


def test_grpcurl(working):
    output = shell("With grpcurl", working)

    assert "unskew.v1.Jobs\n" in output and "message Debias {" in output
    health, *_, last_watched, got, report, page, cancelled, deleted = replies(output)
    assert health == {"status": "SERVING"}
    assert last_watched["state"] == cancelled["state"] == "JOB_STATE_SUCCEEDED"
    assert got["spec"]["debias"]["methods"] == ["leace"]
    assert [space["name"] for space in report["spaces"]] == ["original", "leace"]
    assert page["jobs"][0]["requestId"] == "first"
    assert deleted == {}
    assert (working.data / "erased/leace/embeddings.parquet").is_file()


def test_grpcurl_with_tls_and_a_token(tmp_path):
    with closing(Servers(tmp_path, *secured(tmp_path))) as servers:
        assert replies(shell("With TLS and a token", servers.start_coordinator())) == [{}]


def test_python(working, tmp_path_factory):
    np.save(working.folder / "queries.npy", np.stack(pd.read_parquet(working.rows).embedding))
    (code,) = blocks("python")

    python = installed(tmp_path_factory.getbasetemp())
    output = follow([python, "-I", "-c", code], working)

    assert re.search(r"^metric +original +mp +leace$", output, flags=re.MULTILINE)
    # The queries are the documents, so each must land on its own row of the index.
    index = np.stack(pd.read_parquet(working.data / "index/leace/embeddings.parquet").embedding)
    np.testing.assert_allclose(np.load(working.folder / "erased-queries.npy"), index, rtol=0, atol=1e-5)


def test_the_rust_example_is_the_one_that_cargo_compiles():
    (code,) = blocks("rust")
    crate_docs = re.sub(r"^//! ?", "", (REPO / "src/lib.rs").read_text(encoding="utf-8"), flags=re.MULTILINE)
    assert code in crate_docs
