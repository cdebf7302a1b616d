"""The figures of reference/leakage.json on the real sentences, within the tolerances of reference/README.md.

Those on GloVe are in test_reference.py, which has that job.
"""

import json

import pytest
from attackers import reference_readings
from verdicts import OVERALL, SENTENCES, WITHIN_TASK, on_sentences

WORSE = 0.03
AGREEMENT = 0.01
# A set, the reference's name for a space, the job's flags, and our name for the space.
ORIGINAL = [(name, "original", OVERALL, "original") for name in SENTENCES]
ERASED = [
    *((name, method, OVERALL, method) for name in SENTENCES for method in ["mp", "leace"]),
    ("people", "mp --within-task", WITHIN_TASK, "mp"),
]


def each(cases):
    return pytest.mark.parametrize(("name", "entry", "flags", "space"), cases, ids=[" ".join(c[:2]) for c in cases])


@pytest.fixture(scope="module")
def reference(shared):
    return json.loads((shared / "reference" / "leakage.json").read_text(encoding="utf-8"))


@each(ORIGINAL + ERASED)
def test_our_attackers_read_as_much_as_the_references(request, reference, name, entry, flags, space):
    ours = on_sentences(request, name, flags).figures(space)
    wanted = reference[name][entry]
    for figure in wanted.keys() & {"leakage/strongest", "leakage/within_task"}:
        assert ours[figure] >= wanted[figure] - WORSE, figure
    attackers = [ours[f"leakage/{attacker}"] for attacker in ["linear", "mlp", "kernel", "length"]]
    assert ours["leakage/strongest"] == max(attackers)


@each(ORIGINAL + ERASED)
def test_the_figures_without_an_attacker_agree(request, reference, name, entry, flags, space):
    ours = on_sentences(request, name, flags).figures(space)
    wanted = reference[name][entry]
    figures = wanted.keys() & {"leakage/task_floor", "versions/distance", "versions/found_at_10"}
    assert figures
    for figure in figures:
        assert ours[figure] == pytest.approx(wanted[figure], abs=AGREEMENT), figure


@each(ERASED)
def test_our_eraser_is_no_worse(request, reference, name, entry, flags, space):
    job = on_sentences(request, name, flags)
    wanted = reference[name][entry]
    assert job.figures(space)["retrieval/overlap_at_10"] >= wanted["retrieval/overlap_at_10"] - WORSE
    for figure, reading in reference_readings(job.rows(space)).items():
        assert reading <= wanted[figure] + WORSE, figure


def test_the_attackers_here_are_the_references(request, reference):
    # Weaker ones would let any eraser pass. After `mp` the three read very different amounts of this set.
    readings = reference_readings(on_sentences(request, "languages").rows("mp"))
    assert readings == pytest.approx({figure: reference["languages"]["mp"][figure] for figure in readings}, abs=WORSE)
