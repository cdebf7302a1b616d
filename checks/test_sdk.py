"""The Python SDK's wheel, installed in a new environment outside the checkout, against a real coordinator."""

import json
import os
import secrets
import subprocess
import sys
import tarfile
from contextlib import closing
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cluster.processes import PATIENCE, REPO, Process, binary, run
from packages import hide_core, installed
from safetensors.numpy import save

DIM = 16


class Servers:
    """A coordinator on free ports that allows `data`, with a table of labelled rows there, and no worker yet."""

    def __init__(self, folder, *flags):
        self.folder, self.flags, self.processes = folder, flags, []
        self.data = folder / "data"
        self.data.mkdir()
        self.rows = self.data / "documents.parquet"
        labelled_rows().to_parquet(self.rows, index=False)
        self.api = self.engine = "127.0.0.1:0"

    def _spawn(self, role, *flags):
        folder, command = self.folder / f"{role}-{len(self.processes)}", [binary(f"unskew-{role}"), *flags]
        self.processes.append(Process(folder, command, {"UNSKEW_LOG_FORMAT": "json"}))
        return self.processes[-1]

    def spawn_coordinator(self):
        """Each after the first takes the same ports."""
        addresses = ["--listen", self.api, "--engine-listen", self.engine]
        access = ["--state", self.folder / "state", "--allow", self.data]
        self.coordinator = self._spawn("coordinator", *addresses, *access, *self.flags)

    def start_coordinator(self):
        self.spawn_coordinator()
        listening = self.coordinator.expect("listening")
        self.api, self.engine = listening["api"], listening["engine"]
        return self

    def start_worker(self):
        self._spawn("worker", "--coordinator", f"http://{self.engine}", "--threads", 1).expect("joined the coordinator")

    def close(self):
        for process in self.processes:
            process.kill()


def labelled_rows():
    """Correlated columns far from the origin, so that LEACE is oblique and its center matters."""
    rng = np.random.default_rng(0)
    classes = rng.integers(3, size=1200)
    vectors = rng.normal(size=(1200, DIM)) @ rng.normal(size=(DIM, DIM)) + 3 * rng.normal(size=(3, DIM))[classes] + 2
    columns = {"gender": np.array(["f", "m", "x"])[classes], "embedding": list(vectors.astype(np.float32))}
    return pd.DataFrame({"id": np.arange(1200), **columns})


def secured(folder):
    """A coordinator's flags for TLS and a token, in the files ca.pem and token."""
    names = ["-subj", "/CN=localhost", "-addext", "subjectAltName=IP:127.0.0.1"]
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", folder / "key.pem"]
    run(["openssl", "req", "-x509", *names, *key, "-out", folder / "ca.pem"], os.environ)
    (folder / "token").write_text(secrets.token_hex(16) + "\n")
    return "--tls-cert", folder / "ca.pem", "--tls-key", folder / "key.pem", "--token-file", folder / "token"


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    return installed(tmp_path_factory.getbasetemp())


@pytest.fixture(scope="module")
def working(tmp_path_factory):
    with closing(Servers(tmp_path_factory.mktemp("working"))) as servers:
        servers.start_coordinator().start_worker()
        yield servers


@pytest.fixture
def client(sdk, working):
    with sdk.Client(f"http://{working.api}") as client:
        yield client


@pytest.fixture
def idle(tmp_path):
    """With no worker, a job stays as it is for as long as a check needs."""
    with closing(Servers(tmp_path, "--max-running", 1, "--max-queued", 51)) as servers:
        yield servers.start_coordinator()


JOB = """
import sys
from pathlib import Path
import numpy as np
import unskew

address, rows, out, normalize = sys.argv[1], sys.argv[2], Path(sys.argv[3]), sys.argv[4] == "True"
labels = unskew.v1.Labels(label_column="gender")
spec = unskew.debias(rows, out, methods=["mp", "leace"], labels=labels, normalize=normalize, metrics="none")
with unskew.Client(address) as client:
    client.wait(client.submit(spec).id, timeout=120)
for method in ["mp", "leace"]:
    eraser = unskew.Eraser.load(out / method / "eraser.safetensors")
    np.save(out.parent / f"{method}.npy", eraser.apply(np.load(out.parent / "queries.npy")))
"""


