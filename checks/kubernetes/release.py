"""The chart, installed in a real cluster, and the way from its pods to MinIO."""

import json
import os
import socket
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from socketserver import BaseRequestHandler, ThreadingTCPServer
from typing import TypeVar

from bucket import Bucket
from processes import PATIENCE, REPO, Json, run, until
from storage_proxy import StorageProxy

NAMESPACE = "reports"
T = TypeVar("T")


def kubectl(*args: object, stdin: str = "") -> str:
    return run(["kubectl", "--namespace", NAMESPACE, *args], os.environ, stdin)


def get(*args: str) -> Json:
    return dict(json.loads(kubectl("get", *args, "--output", "json")))


def pods(selector: str) -> list[Json]:
    return list(get("pods", "--selector", selector)["items"])


def servers(component: str) -> list[Json]:
    return pods(f"app.kubernetes.io/component={component}")


def pods_of(job: str) -> list[Json]:
    return pods(f"batch.kubernetes.io/job-name={job}")


def name(resource: Json) -> str:
    return str(resource["metadata"]["name"])


def log(pod: Json) -> str:
    return kubectl("logs", name(pod))


def poll(condition: Callable[[], T | None], what: str) -> T:
    """`until`, at a pace that leaves the processor to the cluster."""

    def paced() -> T | None:
        time.sleep(0.5)
        return condition()

    return until(paced, what, timeout=2 * PATIENCE)


def ending(job: str) -> Json:
    """Waits for a Kubernetes Job's last condition, which is Complete or Failed."""

    def final() -> list[Json]:
        conditions = get("job", job)["status"].get("conditions", [])
        return [condition for condition in conditions if condition["type"] in ("Complete", "Failed")]

    return poll(final, f"the Job {job} to end")[0]


def describe_everything() -> None:
    commands = [["get", "pods,jobs,cronjobs", "--output=wide"], ["get", "events", "--sort-by=.lastTimestamp"]]
    commands += [["logs", name(pod), "--tail=40", "--prefix"] for pod in get("pods")["items"]]
    for command in commands:
        print("\n$ kubectl", *command, flush=True)
        subprocess.run(["kubectl", "--namespace", NAMESPACE, *command], check=False)


class Gateway(ThreadingTCPServer):
    """Listens on the node, and hands each connection to the storage proxy under its pod's address."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, storage: StorageProxy) -> None:
        super().__init__((os.environ["NODE_IP"], 0), _Connection)
        self.storage = storage
        self.ports: dict[str, int] = {}
        self.url = f"http://{os.environ['NODE_IP']}:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, daemon=True).start()


def _copy(source: socket.socket, sink: socket.socket) -> None:
    # Pods are killed in the middle of requests.
    with suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


class _Connection(BaseRequestHandler):
    server: Gateway

    def handle(self) -> None:
        pod, ports = self.client_address[0], self.server.ports
        if pod not in ports:
            ports[pod] = self.server.storage.port_for(pod)
        with socket.create_connection(("127.0.0.1", ports[pod])) as upstream:
            for end in (self.request, upstream):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=_copy, args=(self.request, upstream), daemon=True).start()
            _copy(upstream, self.request)


class Release:
    """It is named `unskew`, in a namespace that admits only pods of the `restricted` security standard."""

    def __init__(self, folder: Path) -> None:
        self.bucket = Bucket(folder / "minio")
        self.storage = StorageProxy(self.bucket.port)
        self._gateway = Gateway(self.storage)
        kubectl("create", "namespace", NAMESPACE)
        kubectl("label", "namespace", NAMESPACE, "pod-security.kubernetes.io/enforce=restricted")
        keys = {"AWS_ACCESS_KEY_ID": self.bucket.access_key, "AWS_SECRET_ACCESS_KEY": self.bucket.secret_key}
        kubectl("create", "secret", "generic", "s3", *(f"--from-literal={key}={value}" for key, value in keys.items()))

    def helm(self, *args: object) -> str:
        return run(["helm", "--namespace", NAMESPACE, *args], os.environ)

    def install(self, *settings: str) -> None:
        """Installs or upgrades, with values.yaml beside this file and then `settings`."""
        values = ["--values", Path(__file__).with_name("values.yaml"), "--set", f"storage.endpoint={self._gateway.url}"]
        values += [f"--set={setting}" for setting in settings]
        self.helm("upgrade", "--install", "unskew", REPO / "deploy" / "chart", *values)

    def wait_until_ready(self) -> None:
        for component in ("coordinator", "worker"):
            kubectl("rollout", "status", f"deployment/unskew-{component}", f"--timeout={2 * PATIENCE}s")
        poll(lambda: all("joined the coordinator" in log(pod) for pod in servers("worker")), "the workers to join")

    def start(self, schedule: str, job: str) -> str:
        kubectl("create", "job", job, f"--from=cronjob/unskew-{schedule}")
        return job

    def runs(self, schedule: str) -> list[str]:
        """The folders that a schedule has written to, oldest first."""
        return sorted({"/".join(key.split("/")[:3]) for key in self.bucket.keys(f"out/{schedule}/")})

    def report(self, folder: str) -> Json:
        return dict(json.loads(self.bucket.get(f"{folder}/report.json")))

    def close(self) -> None:
        self._gateway.shutdown()
        self.storage.close()
        self.bucket.close()
