"""Compares `embed` with sentence-transformers, on models from the hub.

It downloads about 3 GB and needs torch, sentence-transformers and pandas, so pytest does not collect it:

    python checks/sentence_models_by_hand.py UNSKEW PEOPLE.parquet

PEOPLE has a column `text`.
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sentence_transformers import SentenceTransformer

MODELS = [
    "sentence-transformers/all-MiniLM-L6-v2",
    "sentence-transformers/all-mpnet-base-v2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "intfloat/e5-small-v2",
    "distilbert/distilbert-base-uncased",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "answerdotai/ModernBERT-base",
]
AWKWARD = [
    "",
    " ",
    " Blanks around \n",
    "彼女は医者です。",
    "Она врач 👩‍⚕️",
    "هي طبيبة",
    "x" * 3000,
    "a" + " " * 900 + "b",
]


def unskew(*arguments: object) -> None:
    subprocess.run([sys.argv[1], *map(str, arguments), "--overwrite"], check=True, stdout=subprocess.DEVNULL)


def vectors(path: Path) -> NDArray[Any]:
    return np.stack(pd.read_parquet(path).embedding)


def agrees(what: str, ours: NDArray[Any], model: object, texts: list[str], tolerance: float) -> bool:
    gap = np.abs(ours - SentenceTransformer(str(model)).encode(texts, batch_size=4)).max()
    print(f"{what}: {gap:.1e}{'' if gap <= tolerance else ', FAILED'}", flush=True)
    return bool(gap <= tolerance)


def embedding(people: pd.DataFrame, folder: Path) -> list[bool]:
    texts = [*people.text[:24], *AWKWARD, " ".join(people.text[:40])]
    pd.DataFrame({"text": texts}).to_parquet(folder / "some.parquet")
    outcomes = []
    for model in MODELS:
        unskew("embed", folder / "some.parquet", "--model", f"hf://{model}", folder / "embedded.parquet")
        outcomes.append(agrees(f"embed, {model}", vectors(folder / "embedded.parquet"), model, texts, 1e-4))
    return outcomes


def main() -> int:
    people = pd.read_parquet(sys.argv[2]).sample(200, random_state=0)
    with tempfile.TemporaryDirectory() as name:
        outcomes = embedding(people, Path(name))
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
