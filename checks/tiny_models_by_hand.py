"""Makes the models in tests/models: random weights in each architecture, and what sentence-transformers gives with them.

It needs torch and sentence-transformers:

    python checks/tiny_models_by_hand.py
"""

import json
import shutil
import string
from pathlib import Path
from typing import Any

import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Dense, Normalize, Pooling, Transformer
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
from transformers import AutoConfig, AutoModel, AutoModelForMaskedLM, PreTrainedTokenizerFast

FOLDER = Path(__file__).resolve().parent.parent / "tests" / "models"
WIDTH = 16
# Long enough for all of MPNet's buckets.
LONGEST = 110
SPECIAL = ["<s>", "<pad>", "</s>", "<unk>"]
WORDS = ["he", "she", "they", "his", "her", "their", "him", "them", "is", "are", "the", "church", "mosque"]
TEXTS = [
    "She is a surgeon.",
    "",
    "  Ünïcödé, 你好 and <pad> too ",
    "THEY are here",
    "He told them that the quick brown fox jumps over the lazy dog. " * 3,
]
SIZES = {"hidden_size": WIDTH, "num_attention_heads": 2, "num_hidden_layers": 2, "intermediate_size": 24}
SETTINGS: dict[str, dict[str, Any]] = {
    "bert": SIZES,
    "distilbert": {"dim": WIDTH, "n_heads": 2, "n_layers": 2, "hidden_dim": 24},
    "roberta": SIZES | {"hidden_act": "relu"},
    "xlm-roberta": SIZES | {"hidden_act": "gelu_new"},
    "mpnet": SIZES,
    "modernbert": SIZES | {"num_hidden_layers": 4, "local_attention": 8, "cls_token_id": 0, "sep_token_id": 2},
}


def tokenizer() -> PreTrainedTokenizerFast:
    tokens = [*SPECIAL, *WORDS, *string.ascii_lowercase, *".,", *(f"##{letter}" for letter in string.ascii_lowercase)]
    made = Tokenizer(models.WordPiece({token: index for index, token in enumerate(tokens)}, unk_token="<unk>"))
    made.normalizer = normalizers.BertNormalizer()
    made.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    made.post_processor = processors.TemplateProcessing("<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 2)])
    names = dict(zip(["bos_token", "pad_token", "eos_token", "unk_token"], SPECIAL, strict=True))
    return PreTrainedTokenizerFast(tokenizer_object=made, model_max_length=LONGEST, **names)


def save_transformer(name: str, folder: Path) -> None:
    tokens = tokenizer()
    shared = {"vocab_size": len(tokens), "max_position_embeddings": LONGEST + 2, "pad_token_id": 1}
    config = AutoConfig.for_model(name, bos_token_id=0, eos_token_id=2, **shared, **SETTINGS[name])
    # A head gives the weights' names a prefix.
    model = (AutoModelForMaskedLM if name in ("distilbert", "modernbert") else AutoModel).from_config(config)
    for parameter_name, parameter in model.named_parameters():
        is_scale = parameter.ndim == 1 and parameter_name.endswith("weight")
        parameter.data = float(is_scale) + 0.3 * torch.randn_like(parameter)
    model.to(torch.bfloat16 if name == "xlm-roberta" else torch.float32).save_pretrained(folder)
    tokens.save_pretrained(folder)


def add_modules(name: str, folder: Path) -> None:
    """Between them, the models have each pooling mode, a prompt, and each order of Dense and Normalize."""
    after = {
        "bert": [Pooling(WIDTH), Normalize()],
        "roberta": [
            Pooling(WIDTH, ("cls", "max", "lasttoken")),
            Dense(3 * WIDTH, 8),
            Normalize(),
            Dense(8, 12, False, None),
        ],
        "mpnet": [Pooling(WIDTH, ("mean_sqrt_len_tokens", "weightedmean"), include_prompt=False)],
    }
    if name in after:
        prompt: dict[str, Any] = (
            {"prompts": {"query": "the query, "}, "default_prompt_name": "query"} if name == "mpnet" else {}
        )
        model = SentenceTransformer(modules=[Transformer(str(folder)), *after[name]], **prompt)
        model.save(str(folder.with_name("saved")), create_model_card=False)
        shutil.rmtree(folder)
        folder.with_name("saved").rename(folder)


def main() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    torch.manual_seed(0)
    vectors = {}
    for name in SETTINGS:
        save_transformer(name, FOLDER / name)
        add_modules(name, FOLDER / name)
        model = SentenceTransformer(str(FOLDER / name), model_kwargs={"dtype": torch.float32})
        vectors[name] = model.encode(TEXTS).astype(float).round(7).tolist()
    (FOLDER / "expected.json").write_text(json.dumps({"texts": TEXTS, "vectors": vectors}) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