@pytest.mark.parametrize(("normalize", "dtype", "tolerance"), [(False, np.float64, 1e-10), (True, np.float32, 1e-5)])
def test_the_wheel_runs_a_job_and_erases_as_the_command_does(python, working, unskew, normalize, dtype, tolerance):
    folder = working.data / f"normalize-{normalize}"
    folder.mkdir()
    queries = np.random.default_rng(1).normal(size=(50, DIM)).astype(dtype)
    queries[0] = 0
    np.save(folder / "queries.npy", queries)
    pd.DataFrame({"id": range(50), "embedding": list(queries)}).to_parquet(folder / "queries.parquet", index=False)

    run([python, "-I", "-c", JOB, working.api, working.rows, folder / "out", normalize], {})

    for method in ["mp", "leace"]:
        applied = folder / f"{method}.parquet"
        unskew("apply", folder / "out" / method / "eraser.safetensors", folder / "queries.parquet", applied)
        ours = np.load(folder / f"{method}.npy")
        assert ours.dtype == dtype
        np.testing.assert_allclose(ours, np.stack(pd.read_parquet(applied).embedding), rtol=0, atol=tolerance)
        assert np.abs(ours - queries).max() > 0.1
        assert np.allclose(np.linalg.norm(ours[1:], axis=1), 1) == normalize


def test_the_wheel_is_typed(python, tmp_path):
    (tmp_path / "use.py").write_text(
        "import unskew\n"
        "job = unskew.Client('').submit(unskew.debias('a', 'b', labels=unskew.v1.Labels(file='c')))\n"
        "number: int = job.progress.step\n"
    )
    command = [sys.executable, "-m", "mypy", "--strict", "--python-executable", python, "use.py"]
    errors = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False).stdout.splitlines()
    assert len(errors) == 2 and errors[0].startswith("use.py:3: error: Incompatible types"), errors


WITHOUT_CORE = """
import sys
import numpy as np
import unskew

eraser = unskew.Eraser.load(sys.argv[1])
eraser.save(sys.argv[2])
report = unskew.Report.load(sys.argv[3])
assert report._repr_html_().startswith("<div")
rows, labels = np.eye(4), list("abab")
for call in [
    lambda: unskew.fit(rows, labels),
    lambda: unskew.measure(rows, labels),
    lambda: unskew.run(unskew.convert("a.txt", "b.txt")),
    report.page,
    lambda: unskew.sklearn,
]:
    try:
        call()
    except ImportError as error:
        print(error)
"""


def test_without_the_compiled_part_it_saves_erasers_and_says_what_to_install(python, tmp_path):
    out = REPO / "tests/samples/v1/out"
    original = out / "leace/eraser.safetensors"
    said = run([python, "-I", "-c", WITHOUT_CORE, original, tmp_path / "copy", out / "report.json"], {}).splitlines()

    assert (tmp_path / "copy").read_bytes() == original.read_bytes()
    features = ["unskew.fit", "unskew.measure", "unskew.run", "Report.page", "unskew.sklearn"]
    assert [line.split()[0] for line in said] == features
    assert all("unskew-core" in line and "pip install ./python/core" in line for line in said[:-1])
    assert "pip install --upgrade scikit-learn" in said[-1]


def test_the_package_has_the_version_of_the_binaries_and_their_licences(python, unskew):
    (sdist,) = python.parents[2].glob("*.tar.gz")
    version = unskew("--version").stdout.split()[-1]
    with tarfile.open(sdist) as archive:
        assert {f"unskew-{version}/LICENSE-{name}" for name in ["MIT", "APACHE"]} <= set(archive.getnames())
        assert [name for name in archive.getnames() if "/core/" in name] == []


