"""The Helm chart, without a cluster: what it renders, and the mistakes that it refuses."""

import base64
import json
import re
import subprocess
from pathlib import Path

import pytest

REPO = Path(__file__).resolve().parent.parent
CHART = REPO / "deploy" / "chart"
NIGHTLY = {"name": "nightly", "cron": "0 2 * * *", "source": "s3://b/data/{latest}/", "out": "s3://b/out/nightly/"}
LEAST = {
    "image": {"repository": "unskew"},
    "storage": {"state": "s3://b/state", "allow": ["s3://b/data", "s3://b/out/"]},
    "schedules": [NIGHTLY],
}
# A chart that turns the YAML documents in its file `input` into JSON.
TO_JSON = """{{ $all := list }}
{{ range .Files.Get "input" | splitList "\\n---\\n" }}{{ $all = append $all (fromYaml .) }}{{ end }}
all: {{ toJson $all }}
"""


def helm(*args):
    return subprocess.run(["helm", *map(str, args)], capture_output=True, text=True, check=False)


@pytest.fixture
def flags(tmp_path):
    """Helm's flags for the least values that install, and then `values`: a dictionary, or the text of a file."""

    def write(values):
        (tmp_path / "least").write_text(json.dumps(LEAST))
        (tmp_path / "more").write_text(values if isinstance(values, str) else json.dumps(values))
        return ["--values", tmp_path / "least", "--values", tmp_path / "more"]

    return write


@pytest.fixture
def render(flags, tmp_path):
    """The chart's objects, by `KIND/NAME`."""
    reader = tmp_path / "reader"
    (reader / "templates").mkdir(parents=True)
    (reader / "Chart.yaml").write_text("{apiVersion: v2, name: reader, version: 0.0.0}")
    (reader / "templates" / "all.yaml").write_text(TO_JSON)

    def objects(values=None):
        done = helm("template", "unskew", CHART, *flags(values or {}))
        assert done.returncode == 0, done.stderr
        (reader / "input").write_text(done.stdout)
        found = json.loads(helm("template", reader).stdout.partition("all: ")[2])
        return {f"{each['kind']}/{each['metadata']['name']}": each for each in found}

    return objects


def pods(objects):
    """The specs of the coordinator's, the workers' and the schedule's pods."""
    owners = [objects[f"Deployment/unskew-{name}"] for name in ("coordinator", "worker")]
    owners.append(objects["CronJob/unskew-nightly"]["spec"]["jobTemplate"])
    return [owner["spec"]["template"]["spec"] for owner in owners]


def options(pod):
    return {arg.partition("=")[0]: arg.partition("=")[2] for arg in pod["containers"][0]["args"]}


def secrets(pod):
    return {volume["secret"]["secretName"]: volume["secret"] for volume in pod["volumes"] if "secret" in volume}


def schedule(**changes):
    return {"schedules": [NIGHTLY | changes]}


def test_it_passes_lint(flags):
    done = helm("lint", "--strict", CHART, *flags({}))
    assert done.returncode == 0, done.stdout


def test_the_default_tag_is_the_products_version(render):
    version = re.search(r'^version = "(.*)"', (REPO / "Cargo.toml").read_text(), flags=re.MULTILINE)[1]
    assert {pod["containers"][0]["image"] for pod in pods(render())} == {f"unskew:{version}"}


def test_tokens_and_tls_are_on_by_default(render):
    objects = render()
    coordinator, worker, submitter = pods(objects)

    assert {"--token-file", "--tls-cert", "--engine-tls-ca"} <= options(coordinator).keys()
    assert "--engine-tls-ca" in options(worker)
    assert "--insecure" not in options(coordinator) | options(worker)
    assert len(base64.b64decode(objects["Secret/unskew-token"]["data"]["token"])) >= 32
    assert objects["Secret/unskew-tls"]["data"]["ca.crt"] != objects["Secret/unskew-engine-tls"]["data"]["ca.crt"]
    assert list(secrets(worker)) == ["unskew-engine-tls"]
    assert [item["key"] for secret in secrets(submitter).values() for item in secret["items"]] == ["token", "ca.crt"]


def test_every_pod_is_confined(render):
    for pod in pods(render()):
        (container,) = pod["containers"]
        assert pod["securityContext"]["runAsNonRoot"]
        assert not pod["automountServiceAccountToken"]
        assert container["securityContext"]["readOnlyRootFilesystem"]
        assert container["securityContext"]["capabilities"] == {"drop": ["ALL"]}
        assert container["resources"]["limits"]["memory"]


def test_a_pod_does_not_own_a_whole_volume_again_at_each_start(render):
    assert [pod["securityContext"].get("fsGroupChangePolicy") for pod in pods(render())] == ["OnRootMismatch"] * 3


def test_only_the_servers_get_the_storage_credentials(render):
    objects = render({"storage": {"existingSecret": "keys"}, "serviceAccount": {"annotations": {"role": "reader"}}})

    assert objects["ServiceAccount/unskew"]["metadata"]["annotations"] == {"role": "reader"}
    given = [(pod.get("serviceAccountName"), pod["containers"][0].get("envFrom")) for pod in pods(objects)]
    assert given == [("unskew", [{"secretRef": {"name": "keys"}}])] * 2 + [(None, None)]


def test_the_network_policy_opens_each_port_to_its_own_callers(render):
    objects = render({"networkPolicy": {"clients": []}})

    rules = [
        rule
        for name in ("coordinator", "worker")
        for rule in objects[f"NetworkPolicy/unskew-{name}"]["spec"]["ingress"]
    ]
    callers = {
        rule["ports"][0]["port"]: [
            peer["podSelector"]["matchLabels"]["app.kubernetes.io/component"] for peer in rule["from"]
        ]
        for rule in rules
    }
    assert callers == {50050: ["worker"], 50051: ["submitter"], 50052: ["coordinator"]}


