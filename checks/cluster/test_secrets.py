"""Credentials go only to storage, and are shown nowhere."""

import json
import secrets
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from harness import WORKER_READS
from storage_proxy import Refusal
from workloads import Workload, shard


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.heard.append(f"{self.requestline}\n{self.headers}")
        content = shard(0) if self.path.startswith("/vectors.arrow") else b""
        self.send_response_only(200 if content else 404)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)


@pytest.fixture
def site():
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as server:
        server.heard, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def debias(source):
    return Workload(("debias", source, "--label-column", "label", "--metrics", "change"))


def test_credentials_never_go_to_a_web_source(cluster, bucket, site):
    cluster.flags += ["--allow", site.url]
    cluster.env["HF_TOKEN"] = hub_token = secrets.token_hex(16)

    cluster.assert_undisturbed(cluster.start().submit(debias(f"{site.url}/vectors.arrow")))

    assert site.heard
    for forbidden in ["authorization", "x-amz-", bucket.access_key, bucket.secret_key, hub_token]:
        assert forbidden not in "".join(site.heard).lower()


def test_no_secret_is_in_a_log_spec_report_or_error(cluster, bucket, site, own_data):
    cluster.flags += ["--allow", site.url]
    cluster.env["HF_TOKEN"], signature = secrets.token_hex(16), secrets.token_hex(16)
    cluster.storage.on(WORKER_READS + own_data.part(5), lambda _: Refusal(403, "AccessDenied"))
    cluster.start()

    signed, missing = (cluster.submit(debias(f"{site.url}/{name}.arrow?sig={signature}")) for name in ("vectors", "no"))
    denied = cluster.submit(own_data.debias())

    cluster.assert_undisturbed(signed)
    assert "no.arrow" in cluster.failure(missing)
    assert own_data.part(5) in cluster.failure(denied)
    assert all(signature in request for request in site.heard), "the signature must still reach its server"
    shown = {
        "jobs": json.dumps([cluster.get(job) for job in (signed, missing, denied)]),
        "list": json.dumps(cluster.call("ListJobs", {})),
        "report": json.dumps(cluster.call("GetReport", {"id": signed.id})),
        **{name: content.decode("latin-1") for name, content in bucket.files(signed.out).items()},
        **{process.name: process.log.read_text() for process in cluster.processes},
    }
    credentials = [bucket.secret_key, cluster.env["HF_TOKEN"]]
    assert [name for name, text in shown.items() if any(secret in text for secret in [*credentials, signature])] == []
    # A job's record keeps the signed URL, without which a restart could not resume it.
    records = [bucket.get(key).decode() for key in bucket.keys(f"{cluster.state}/jobs/")]
    assert not any(secret in record for secret in credentials for record in records)