def test_a_report_is_a_table_and_a_tripped_gate_is_no_error(sdk, client, working):
    out, gate, name = working.data / "gated", "change/rank>1", "linear_probe/fresh_accuracy"
    labels = sdk.v1.Labels(label_column="gender")
    spec = sdk.debias(working.rows, out, labels=labels, metrics=["linear_probe", "change"], fail_if=gate)
    report = client.wait(client.submit(spec).id, timeout=PATIENCE)

    assert report.gate_tripped and f"gate tripped: {gate} is 2 in mp" in str(report)
    assert report.metric("mp", name) < report.metric("original", name) - 0.2
    with pytest.raises(KeyError, match="no metric"):
        report.metric("leace", name)
    spaces = json.loads((out / "report.json").read_text())["spaces"]
    written = {(space["name"], metric["name"]): metric["value"] for space in spaces for metric in space["metrics"]}
    assert pd.DataFrame(report.table()).set_index(["space", "metric"]).value.to_dict() == written
    assert sdk.Report.load(out / "report.json").table() == report.table()
    assert ["change/rank", "0", "2"] in [line.split() for line in str(report).splitlines()]

    source = sdk.v1.Source(url=str(working.rows), vector_column="embedding")
    again = sdk.evaluate(
        source, f"{out}-2", labels=labels, metrics="linear_probe", baseline=f"{out}/report.json#original"
    )
    later = client.wait(client.submit(again).id, timeout=PATIENCE)
    assert not later.gate_tripped and {row["delta"] for row in later.table()} == {0}


def test_apply_and_convert_build_the_specs_of_the_commands(sdk, unskew, tmp_path):
    from google.protobuf.json_format import Parse

    eraser, source, dest = (tmp_path / name for name in ["eraser.safetensors", "a.txt", "b.parquet"])
    for command, paths in [("apply", [eraser, source, dest]), ("convert", [source, dest])]:
        printed = Parse(unskew(command, *paths, "--overwrite", "--print-job").stdout, sdk.v1.SubmitJobRequest())
        assert getattr(sdk, command)(*paths, overwrite=True) == printed.spec
        printed = Parse(unskew(command, *paths, "--verbatim", "--print-job").stdout, sdk.v1.SubmitJobRequest())
        assert printed.spec.verbatim and getattr(sdk, command)(*paths, verbatim=True) == printed.spec


def test_the_other_builders_build_the_specs_of_the_commands(sdk, unskew, tmp_path):
    from google.protobuf.json_format import Parse

    source, queries, out = (tmp_path / name for name in ["a.parquet", "queries.txt", "out.parquet"])
    labels = sdk.v1.Labels(label_column="gender", task_column="job", unit_column="person")
    flags = ["--label-column", "gender", "--task-column", "job", "--unit-column", "person", "--queries", queries]
    for spec, words in [
        (sdk.evaluate(source, out, labels=labels, queries=queries), ["evaluate", source, *flags]),
        (
            sdk.debias(source, out, methods="mp", labels=labels, queries=queries, within_task=True, refit=True),
            ["debias", source, "--method", "mp", *flags, "--within-task", "--refit"],
        ),
        (
            sdk.neighbours(source, queries, out, columns="job"),
            ["neighbours", source, "--queries", queries, "--column", "job"],
        ),
    ]:
        assert spec == Parse(unskew(*words, "--out", out, "--print-job").stdout, sdk.v1.SubmitJobRequest()).spec


def test_a_gate_that_tripped_on_doubt_says_why(sdk):
    gate = sdk.v1.Gate(condition="leakage/mlp>0.6", space="mp", value=0.5, tripped=True, doubt="it did not converge")
    report = sdk.Report(sdk.v1.Report(gates=[gate]))
    assert str(report) == "gate tripped: leakage/mlp>0.6 is 0.5 in mp, but it did not converge"


def test_text_stays_text_in_a_notebook(sdk, monkeypatch):
    hide_core(monkeypatch)
    text, v1 = '<img src=x onerror="a()"> & </table>', sdk.v1
    spaces = [v1.Space(name=f"space {text}", metrics=[v1.Metric(name=f"metric {text}", value=0.5, delta=0.25)])]
    gates = [v1.Gate(condition=text, space="mp", value=1, tripped=True)]
    parser, tags, shown = HTMLParser(), set(), []
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), shown.append
    parser.feed(sdk.Report(v1.Report(spaces=spaces, gates=gates, warnings=[text]))._repr_html_())

    assert tags == {"div", "table", "tr", "th", "td", "p"}
    notes = [f"gate tripped: {text} is 1 in mp", f"warning: {text}"]
    assert shown == ["metric", f"space {text}", f"metric {text}", "0.5 (+0.25)", *notes]


