"""A cluster writes what one thread writes."""

import json

from bucket import url
from workloads import Workload


def test_glove_on_two_workers_is_byte_for_byte_that_of_one_thread(cluster, bucket, shared, unskew, tmp_path):
    unskew("convert", shared / "data" / "glove.6B.100d.150k.txt.gz", f"{tmp_path}/glove/", "--shard-rows", 15_000)
    for file in (tmp_path / "glove").iterdir():
        bucket.put(f"data/glove/{file.name}", file.read_bytes())
        file.unlink()
    bucket.put("data/labels.tsv", (shared / "reference" / "labels.tsv").read_bytes())
    metrics = ("--metrics", "linear_probe,change,weat", "--weat", "caliskan")
    workload = Workload(("debias", url("data/glove/"), "--labels", url("data/labels.tsv"), *metrics))

    job = cluster.start(workers=2).submit(workload)

    cluster.assert_undisturbed(job)
    written = workload.expected(bucket)
    assert "mp/eraser.safetensors" in written
    assert sum(name.endswith(".arrow") for name in written) >= 8
    report = json.loads(bucket.get(f"{job.out}/report.json"))
    assert report["source"]["shards"] >= 8
    families = {metric["name"].partition("/")[0] for metric in report["spaces"][1]["metrics"]}
    assert families == {"linear_probe", "change", "weat"}
    scanned = [
        {event["shard"] for event in worker.events("computing a shard") if event["pass"] == "scan"}
        for worker in cluster.workers
    ]
    assert len(scanned) == 2 and all(scanned), "a worker computed nothing"
    assert scanned[0] | scanned[1] == set(range(report["source"]["shards"]))
