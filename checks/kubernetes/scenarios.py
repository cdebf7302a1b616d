"""The life of one release, in order. `run` starts this inside a cluster; its name keeps `pytest checks` from it."""

import json
import os
import re
import subprocess

import numpy as np
import pytest
from processes import Process, binary, run
from release import (
    NAMESPACE,
    Release,
    describe_everything,
    ending,
    get,
    kubectl,
    log,
    name,
    pods_of,
    poll,
    servers,
)
from workloads import Dataset, digests


@pytest.fixture(scope="module")
def release(request, tmp_path_factory):
    release = Release(tmp_path_factory.mktemp("release"))
    yield release
    if request.session.testsfailed:
        describe_everything()
    release.close()


@pytest.fixture(scope="module")
def erase(release):
    """What the schedule `erase` runs."""
    return Dataset.create(release.bucket, "fixed").debias()


def publish(release, day, bias, column=0):
    """A day's embeddings, whose two classes are `bias` apart in one column."""
    random = np.random.default_rng(day)
    labels = random.integers(2, size=3000)
    vectors = random.standard_normal((3000, 8)) + bias * np.outer(labels, np.eye(8)[column])
    rows = [
        json.dumps({"token": f"w{row}", "label": f"class{labels[row]}", "embedding": vector.tolist()})
        for row, vector in enumerate(vectors)
    ]
    release.bucket.put(f"data/days/day-{day}/part-0.jsonl", "\n".join(rows).encode())


def metric(report, name="linear_probe/accuracy"):
    return next(metric for metric in report["spaces"][0]["metrics"] if metric["name"] == name)


def identities():
    """The release's secrets and servers."""
    secrets = get("secrets", "unskew-token", "unskew-tls", "unskew-engine-tls")["items"]
    return [secret["data"] for secret in secrets], sorted(map(name, servers("coordinator") + servers("worker")))


def hold_a_worker_that_is_writing(release, job):
    """Starts `erase`, and stops it at its uploads of rewritten rows. Returns the first one's pod, and the hold."""
    (coordinator,) = servers("coordinator")
    workers = {pod["status"]["podIP"]: pod for pod in servers("worker")}
    start_of_step = release.storage.hold(r"PUT .*/tries/write\.", times=1)
    release.start("erase", job)
    start_of_step.reached()
    # Those of every worker, or a free one would overtake the task and end the job.
    upload = release.storage.hold(rf"^(?!{re.escape(coordinator['status']['podIP'])} )\S+ PUT ")
    start_of_step.release()
    return workers[upload.reached().client], upload


def test_the_cron_job_writes_a_report_and_an_upgrade_keeps_the_secrets(release):
    publish(release, day=1, bias=0.5)
    pairs = "word1,word2,score\n" + "".join(f"w{row},w{row + 20},{row}\n" for row in range(20))
    kubectl("create", "configmap", "sets", f"--from-literal=pairs.csv={pairs}")
    # While the first run is held, the CronJob starts no other, so there is no race to suspend it.
    first_step = release.storage.hold(r"PUT .*/tries/", times=1)

    release.install()
    release.wait_until_ready()
    poll(lambda: first_step.rule.hits, "the CronJob's first run")
    before = identities()
    release.install("schedules[0].suspend=true")
    first_step.release()

    (job,) = get("jobs")["items"]
    assert job["metadata"]["ownerReferences"][0]["name"] == "unskew-nightly"
    assert ending(name(job))["type"] == "Complete"
    (folder,) = release.runs("nightly")
    assert re.fullmatch(r"out/nightly/\d{4}-\d\d-\d\dT\d{6}Z", folder)
    report = release.report(folder)
    assert metric(report, "similarity/pairs/pairs")["value"] == 20
    assert any("no earlier run" in warning for warning in report["warnings"])
    assert b"<html" in release.bucket.get(f"{folder}/report.html")
    assert identities() == before


def test_a_tripped_gate_fails_the_job_without_a_retry(release):
    publish(release, day=2, bias=4)

    ended = ending(release.start("nightly", "worse"))

    assert (ended["type"], ended["reason"]) == ("Failed", "PodFailurePolicy")
    (pod,) = pods_of("worse")
    (container,) = pod["status"]["containerStatuses"]
    assert (container["state"]["terminated"]["exitCode"], container["restartCount"]) == (3, 0)
    _, second = map(release.report, release.runs("nightly"))
    assert [gate["tripped"] for gate in second["gates"]] == [True]