@pytest.mark.parametrize("content", ["<html>", "{}", "[]", '{"formatVersion": 2}'])
def test_another_file_is_not_a_report(sdk, tmp_path, content):
    (tmp_path / "report.json").write_text(content)
    with pytest.raises(ValueError, match="not a report"):
        sdk.Report.load(tmp_path / "report.json")


def test_wait_survives_a_restart(sdk, idle):
    steps = []

    def restart_once(job):
        steps.append(job.progress.step)
        if job.progress.waiting_for_workers and len(idle.processes) == 1:
            idle.coordinator.kill()
            # The new one is not waited for, so the client meets a closed port first.
            idle.spawn_coordinator()
        elif job.progress.waiting_for_workers and len(idle.processes) == 2:
            idle.start_worker()

    spec = sdk.debias(idle.rows, idle.data / "out", labels=sdk.v1.Labels(label_column="gender"), metrics="change")
    with sdk.Client(idle.api) as client:
        job = client.submit(spec, request_id="nightly")
        report = client.wait(job.id, on_change=restart_once, timeout=PATIENCE)
        assert client.submit(spec, request_id="nightly").id == job.id
    assert len(idle.processes) == 3 and "read" in steps
    assert report.metric("mp", "change/rank") == 2


def test_a_coordinator_that_stays_away_is_unavailable(sdk, idle):
    with sdk.Client(idle.api, patience=0.5) as client:
        job = client.submit(sdk.convert(idle.rows, idle.data / "a.arrow"))
        with pytest.raises(sdk.Unavailable):
            client.wait(job.id, on_change=lambda _: idle.coordinator.kill(), timeout=PATIENCE)
        with pytest.raises(sdk.Unavailable):
            client.get(job.id)


def test_jobs_are_listed_cancelled_and_deleted(sdk, idle):
    with sdk.Client(idle.api) as client:
        ids = [client.submit(sdk.convert(idle.rows, idle.data / f"{number}.arrow")).id for number in range(52)]
        assert [job.id for job in client.list()] == ids[::-1]
        with pytest.raises(sdk.QueueFull):
            client.submit(sdk.convert(idle.rows, idle.data / "more.arrow"))
        last = ids[-1]
        with pytest.raises(TimeoutError):
            client.wait(last, timeout=0.3)
        assert client.get(last).state == sdk.v1.JOB_STATE_QUEUED
        for too_early in [client.delete, client.report]:
            with pytest.raises(sdk.Conflict):
                too_early(last)
        client.cancel(last)
        with pytest.raises(sdk.JobCancelled):
            client.wait(last, timeout=PATIENCE)
        client.delete(last)
        for too_late in [client.get, client.wait, client.cancel, client.delete]:
            with pytest.raises(sdk.NotFound):
                too_late(last)


def test_refusals_and_failures_are_typed(sdk, client, working):
    with pytest.raises(sdk.InvalidSpec, match="pca") as invalid:
        client.submit(sdk.debias(working.rows, working.data / "pca", methods="pca"))
    assert invalid.value.field == "spec.debias.methods"
    with pytest.raises(sdk.InvalidSpec, match="the method hard needs Debias.pairs"):
        client.submit(sdk.debias(working.rows, working.data / "hard", methods="hard"))
    with pytest.raises(sdk.Denied):
        client.submit(sdk.convert(working.rows, working.folder / "outside.arrow"))

    (working.data / "short.txt").write_text("a 1 2 3\nb 1 2 3\nc 1 2\n")
    job = client.submit(sdk.convert(working.data / "short.txt", working.data / "short.arrow"), request_id="short")
    with pytest.raises(sdk.JobFailed, match="short.txt") as failed:
        client.wait(job.id, timeout=PATIENCE)
    assert failed.value.bad_input
    with pytest.raises(sdk.Conflict):
        client.submit(sdk.convert(working.rows, working.data / "other.arrow"), request_id="short")


