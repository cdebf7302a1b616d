"""One process and a bucket: outputs that are replaced, and settings that are wrong."""

import subprocess

import pytest
from bucket import url
from processes import binary
from storage_proxy import Refusal

WORDS = "".join(f"w{row} {row}.5 -{row}.25\n" for row in range(20_000))


@pytest.fixture
def command(cluster, tmp_path):
    """Runs `unskew` through the proxy, and returns what it said."""
    (tmp_path / "old.txt").write_text("a 1 2\nb 3 4\n")
    (tmp_path / "new.txt").write_text(WORDS)
    env = cluster.bucket.env(cluster.storage.port_for("command"))

    def run(*args, status=0, **settings):
        own = {name: value for name, value in (env | settings).items() if value is not None}
        done = subprocess.run([binary("unskew"), *args], env=own, cwd=tmp_path, capture_output=True, check=False)
        assert done.returncode == status, done.stderr
        return (done.stdout + done.stderr).decode()

    return run


@pytest.mark.parametrize(("dest", "failing"), [("v.npy", "v.vocab.txt"), ("v.npy", "v.npy"), ("v/", "part-00001")])
def test_an_earlier_output_stays_until_the_new_one_is_whole(cluster, bucket, command, dest, failing):
    dest = url(f"{cluster.prefix}/{dest}")
    command("convert", "old.txt", dest)
    before = bucket.files(cluster.prefix)

    refused = cluster.storage.on(f"PUT .*{failing}", lambda _: Refusal(403, "AccessDenied"))
    command("convert", "new.txt", dest, "--overwrite", "--shard-rows", "10000", status=2)

    assert refused.hits
    assert bucket.files(cluster.prefix) == before
    assert [key for key in bucket.pending_uploads() if key.startswith(cluster.prefix)] == []


@pytest.mark.parametrize(("code", "advice"), [("AuthorizationHeaderMalformed", "region"), ("ExpiredToken", "expired")])
def test_a_wrong_setting_is_named_and_not_retried(cluster, command, code, advice):
    refused = cluster.storage.on("", lambda _: Refusal(400, code))
    said = command("inspect", url("any.txt"), status=2)
    assert advice in said
    assert len(refused.hits) == 1


def test_a_profile_is_not_ignored_in_silence(cluster, command):
    # Were the profile ignored, the keys would be sought here, and never at a metadata address.
    local = f"http://127.0.0.1:{cluster.storage.port_for('credentials')}"
    no_keys = {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None, "AWS_METADATA_ENDPOINT": local}
    said = command("inspect", url("any.txt"), status=2, AWS_PROFILE="work", **no_keys)
    assert "aws configure export-credentials" in said
    assert cluster.storage.seen("") == []


def test_hadoops_scheme_and_folder_markers(cluster, bucket, command):
    command("convert", "old.txt", url(f"{cluster.prefix}/table/"))
    for marker in ["table/", "table/part-9/", "table/part-8_$folder$"]:
        bucket.put(f"{cluster.prefix}/{marker}", b"")
    said = command("inspect", url(f"{cluster.prefix}/table").replace("s3:", "s3a:"), "--json")
    assert '"rows": "2"' in said
    assert "left out" not in said
