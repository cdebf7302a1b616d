"""Fixtures for the checks that run a real cluster. They need `minio` and `grpcurl` on PATH."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness", "writers")

from bucket import Bucket
from harness import Cluster
from workloads import Dataset
from writers import Site


@pytest.fixture(scope="session")
def bucket(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Bucket]:
    with closing(Bucket(tmp_path_factory.mktemp("minio"))) as bucket:
        yield bucket


@pytest.fixture(scope="session")
def data(bucket: Bucket) -> Dataset:
    """Shards that no check changes."""
    return Dataset.create(bucket, "common")


@pytest.fixture
def own_data(bucket: Bucket, cluster: Cluster) -> Dataset:
    """Shards that this check may damage."""
    return Dataset.create(bucket, cluster.prefix)


@pytest.fixture
def cluster(tmp_path: Path, bucket: Bucket) -> Iterator[Cluster]:
    """A cluster with no process yet. Pytest shows the end of each log if the check fails."""
    with closing(Cluster(tmp_path, bucket)) as cluster:
        yield cluster
    for process in cluster.processes:
        notable = [line for line in process.log.read_text().splitlines() if '"DEBUG"' not in line]
        print(f"--- {process.log}", *notable[-12:], sep="\n")


@pytest.fixture(params=["disk", "bucket"])
def site(request: pytest.FixtureRequest, tmp_path: Path, bucket: Bucket) -> Iterator[Site]:
    with closing(Site(tmp_path, bucket, is_disk=request.param == "disk")) as site:
        yield site
