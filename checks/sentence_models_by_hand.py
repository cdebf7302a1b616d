"""Compares `embed`, `debias --model` and `fold` with sentence-transformers, on models from the hub.

It downloads about 3 GB and needs torch, sentence-transformers and pandas, so pytest does not collect it:

    python checks/sentence_models_by_hand.py UNSKEW PEOPLE.parquet

PEOPLE has the columns `text` and `gender`.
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

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
DISTILBERT = "distilbert/distilbert-base-uncased"
MODELS = [
    MINILM,
    "sentence-transformers/all-mpnet-base-v2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "intfloat/e5-small-v2",
    DISTILBERT,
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


def erasing(people: pd.DataFrame, folder: Path, model: str) -> list[bool]:
    table = folder / "people.parquet"
    people[["text", "gender"]].to_parquet(table)
    texts = list(people.text[:32])
    out = folder / "out"
    flags = ["--model", f"hf://{model}", "--metrics", "none"]
    unskew("debias", table, *flags, "--label-column", "gender", "--method", "mp,leace", "--out", out / "labelled")
    unskew("debias", table, *flags, "--out", out / "swapped")
    unskew("embed", table, "--model", f"hf://{model}", folder / "stored.parquet")
    # Each row needs a unit with both classes in it.
    stored = pd.read_parquet(folder / "stored.parquet")
    stored.assign(pair=stored.groupby("gender").cumcount()).to_parquet(folder / "stored.parquet")
    flags = [
        "--label-column",
        "gender",
        "--unit-column",
        "pair",
        "--method",
        "mp,leace,counterfactual",
        "--metrics",
        "none",
    ]
    unskew(
        "debias",
        folder / "stored.parquet",
        *flags,
        "--out",
        out / "stored",
    )
    outcomes = []
    for job, method in [("labelled", "mp"), ("labelled", "leace"), ("swapped", "counterfactual")]:
        ours = vectors(out / job / method / "embeddings.parquet")[: len(texts)]
        outcomes.append(agrees(f"debias, {method}, {model}", ours, out / job / method / "model", texts, 1e-5))
        unskew("fold", out / "stored" / method / "eraser.safetensors", f"hf://{model}", folder / "folded")
        ours = vectors(out / "stored" / method / "embeddings.parquet")[: len(texts)]
        outcomes.append(agrees(f"fold, {method}, {model}", ours, folder / "folded", texts, 1e-5))
    return outcomes


def main() -> int:
    people = pd.read_parquet(sys.argv[2]).sample(200, random_state=0)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # One model normalises its vectors, and the other has no modules at all.
        outcomes = [*embedding(people, folder), *erasing(people, folder, MINILM), *erasing(people, folder, DISTILBERT)]
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
