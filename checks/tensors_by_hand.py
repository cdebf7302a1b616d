"""Checks `fit` and `apply` on torch's tensors and on a column of Hugging Face `datasets`. It needs both libraries."""

import datasets
import numpy as np
import torch
import unskew


def main() -> None:
    random = np.random.default_rng(1)
    classes = random.integers(0, 2, 600)
    rows = random.normal(size=(600, 8)).astype(np.float32)
    rows[:, 0] += 6 * classes

    for dtype in (torch.float64, torch.float32, torch.float16, torch.bfloat16, torch.float8_e4m3fn):
        tensor = torch.tensor(rows, requires_grad=True).to(dtype)
        values = tensor.detach().float().numpy()
        wanted = unskew.fit(values, classes)
        for given in (tensor, list(tensor)):
            eraser = unskew.fit(given, torch.tensor(classes))
            assert eraser.to_bytes() == wanted.to_bytes(), dtype
            assert np.allclose(eraser.apply(given), wanted.apply(values), atol=0.01), dtype

    names = ["male", "female"]
    codes = np.where(np.arange(len(rows)) % 5 == 0, -1, classes)
    table = datasets.Dataset.from_dict({"x": rows, "y": codes}).cast_column("y", datasets.ClassLabel(names=names))
    wanted = unskew.fit(rows, [None if code < 0 else names[code] for code in codes])
    assert unskew.fit(table["x"], table["y"]).to_bytes() == wanted.to_bytes()
    print("Tensors of every float type, and a ClassLabel with -1, give the erasers of their arrays.")


if __name__ == "__main__":
    main()
