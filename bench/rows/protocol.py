"""The row for the whole job behind reference/expected.json."""

from functools import partial

from bench.config import GLOVE_LABELS, shared
from bench.inputs import FULL_ROWS
from bench.measure import Run
from bench.rows.contest import Contest, Setting, require
from bench.sets import as_flags, reference_sets

ROUNDS = 8


def protocol(s: Setting) -> Contest:
    """Our whole command against gensim, NumPy and scikit-learn, on the 100-column GloVe file.

    Both read it, fit MP, LEACE and INLP, measure all four spaces, and write the three erased ones as text.
    """
    source, labels, sets = s.inputs.glove(), shared(GLOVE_LABELS), shared("data/benchmarks")
    job = ["debias", source, "--labels", labels, "--axis", "he,she", *as_flags(reference_sets(sets))]
    job += ["--method", "mp", "--method", "leace", "--method", "inlp", "--rounds", ROUNDS, "--out", s.ours]
    return Contest(
        lambda: s.unskew(*job),
        {"gensim, NumPy, scikit-learn": lambda: s.peer("protocol.run", source, labels, sets, ROUNDS, s.theirs)},
        partial(check, small=s.inputs.rows < FULL_ROWS),
    )


def check(ours: Run, theirs: Run, small: bool) -> None:
    spaces = {space["name"]: {m["name"]: m["value"] for m in space["metrics"]} for space in ours.report["spaces"]}
    differences = []
    for space, metrics in theirs.report["spaces"].items():
        for name, value in metrics.items():
            if small and name == "mlp_probe/accuracy":
                continue  # With few labelled rows, it depends mostly on when training happens to stop.
            found = spaces.get(space, {}).get(name)
            if found is None or not abs(found - value) <= tolerance(space, name):
                differences.append(f"{space} {name}: ours {found}, the peer's {value}")
    require(not differences, "\n  ".join(["the metrics differ:", *differences]))


def tolerance(space: str, name: str) -> float:
    """As in reference/README.md, but wider where each side makes random draws of its own."""
    family, inlp = name.partition("/")[0], space == "inlp"
    if name.endswith(("/pairs", "/answered")):
        return 0
    if name == "linear_probe/accuracy" and space in ("mp", "leace"):
        return 0.03  # Fitted on rows with equal class means, so any result near chance is right.
    if name.endswith("/p_value"):
        return 0.01  # Sampled for large sets.
    by_family = {
        "linear_probe": 0.01,
        "mlp_probe": 0.05,
        "clustering": 0.1,  # Once erased, the rows have several near-equal k-means optima.
        "retrieval": 0.03,
        "neighbours": 3 if inlp else 1,
        "analogy": 5e-3 if inlp else 1e-3,
    }
    return by_family.get(family, 5e-3 if inlp else 1e-4)
