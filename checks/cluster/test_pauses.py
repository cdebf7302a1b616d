"""Part of the chaos run: a run is paused at a seeded step of its commit, while a second goes to the same output.

UNSKEW_CHAOS_PAUSES says how many pauses there are on a disk, and again in a bucket. UNSKEW_CHAOS_SEED says which.
"""

import os
import random
from collections import Counter

from pauses import Pause
from workloads import digests
from writers import Content, Run, Site, without_bookkeeping

PAUSES = int(os.environ.get("UNSKEW_CHAOS_PAUSES", "12"))
SEED = int(os.environ.get("UNSKEW_CHAOS_SEED", "0"))
NEVER = 10**9

# Each has other rows. Between them are the same names, fewer parts, more parts and another method's folder.
FOLDERS = [Content(1, 7, "mp"), Content(2, 4, "mp"), Content(3, 4, "mp"), Content(4, 2, "mp"), Content(5, 4, "leace")]
TABLES = [Content(6, 7), Content(7, 4), Content(8, 4), Content(9, 2)]
FILE_PAIRS = [Content(seed, 2, file="rows.npy") for seed in (10, 11, 12)]
# Who is paused, and who comes second. A successor is a new coordinator on the same state, which resumes the same job.
ROLES = [
    ("local", "local"),
    ("local", "local"),
    ("local", "coordinator"),
    ("coordinator", "local"),
    ("coordinator", "coordinator"),
    ("coordinator", "successor"),
]


class Output:
    """One output that is overwritten again and again, by runs that each write one of `contents`."""

    def __init__(self, site: Site, contents: list[Content], chance: random.Random) -> None:
        self.site, self.contents, self.chance = site, contents, chance
        self.folder = site.new_folder()
        # The first content is the largest, so replacing it is among the longest commits.
        site.write(contents[0], self.folder)
        run, pause, _ = site.start_and_pause(contents[1], self.folder, "local", NEVER)
        assert run.status() == 0, run.said()
        self.most_steps, self.current = pause.steps, contents[1]

    def other_than(self, content: Content) -> Content:
        return self.chance.choice([other for other in self.contents if other != content])

    def pause_a_run(self, role: str) -> tuple[Run, Pause] | None:
        """None if the commit ended before the step that was drawn."""
        content, step = self.other_than(self.current), self.chance.randrange(self.most_steps + 2)
        print(f"{role} replaces {self.current} with {content}, and is paused at step {step}", flush=True)
        run, pause, is_paused = self.site.start_and_pause(content, self.folder, role, step)
        self.most_steps = max(self.most_steps, pause.steps)
        if is_paused:
            return run, pause
        assert run.status() == 0, run.said()
        self.current = content
        return None

    def contest(self, first: Run, pause: Pause, role: str) -> str:
        """Starts a second run, wakes the first, checks the output, and says how it went."""
        site, content = self.site, self.other_than(first.content)
        at_the_pause = digests(without_bookkeeping(site.files(self.folder)))
        was_complete = at_the_pause.items() >= without_bookkeeping(site.expected(first.content)).items()
        print(f"  then {role} with {content}", flush=True)

        second_pause, successor = None, None
        if role == "successor":
            second = successor = site.start_successor(first)
            assert successor.status() == 0, successor.said()
            # Its files are those that the first would write, so only a later run's can show all damage.
            if self.chance.random() < 0.5:
                second = site.start(content, self.folder, side=1)
        elif self.chance.random() < 0.3:
            step = self.chance.randrange(self.most_steps)
            print(f"  which is paused at its step {step}", flush=True)
            second, second_pause, is_paused = site.start_and_pause(content, self.folder, role, step, side=1)
            second_pause = second_pause if is_paused else None
        else:
            second = site.start(content, self.folder, role, side=1)
        finished = site.files(self.folder) if not second_pause and second.status() == 0 else None

        site.wake(first, pause)
        if second_pause:
            site.wake(second, second_pause, side=1)
        if successor:
            site.remove_stale_notices(self.folder)

        if second.status() != 0:
            # A bucket's delete cannot be revoked, so a run there is refused the names that the first is deleting.
            assert not site.is_disk and "another job is removing" in second.said(), second.said()
            assert (successor or first).status() == 0, first.said()
        self.current = second.content if second.status() == 0 else first.content
        site.assert_whole(self.current, self.folder)
        if finished is None:
            return "the first woke in the second's commit" if second.status() == 0 else "the second was refused"
        assert without_bookkeeping(site.files(self.folder)) == without_bookkeeping(finished)
        assert first.status() != 0 or was_complete, "the first run reports an output that it never completed"
        return "the second finished during the pause"


def test_the_output_is_wholly_one_runs_after_each_pause(site):
    chance = random.Random(SEED)
    outputs = [Output(site, contents, chance) for contents in (FOLDERS, TABLES, FILE_PAIRS)]
    # Dealt from shuffled decks, so that six pauses already cover every pair of roles.
    roles = [pair for _ in range(0, PAUSES, len(ROLES)) for pair in chance.sample(ROLES, len(ROLES))][:PAUSES]
    outcomes, misses = Counter(), 0

    for first_role, second_role in roles:
        (output,) = chance.choices(outputs, weights=[3, 2, 1])
        while not (paused := output.pause_a_run(first_role)):
            misses += 1
            assert misses < 100 + 20 * PAUSES, f"only {outcomes.total()} pauses landed inside a commit"
        outcomes[output.contest(*paused, second_role)] += 1

    assert outcomes.total() == PAUSES
    print(f"{PAUSES} pauses landed inside a commit, and {misses} came too late: {dict(outcomes)}")
