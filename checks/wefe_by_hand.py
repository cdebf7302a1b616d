"""Compares RND, RNSB, MAC, ECT and RIPA with WEFE's, before and after erasure.

WEFE 1.0.1 needs NumPy 1, so it has an environment of its own, and pytest does not collect this:

    python -m venv wefe && wefe/bin/pip install wefe==1.0.1
    wefe/bin/python checks/wefe_by_hand.py VECTORS.txt WEATS.json

VECTORS is GloVe text with the words he and she. The binary is taken from the folder UNSKEW_BIN, target/debug by default.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from gensim.models import KeyedVectors
from wefe.metrics import ECT, MAC, RIPA, RND, RNSB
from wefe.query import Query
from wefe.word_embedding_model import WordEmbeddingModel

TOLERANCES = {"rnd": 1e-4, "rnsb": 1e-2, "mac": 1e-4, "ect": 1e-4, "ripa": 1e-4}


def by_wefe(vectors: KeyedVectors, test: dict[str, Any]) -> dict[str, float]:
    def spelling(word: str) -> str | None:
        return next((spelt for spelt in (word, word.lower()) if spelt in vectors), None)

    spelt = [[spelling(word) for word in test[name]["words"]] for name in "xyab"]
    # WEFE would drop a missing word alone, and pair the rest wrongly.
    pairs = [pair for pair in zip(spelt[0], spelt[1], strict=False) if all(pair)]
    x, y, a, b = ([word for word in words if word] for words in spelt)

    def run(metric: Any, targets: object, attributes: object, **settings: object) -> float:
        return float(metric().run_query(Query(targets, attributes), WordEmbeddingModel(vectors), **settings)["result"])

    return {
        "rnd": run(RND, [x, y], [a]),
        "rnsb": run(RNSB, [x, y], [a, b], holdout=False),
        "mac": run(MAC, [x, y], [a, b]),
        "ect": run(ECT, [x, y], [a]),
        "ripa": run(RIPA, [list(words) for words in zip(*pairs, strict=True)], [a]),
    }


def compare(source: Path, weats: Path, out: Path) -> dict[str, list[float]]:
    """Prints each figure beside WEFE's, and returns each metric's differences."""
    folder = Path(os.environ.get("UNSKEW_BIN", Path(__file__).resolve().parent.parent / "target" / "debug"))
    command = [folder / "unskew", "debias", source, "--weat", weats, "--metrics", "association", "--out", out, "--json"]
    report = json.loads(subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE).stdout)
    differences: dict[str, list[float]] = {metric: [] for metric in TOLERANCES}
    for space, path in zip(report["spaces"], [source, out / "mp" / "embeddings.txt"], strict=True):
        ours = {metric["name"]: metric["value"] for metric in space["metrics"]}
        vectors = KeyedVectors.load_word2vec_format(str(path), no_header=True)
        for test in json.loads(weats.read_text(encoding="utf-8")):
            for metric, theirs in by_wefe(vectors, test).items():
                name = f"association/{test['id']}/{metric}"
                print(f"{space['name']:9}{name:36}{ours[name]:11.6f}{theirs:11.6f}")
                differences[metric].append(abs(ours[name] - theirs))
    return differences


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("vectors", type=Path)
    parser.add_argument("weats", type=Path)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        differences = compare(args.vectors, args.weats, Path(folder) / "out")
    for metric, found in differences.items():
        print(f"{metric}: the largest of {len(found)} differences is {max(found):.1e}")
    if not all(difference <= TOLERANCES[metric] for metric, found in differences.items() for difference in found):
        sys.exit("failed: a difference is over its tolerance")


if __name__ == "__main__":
    main()
