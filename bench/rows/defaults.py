"""The row for the default job, metrics and all."""

from bench import output
from bench.measure import Run
from bench.people import FLAGS, people
from bench.rows.contest import Contest, Setting, require

# Each side draws its own samples, held-back rows and starting weights.
TOLERANCES = {"task": 0.005, "tpr_gap": 0.005, "linear_probe": 0.01}
OTHER_TOLERANCE = 0.03


def defaults(s: Setting) -> Contest:
    """Our whole command with no flag but its columns, against the same figures from scikit-learn."""
    source = people(s.inputs.rows // 3)

    def check(ours: Run, theirs: Run) -> None:
        for space in ours.report["spaces"]:
            found = {metric["name"]: metric["value"] for metric in space["metrics"]}
            for name, value in theirs.report["spaces"][space["name"]].items():
                both = f"{space['name']} {name}: ours {found[name]:.4f}, the peer's {value:.4f}"
                output.progress(both)
                require(abs(found[name] - value) <= TOLERANCES.get(name.partition("/")[0], OTHER_TOLERANCE), both)

    return Contest(
        lambda: s.unskew("debias", source, *FLAGS, "--out", s.ours),
        {"NumPy, scikit-learn": lambda: s.peer("defaults.run", source, s.theirs / "embeddings.arrow")},
        check,
    )