def test_tls_and_a_token(sdk, tmp_path):
    with closing(Servers(tmp_path, *secured(tmp_path))) as servers:
        url, token = f"https://{servers.start_coordinator().api}", (tmp_path / "token").read_text()
        with sdk.Client(url, token=token, tls_ca=tmp_path / "ca.pem") as client:
            job = client.submit(sdk.convert(servers.rows, servers.data / "a.arrow"))
            with pytest.raises(sdk.JobCancelled):
                client.wait(job.id, on_change=lambda _: client.cancel(job.id), timeout=PATIENCE)
        for wrong in [None, secrets.token_hex(16)]:
            with sdk.Client(url, token=wrong, tls_ca=tmp_path / "ca.pem") as client, pytest.raises(sdk.Unauthenticated):
                client.wait(job.id, timeout=PATIENCE)
        with sdk.Client(url, token=token, patience=0) as untrusting, pytest.raises(sdk.Unavailable):
            untrusting.get(job.id)


def test_bad_settings_are_refused_at_once(sdk, working):
    for url, settings, problem in [
        (f"grpc://{working.api}", {}, "URL is not valid"),
        (f"http://{working.api}", {"tls_ca": working.rows}, "must start with https"),
        (working.api, {"tls_ca": working.rows}, "no certificate"),
        (working.api, {"token": "secret\nsecret"}, "authorization header"),
    ]:
        with pytest.raises(ValueError, match=problem) as refusal:
            sdk.Client(url, **settings)
        assert "secret" not in str(refusal.value)


def eraser_file(metadata=None, **tensors):
    """An eraser of the first of three dimensions, with these changes."""
    whole = {"left": np.eye(3, 1), "right": np.eye(3, 1), "center": np.zeros(3)}
    return save(whole | tensors, {"unskew": json.dumps({"format_version": 1} | (metadata or {}))})


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (eraser_file({"format_version": 4}), "format version 4.*upgrade"),
        (eraser_file({"normalize": "no"}), "neither true nor false"),
        (eraser_file(left=np.eye(3, 2)), "shapes do not agree"),
        (eraser_file(center=np.zeros(3, np.float32)), "no f64 tensor center"),
        (eraser_file(center=np.full(3, np.nan)), "not finite"),
        (eraser_file()[:-1], "not an eraser"),
        (save({"weight": np.zeros(3)}), "no metadata of ours"),
        (b"", "not a whole safetensors file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_another_file_is_not_an_eraser(sdk, content, problem):
    with pytest.raises(sdk.InvalidEraser, match=problem):
        sdk.Eraser.load(content)


@pytest.mark.parametrize("has_core", [False, True])
def test_an_eraser_takes_any_shape_of_its_own_dimension(sdk, monkeypatch, has_core):
    if not has_core:
        hide_core(monkeypatch)
    with pytest.warns(UserWarning, match="direction alone"):
        eraser = sdk.Eraser.load(eraser_file({"note": "its direction alone"}))
    assert eraser.apply([1, 2, 3]).tolist() == [0, 2, 3]
    assert eraser.apply(np.empty((0, 3))).shape == (0, 3)
    # More rows than one block.
    given = np.random.default_rng(0).normal(size=(2, 200_000, 3))
    before = given.copy()
    np.testing.assert_array_equal(eraser.apply(given), before * [0, 1, 1])
    np.testing.assert_array_equal(given, before)
    with pytest.raises(ValueError, match=r"3 dimensions, but the array has shape \(3, 4\)"):
        eraser.apply(np.ones((3, 4)))
    with pytest.raises(TypeError, match="real numbers"):
        eraser.apply(["a", "b", "c"])


def test_a_relative_path_object_stays_as_typed(sdk, unskew, tmp_path, monkeypatch):
    from google.protobuf.json_format import Parse

    monkeypatch.chdir(tmp_path)
    spec = sdk.evaluate(Path("a.txt"), Path("out"))
    assert (spec.evaluate.source.url, spec.working_folder) == ("a.txt", str(tmp_path.resolve()))
    printed = Parse(unskew("convert", "a.txt", "b.npy", "--print-job").stdout, sdk.v1.SubmitJobRequest())
    assert sdk.convert(Path("a.txt"), Path("b.npy")) == printed.spec


def test_a_label_starts_no_line_of_a_printed_report(sdk):
    report = sdk.Report(sdk.v1.Report(warnings=["a\nAll gates passed.\x1b[2J"]))
    assert str(report) == r"warning: a\nAll gates passed.\x1b[2J"
