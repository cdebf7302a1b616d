"""RND, RNSB, MAC, ECT and RIPA against figures that WEFE 1.0.1 gave for these generated words.

WEFE cannot be installed beside NumPy 2. To compute the figures again, give wefe_by_hand.py the two files that this writes.
"""

import json

import numpy as np
import pandas as pd
import pytest

SIZES = {"x": 6, "y": 6, "a": 9, "b": 7}
BY_WEFE = {
    "whole": {"rnd": -0.500043, "rnsb": 0.548896, "mac": 0.77859, "ect": 0.9, "ripa": 1.032134},
    "holed": {"rnd": -0.455178, "rnsb": 0.515846, "mac": 0.787598, "ect": 0.595238, "ripa": 1.106473},
}


def write_inputs(folder):
    # RandomState's stream is frozen, so the figures outlive NumPy's releases.
    rng = np.random.RandomState(0)
    sets = {name: [f"{name}{letter}" for letter in "abcdefghi"[:size]] for name, size in SIZES.items()}
    words = [*(word for words in sets.values() for word in words), "he", "she", *(f"word{n}" for n in range(500))]
    vectors = pd.DataFrame(rng.normal(0.3, 1, size=(len(words), 12)), index=words)
    vectors.loc[[*sets["x"], *sets["a"], "he"], :2] += 1.5
    vectors.round(4).to_csv(folder / "vectors.txt", sep=" ", header=False)
    holed = sets | {"x": ["xa", "unknown", *sets["x"][2:]], "a": ["absent", *sets["a"][1:]]}
    tests = [
        {"id": test, **{name: {"name": name, "words": words} for name, words in chosen.items()}}
        for test, chosen in {"whole": sets, "holed": holed}.items()
    ]
    (folder / "weats.json").write_text(json.dumps(tests), encoding="utf-8")


@pytest.mark.parametrize("test", BY_WEFE)
def test_agrees_with_wefe(unskew, tmp_path, test):
    write_inputs(tmp_path)
    flags = ["--weat", tmp_path / "weats.json", "--metrics", "association", "--out", tmp_path / "out", "--json"]
    (space,) = json.loads(unskew("evaluate", tmp_path / "vectors.txt", *flags).stdout)["spaces"]
    ours = {metric["name"]: metric["value"] for metric in space["metrics"]}
    found = {metric: ours[f"association/{test}/{metric}"] for metric in BY_WEFE[test]}
    assert found == pytest.approx(BY_WEFE[test], abs=1e-4)
