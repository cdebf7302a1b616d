"""The guide for a vector database, as written, on a real PostgreSQL with pgvector and on Qdrant's client."""

import os
import shutil
import subprocess
import tempfile

import numpy as np
import pandas as pd
import psycopg
import pytest
from qdrant_client import QdrantClient, models
from test_docs import DIM, blocks, follow, guides, table, vectors_of

GUIDE = "A vector database"
ROWS = 1500
NOTES = [None, "", 'a "quote", a comma', "two\nlines", "NA", " 007 ", "\\.", "[1,2]", "é; ü\t"]


@pytest.fixture
def database(monkeypatch):
    """A connection to a server that listens on a socket in its own folder. psql and psycopg find it too."""
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        if user:
            shutil.chown(folder, user)

        def as_server(*command):
            subprocess.run([*command, "-D", f"{folder}/data"], user=user, cwd=folder, check=True, timeout=120)

        as_server("initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
        as_server("pg_ctl", "start", "-l", f"{folder}/log", "-o", f"-h '' -k {folder}")
        monkeypatch.setenv("PGHOST", folder)
        monkeypatch.setenv("PGUSER", "postgres")
        try:
            with psycopg.connect(autocommit=True) as connection:
                yield connection
        finally:
            as_server("pg_ctl", "stop", "-m", "immediate")


@pytest.fixture
def documents():
    rows = table(ROWS, gender=["female", "male"], topic=["law", "health", "sport"]).astype({"gender": object})
    rows.loc[1200:, "gender"] = None
    return rows.assign(id=rows.id * 7 + 2**53)


@pytest.fixture
def query():
    return np.random.default_rng(1).normal(size=DIM).astype(np.float32)


def test_pgvector_keeps_every_column_and_finds_the_neighbours_that_unskew_does(
    unskew, sdk, database, documents, query, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    database.execute("CREATE EXTENSION vector")
    database.execute(
        "CREATE TABLE documents (id bigint PRIMARY KEY, note text, embedding vector(64), gender text, topic text,"
        " tags int[] DEFAULT '{1,2}', extra jsonb DEFAULT '{\"a\": [1.50]}', price numeric DEFAULT 1.10,"
        " made timestamptz DEFAULT now())"
    )
    rows = [
        (row.id, NOTES[index % len(NOTES)], row.embedding.tolist(), row.gender, row.topic)
        for index, row in enumerate(documents.itertuples())
    ]
    database.cursor().executemany("INSERT INTO documents VALUES (%s, %s, %s::vector, %s, %s)", rows)

    follow(GUIDE, unskew, tmp_path)
    names = {"query": query}
    exec(blocks(guides()[GUIDE], "python")[0], names)  # noqa: S102

    before, after = (
        database.execute(f"SELECT (to_jsonb(t) - 'embedding')::text FROM {name} t ORDER BY id").fetchall()
        for name in ["documents", "erased"]
    )
    assert before == after and len(after) == ROWS
    pd.DataFrame({"id": ["q"], "embedding": [query]}).to_parquet("query.parquet")
    unskew("apply", "erased/mp/eraser.safetensors", "query.parquet", "erased-query.parquet")
    assert np.abs(vectors_of("erased-query.parquet") - query).max() > 0.01
    flags = ["--vector-column", "embedding", "--queries", "erased-query.parquet", "--out", "found.parquet"]
    unskew("neighbours", "erased/mp/embeddings.csv", *flags)
    assert [str(row[0]) for row in names["nearest"]] == list(pd.read_parquet("found.parquet").token)


def test_qdrant_keeps_ids_and_payloads_and_searches_the_erased_vectors(sdk, documents, query):
    client, vectors = QdrantClient(":memory:"), np.stack(documents.embedding)
    client.create_collection("documents", models.VectorParams(size=DIM, distance=models.Distance.COSINE))
    payloads = documents[["gender", "topic"]].to_dict("records")
    client.upload_collection("documents", vectors, payloads, documents.id.tolist())
    names = {"client": client, "query": query}

    exec(blocks(guides()[GUIDE], "python")[1], names)  # noqa: S102

    eraser = names["eraser"]
    best = np.argsort(-eraser.apply(vectors / np.linalg.norm(vectors, axis=1, keepdims=True)) @ eraser.apply(query))
    assert [(point.id, point.payload) for point in names["nearest"]] == [
        (documents.id[row], payloads[row]) for row in best[:10]
    ]