def test_secrets_of_your_own_replace_the_generated_ones(render):
    tls = {"existingSecret": "api", "existingEngineSecret": "engine"}
    objects = render({"auth": {"existingSecret": "tokens", "acceptedKey": "all"}, "tls": tls})

    assert not [name for name in objects if name.startswith("Secret/")]
    assert [set(secrets(pod)) for pod in pods(objects)] == [{"api", "engine", "tokens"}, {"engine"}, {"api", "tokens"}]
    assert options(pods(objects)[0])["--token-file"].endswith("/all")


def test_insecure_must_be_asked_for_twice(render):
    assert "--insecure" not in options(pods(render({"insecure": True}))[0])

    coordinator, worker, submitter = pods(
        render({"insecure": True, "auth": {"enabled": False}, "tls": {"enabled": False}})
    )

    assert "--insecure" in options(coordinator).keys() & options(worker).keys()
    assert options(worker)["--coordinator"] == "http://unskew-engine:50050"
    assert secrets(coordinator) == secrets(worker) == secrets(submitter) == {}


def test_the_autoscaler_can_follow_the_queue(render):
    autoscaling = {"enabled": True, "metric": "queue", "queue": {"labels": {"job": "ours"}}}
    objects = render({"worker": {"autoscaling": autoscaling, "resources": {"requests": {"cpu": None}}}})
    (metric,) = objects["HorizontalPodAutoscaler/unskew-worker"]["spec"]["metrics"]
    assert metric["external"] == {
        "metric": {"name": "unskew_shards_pending", "selector": {"matchLabels": {"job": "ours"}}},
        "target": {"type": "AverageValue", "averageValue": "64"},
    }


def test_the_autoscaler_owns_the_number_of_workers(render):
    objects = render({"worker": {"autoscaling": {"enabled": True}}})

    assert objects["HorizontalPodAutoscaler/unskew-worker"]["spec"]["scaleTargetRef"]["name"] == "unskew-worker"
    assert "replicas" not in objects["Deployment/unskew-worker"]["spec"]


@pytest.mark.parametrize(
    ("baseline", "url"),
    [
        ("passed", "s3://b/out/nightly/{passed}/report.json"),
        ("latest", "s3://b/out/nightly/{latest}/report.json"),
        ("s3://b/data/pinned.json", "s3://b/data/pinned.json"),
        ("none", None),
    ],
)
def test_a_schedules_baseline(render, baseline, url):
    given = options(pods(render(schedule(baseline=baseline)))[2])
    assert (given["--out"], given.get("--baseline")) == ("s3://b/out/nightly/{time}", url)


def test_the_manuals_values_give_a_job_that_the_command_line_accepts(render, unskew):
    manual = (REPO / "docs" / "kubernetes.md").read_text(encoding="utf-8")
    values = re.search(r"^```yaml\n(.*?)^```$", manual, flags=re.MULTILINE | re.DOTALL)[1]

    args = pods(render(values))[2]["containers"][0]["args"]

    assert json.loads(unskew(*args, "--print-job").stdout)["spec"]["evaluate"]["evaluation"]["failIf"]


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"image": {"repository": ""}}, "repository"),
        ({"storage": {"state": ""}}, "state"),
        ({"storage": {"state": "bucket/state"}}, "state"),
        ({"storage": {"allow": []}}, "allow"),
        ({"storage": {"endpoint": "minio:9000"}}, "endpoint"),
        ({"workers": {"replicas": 3}}, "workers"),
        ({"worker": {"replicas": "many"}}, "replicas"),
        ({"worker": {"memory": "lots"}}, "memory"),
        ({"worker": {"resources": {"limits": {"memory": "4GB"}}}}, "memory"),
        ({"worker": {"autoscaling": {"minReplicas": 9}}}, "above maxReplicas"),
        ({"worker": {"autoscaling": {"enabled": True}, "resources": {"requests": {"cpu": None}}}}, "requests.cpu"),
        ({"coordinator": {"replicas": 2}}, "replicas"),
        ({"coordinator": {"workerTimeout": "5s"}}, "workerTimeout"),
        ({"auth": {"enabled": False}}, "insecure=true"),
        ({"auth": {"acceptedKey": "all"}}, "auth.existingSecret"),
        ({"tls": {"enabled": False}}, "insecure=true"),
        ({"tls": {"existingSecret": "one", "existingEngineSecret": "one"}}, "authority of its own"),
        ({"env": [{"name": "OTEL_SDK_DISABLED", "value": True}]}, "value"),
        (schedule(cron="0 0 2 * * *"), "cron"),
        (schedule(name="Nightly"), "name"),
        (schedule(name="n" * 50), "52 characters"),
        (schedule(failif=["change/rank>1"]), "failif"),
        (schedule(failIf=["change/rank"]), "failIf"),
        (schedule(failIf=["delta(change/rank)>=1"], baseline="none"), "needs a baseline"),
        (schedule(args=["--detach"]), "args"),
        (schedule(out="s3://b/out/{time}"), "out"),
        (schedule(source="s3://b/database/x.txt"), "not under storage.allow"),
        (schedule(baseline="s3://c/report.json"), "not under storage.allow"),
        ({"schedules": [NIGHTLY, NIGHTLY | {"out": "s3://b/out/other"}]}, "two schedules"),
        ({"schedules": [NIGHTLY, NIGHTLY | {"name": "other"}]}, "each other's baselines"),
    ],
)
def test_a_mistake_is_refused_by_name(flags, values, complaint):
    done = helm("template", "unskew", CHART, *flags(values))
    assert done.returncode != 0
    assert re.search(rf"\b{re.escape(complaint)}\b", done.stderr), done.stderr