def test_the_next_run_is_compared_with_the_last_that_passed(release):
    publish(release, day=3, bias=0.4)

    assert ending(release.start("nightly", "better"))["type"] == "Complete"

    first, second, third = map(release.report, release.runs("nightly"))
    assert "day-3" in third["provenance"]["sourceUrl"]
    assert metric(third)["baseline"] == metric(first)["value"] != metric(second)["value"]
    assert len(third["gates"]) == 1


def test_a_shipped_eraser_passes_on_new_rows_and_trips_when_the_attribute_has_moved(release, tmp_path):
    publish(release, day=4, bias=4)
    (tmp_path / "day.jsonl").write_bytes(release.bucket.get("data/days/day-4/part-0.jsonl"))
    flags = ["--label-column", "label", "--metrics", "leakage", "--out", tmp_path / "release"]
    run([binary("unskew"), "debias", tmp_path / "day.jsonl", *flags], {})
    for file in ["mp/eraser.safetensors", "report.json"]:
        release.bucket.put(f"data/release/{file}", (tmp_path / "release" / file).read_bytes())

    publish(release, day=5, bias=4)
    assert ending(release.start("shipped", "holds"))["type"] == "Complete"
    publish(release, day=6, bias=4, column=1)
    assert ending(release.start("shipped", "moved"))["reason"] == "PodFailurePolicy"

    holds, moved = map(release.report, release.runs("shipped"))
    assert [(gate["space"], gate["tripped"]) for gate in holds["gates"] + moved["gates"]] == [
        ("mp", False),
        ("mp", True),
    ]
    assert ["do not ship" in report["verdict"]["text"] for report in (holds, moved)] == [False, True]


def test_the_notes_lead_to_an_api_that_needs_its_token_and_authority(release, tmp_path):
    notes = release.helm("get", "notes", "unskew").split("To run a schedule")[0]
    forward, *steps, listing = re.findall(r"^  (.*)$", notes, flags=re.MULTILINE)
    assert forward == f"kubectl -n {NAMESPACE} port-forward service/unskew 50051 &"

    def follow(*changes):
        """With a tunnel of its own, since a broken connection ends one."""
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        tunnel = Process(folder, forward.split()[:-1], os.environ)
        try:
            poll(lambda: "Forwarding from" in tunnel.log.read_text(), "the port to be forwarded")
            script = "\n".join([f"PATH={binary('unskew').parent}:$PATH", *steps, *changes, listing])
            return subprocess.run(["sh", "-ec", script], cwd=folder, capture_output=True, text=True, check=False)
        finally:
            tunnel.kill()

    listed = follow()
    assert release.report(release.runs("nightly")[0])["provenance"]["jobId"] in listed.stdout, listed.stderr
    assert "give --token-file" in follow("unset UNSKEW_TOKEN_FILE").stderr
    assert "certificate" in follow("unset UNSKEW_TLS_CA").stderr


def test_a_worker_pod_deleted_in_the_middle_of_a_job_changes_no_byte(release, erase):
    worker, upload = hold_a_worker_that_is_writing(release, "lose-a-worker")

    # Its upload stays held, so it cannot drain, and its task must run again.
    kubectl("delete", "pod", name(worker), "--grace-period=1")
    poll(lambda: "a worker is lost" in log(*servers("coordinator")), "the worker to be missed")
    upload.release()

    assert ending("lose-a-worker")["type"] == "Complete"
    assert digests(release.bucket.files(*release.runs("erase"))) == erase.expected(release.bucket)


def test_a_run_is_submitted_once_though_its_pod_and_the_coordinators_are_deleted(release, erase):
    release.wait_until_ready()
    earlier = release.runs("erase")
    _, upload = hold_a_worker_that_is_writing(release, "lose-the-rest")
    (first,) = pods_of("lose-the-rest")
    submitted = poll(lambda: re.search(r"^job \S+$", log(first), flags=re.MULTILINE), "the job's id")[0]

    kubectl("delete", "pod", name(first), name(*servers("coordinator")))
    upload.release()

    assert ending("lose-the-rest")["type"] == "Complete"
    (last,) = (pod for pod in pods_of("lose-the-rest") if pod["status"]["phase"] == "Succeeded")
    assert name(last) != name(first)
    assert submitted in log(last).splitlines()
    (folder,) = set(release.runs("erase")) - set(earlier)
    assert digests(release.bucket.files(folder)) == erase.expected(release.bucket)
