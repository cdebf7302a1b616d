"""Generated rows for the checks of the Python package."""

import numpy as np
import pandas as pd

DIM = 16


def documents(count=1500):
    """Correlated columns far from the origin, with an attribute, a task, groups and a split. Some are unlabelled."""
    rng = np.random.default_rng(0)
    genders = rng.integers(3, size=count)
    jobs = rng.integers(3, size=count)
    vectors = rng.normal(size=(count, DIM)) @ (np.eye(DIM) + 0.2 * rng.normal(size=(DIM, DIM))) + 2
    vectors += rng.normal(size=(3, DIM))[genders] + rng.normal(size=(3, DIM))[jobs]
    table = pd.DataFrame({"id": np.arange(count), "embedding": list(vectors.astype(np.float32))})
    table["gender"] = pd.Series(np.array(["m", "f", "x"])[genders]).mask(rng.random(count) < 0.1)
    table["job"] = np.array(["nurse", "judge", "cook"])[jobs]
    table["language"] = rng.choice(["en", "de"], count)
    table["split"] = rng.choice(["train", "train", "dev", "test"], count)
    return table


def confounded(count=3000):
    """Nine in ten of each job are of one gender, so the difference of the genders' means is mostly the job's."""
    rng = np.random.default_rng(0)
    jobs = rng.integers(2, size=count)
    genders = jobs ^ (rng.random(count) < 0.1)
    vectors = rng.normal(size=(count, DIM))
    vectors[:, 0] += 4 * jobs
    vectors[:, 1] += genders
    table = pd.DataFrame({"id": np.arange(count), "embedding": list(vectors.astype(np.float32))})
    return table.assign(gender=np.array(["f", "m"])[genders], job=np.array(["nurse", "surgeon"])[jobs])


def matrix(table):
    return np.stack(table.embedding)


def content(eraser, folder):
    """The bytes that an eraser saves."""
    eraser.save(folder / "saved.safetensors")
    return (folder / "saved.safetensors").read_bytes()
