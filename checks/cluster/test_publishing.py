"""A commit that is paused, killed or interrupted, or meets a store that lacks an operation, loses no output."""

import signal

import pytest
from bucket import BUCKET, url
from pauses import LONGEST_RUN
from processes import binary, run, until
from storage_proxy import Refusal
from workloads import digests, shard
from writers import INCOMPLETE, Content, without_bookkeeping

in_a_bucket = pytest.mark.parametrize("site", ["bucket"], indirect=True)
MOST_ATTEMPTS = 50
# More than are published at once.
PARTS = 80


def paused_run(site, earlier, content, role, step):
    """A run that is stopped in its commit over `earlier`, if any. On a disk a stop can come late, and is tried again."""
    for _ in range(MOST_ATTEMPTS):
        folder = site.new_folder()
        if earlier:
            site.write(earlier, folder)
        before = site.files(folder)
        paused, pause, is_paused = site.start_and_pause(content, folder, role, step, overwrite=bool(earlier))
        if is_paused:
            return paused, pause, before
        assert site.is_disk and paused.status() == 0, paused.said()
    pytest.fail(f"none of {MOST_ATTEMPTS} pauses landed inside the commit")


@in_a_bucket
@pytest.mark.parametrize("step", [1, PARTS // 2], ids=["just marked", "half way"])
def test_a_coordinator_that_wakes_after_its_successor_finished_changes_nothing(site, step):
    first, pause, _ = paused_run(site, Content(1, PARTS, "mp"), Content(2, PARTS, "mp"), "coordinator", step)
    second = site.start_successor(first)
    assert second.status() == 0, second.said()
    finished = site.files(first.folder)

    site.wake(first, pause)

    assert first.status() == 1
    assert site.files(first.folder) == finished
    site.assert_whole(first.content, first.folder)


def test_a_local_run_that_wakes_after_another_finished_fails_and_changes_nothing(site):
    first, pause, _ = paused_run(site, Content(1, PARTS, "mp"), Content(2, PARTS, "mp"), "local", step=PARTS // 2)
    second = site.start(Content(1, PARTS, "mp"), first.folder, side=1)
    assert second.status() == 0, second.said()
    finished = site.files(first.folder)

    site.wake(first, pause)

    assert without_bookkeeping(site.files(first.folder)) == without_bookkeeping(finished)
    assert first.status() == 1 and "another job has taken over" in first.said(), first.said()
    site.assert_whole(second.content, first.folder)


def killed_run(site, earlier, content, step):
    """Returns its folder, and the files that were there before it."""
    paused, pause, before = paused_run(site, earlier, content, "local", step)
    paused.command.kill()
    pause.release(is_lost=True)
    return paused.folder, before


def fail_on_a_mistyped_column(site, content, folder):
    command = site.spawn([*site.arguments(content, site.url(folder), label_column="lable"), "--overwrite"])
    assert command.exit_status() == 2 and "lable" in command.log.read_text(), command.log.read_text()


def test_an_output_outlasts_a_run_killed_as_it_marks_it_and_then_a_run_that_fails(site):
    earlier, content = Content(1, 20, "mp"), Content(2, 20, "mp")

    def kill_before_any_file_changes():
        # In a bucket, step 0 is the request that marks the output.
        folder, before = killed_run(site, earlier, content, step=0 if site.is_disk else 1)
        return without_bookkeeping(site.files(folder)) == without_bookkeeping(before) and (folder, before)

    folder, before = until(kill_before_any_file_changes, "a kill just after the mark", LONGEST_RUN)

    fail_on_a_mistyped_column(site, content, folder)

    assert without_bookkeeping(site.files(folder)) == without_bookkeeping(before)
    site.write(content, folder)
    site.assert_whole(content, folder)


def test_a_commit_killed_half_way_is_refused_by_readers_and_kept_by_a_run_that_fails(site):
    earlier, content, later = Content(1, 40, "mp"), Content(2, 40, "mp"), Content(3, 5, "leace")

    def table(files):
        return {name: digest for name, digest in files.items() if name.startswith(content.table)}

    def kill_before_the_table_is_whole():
        # On a disk the kill can come late, and readers rightly accept a table that has all its new parts.
        folder, before = killed_run(site, earlier, content, step=30)
        return table(digests(site.files(folder))) != table(site.expected(content)) and (folder, before)

    folder, before = until(kill_before_the_table_is_whole, "a kill among the table's parts", LONGEST_RUN)
    left = without_bookkeeping(site.files(folder))

    fail_on_a_mistyped_column(site, content, folder)

    assert without_bookkeeping(site.files(folder)) == left
    if left != without_bookkeeping(before):
        assert any(name.startswith(INCOMPLETE) for name in site.files(folder))
        assert site.inspect(content, folder).exit_status() == 2
    site.write(later, folder)
    site.assert_whole(later, folder)


@pytest.mark.parametrize("method", ["mp", ""], ids=["debias", "convert"])
def test_the_same_command_works_after_ctrl_c_in_its_commit(site, method):
    content = Content(1, PARTS, method)
    paused, pause, _ = paused_run(site, None, content, "local", step=20)

    paused.command.child.send_signal(signal.SIGINT)
    site.wake(paused, pause)

    # A commit that is under way may also be completed.
    if paused.status() != 0:
        assert "cancelled" in paused.said()
        site.write(content, paused.folder, overwrite=False)
    site.assert_whole(content, paused.folder)


@in_a_bucket
@pytest.mark.parametrize("role", ["local", "coordinator"])
@pytest.mark.parametrize(
    "refusal",
    [Refusal(400, "InvalidRequest"), Refusal(405, "MethodNotAllowed"), Refusal(501, "NotImplemented")],
    ids=lambda refusal: refusal.code,
)
def test_a_store_needs_no_delete_objects(site, bucket, role, refusal):
    cluster, folder = site.clusters[0], site.new_folder()
    cluster.storage.on("POST $", lambda request: refusal if request.query.startswith("delete") else None)

    for content in [Content(1, 5, "mp"), Content(2, 3, "leace")]:
        site.write(content, folder, role)
        site.assert_whole(content, folder)

    assert cluster.storage.seen(f"DELETE {folder}/")
    until(lambda: bucket.keys(f"{cluster.state}/work/") == [], "the jobs' scratch to go")


def test_a_large_file_of_few_shards_is_not_published_by_a_copy(cluster, bucket):
    # S3 copies at most 5 GB. This store's limit is the size of one part of an upload.
    most_copied = 64 << 20

    def refuse_a_large_copy(request):
        source = request.copy_source.removeprefix("/").removeprefix(f"{BUCKET}/")
        return Refusal(400, "InvalidRequest") if source and bucket.size(source) > most_copied else None

    cluster.storage.on("PUT ", refuse_a_large_copy)
    source, out = f"data/{cluster.prefix}/rows.arrow", cluster.new_out()
    bucket.put(source, shard(0, rows=17_000, dim=1024))
    bucket.put(f"{out}/rows.npy", b"an earlier output")
    convert = [binary("unskew"), "convert", url(source)]

    coordinator = f"127.0.0.1:{cluster.start(workers=1).api_port}"
    run([*convert, url(f"{out}/rows.npy"), "--overwrite", "--coordinator", coordinator], bucket.env())

    assert bucket.size(f"{out}/rows.npy") > most_copied
    local = cluster.new_out()
    run([*convert, url(f"{local}/rows.npy")], bucket.env())
    assert digests(bucket.files(out)) == digests(bucket.files(local))
