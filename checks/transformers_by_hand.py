"""Debiases GPT-2 and MiniLM, and checks the results with `transformers`.

It downloads both models and needs torch and transformers, so pytest does not collect it:

    python checks/transformers_by_hand.py [PASSAGE.txt]

The binary is taken from the folder UNSKEW_BIN, target/debug by default.
"""

import argparse
import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer, PreTrainedModel

GPT2 = "openai-community/gpt2"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
TOKENS = 3072
WINDOW = 512
MAX_RISE = 0.25


def require(condition: bool, problem: str) -> None:
    if not condition:
        sys.exit(f"failed: {problem}")


def debias(name: str, out: Path) -> Path:
    """Runs Mean Projection on a model, and returns the folder of the new one."""
    folder = Path(os.environ.get("UNSKEW_BIN", Path(__file__).resolve().parent.parent / "target" / "debug"))
    command = [str(folder / "unskew"), "debias", f"hf://{name}", "--out", str(out), "--metrics", "none"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return out / "mp" / "model"


def compare(name: str, folder: Path, before: PreTrainedModel, after: PreTrainedModel) -> None:
    """Checks that only the token table changed, and none of its special or unused rows."""
    # A tied output head is the same parameter as the table, and is listed once.
    old, new = dict(before.named_parameters()), dict(after.named_parameters())
    require(old.keys() == new.keys(), f"{name}: the tensors' names differ")
    table = next(key for key, value in old.items() if value is before.get_input_embeddings().weight)
    changed = [key for key in old if not torch.equal(old[key], new[key])]
    require(changed == [table], f"{name}: {changed} changed, and only {table} should")

    tokenizer = AutoTokenizer.from_pretrained(folder)
    vocabulary = tokenizer.get_vocab()
    require(vocabulary == AutoTokenizer.from_pretrained(name).get_vocab(), f"{name}: the vocabulary differs")
    unused = {row for token, row in vocabulary.items() if token.startswith("[unused")}
    kept = sorted(unused.union(tokenizer.all_special_ids))
    moved = (old[table] != new[table]).any(dim=1)
    require(bool(kept) and not moved[kept].any(), f"{name}: a special or unused row changed")
    print(f"{name}: only {table} changed, in {int(moved.sum())} of {len(moved)} rows")
    print(f"{name}: its {len(kept)} special or unused row(s) did not")


def perplexity(model: PreTrainedModel, ids: list[int]) -> float:
    """Over separate windows of equal length."""
    with torch.inference_mode():
        losses = [model(window, labels=window).loss.item() for window in torch.tensor(ids).view(-1, 1, WINDOW)]
    return math.exp(sum(losses) / len(losses))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("passage", nargs="?", type=Path, help="cased English text [default: LICENSE-APACHE]")
    passage = parser.parse_args().passage or Path(__file__).resolve().parent.parent / "LICENSE-APACHE"
    text = " ".join(passage.read_text(encoding="utf-8").split())
    ids = AutoTokenizer.from_pretrained(GPT2)(text, truncation=True, max_length=TOKENS)["input_ids"]
    ids = ids[: len(ids) - len(ids) % WINDOW]
    require(bool(ids), f"{passage} has fewer than {WINDOW} tokens")

    with tempfile.TemporaryDirectory() as scratch:
        folder = debias(MINILM, Path(scratch) / "minilm")
        compare(MINILM, folder, AutoModel.from_pretrained(MINILM), AutoModel.from_pretrained(folder))

        folder = debias(GPT2, Path(scratch) / "gpt2")
        before, after = AutoModelForCausalLM.from_pretrained(GPT2), AutoModelForCausalLM.from_pretrained(folder)
        compare(GPT2, folder, before, after)
        old, new = perplexity(before, ids), perplexity(after, ids)
    print(f"{GPT2}: perplexity on {len(ids)} tokens of {passage.name}: {old:.2f} to {new:.2f} ({new / old - 1:+.1%})")
    require(new <= (1 + MAX_RISE) * old, f"perplexity rose by more than {MAX_RISE:.0%}")


if __name__ == "__main__":
    main()
