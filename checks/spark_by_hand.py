"""Spark writes every type that it has, and reads the erased copy. Needs Java, pyspark and numpy.

python checks/spark_by_hand.py target/debug/unskew
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from pyspark.ml.linalg import Vectors
from pyspark.sql import SparkSession

ROWS = 400
COLUMNS = [
    *(f"CAST(id % 100 AS {kind})" for kind in ["TINYINT", "SMALLINT", "INT", "BIGINT", "FLOAT", "DOUBLE", "BOOLEAN"]),
    *(f"CAST(id AS {kind})" for kind in ["DECIMAL(9, 2)", "DECIMAL(38, 10)", "STRING", "VARCHAR(9)", "CHAR(9)"]),
    "X'00ff'",
    "DATE '0001-01-01'",
    "TIMESTAMP '9999-12-31 23:59:59.999999'",
    "TIMESTAMP_NTZ '2001-02-03 04:05:06'",
    "INTERVAL '1-2' YEAR TO MONTH",
    "INTERVAL '3 04:05:06' DAY TO SECOND",
    "array('a', NULL)",
    "map('b', id, 'a', NULL)",
    "named_struct('when', TIMESTAMP '9999-01-01', 'tags', array(id))",
    """parse_json('{"a": 1.50}')""",
]


def main(binary: str, folder: Path) -> None:
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    spark = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false").getOrCreate()
    vectors = np.random.default_rng(0).normal(size=(ROWS, 4)) + np.arange(ROWS)[:, None] % 2
    rows = [(row, "fm"[row % 2], Vectors.dense(vectors[row])) for row in range(ROWS)]
    others = [f"IF(id = 3, NULL, {column}) AS c{number}" for number, column in enumerate(COLUMNS)]
    frame = spark.createDataFrame(rows, ["id", "gender", "features"]).selectExpr("*", *others)
    frame.repartition(3).write.parquet(str(folder / "table"))
    flags = ["--label-column", "gender", "--metrics", "none", "--out", str(folder / "out")]
    subprocess.run([binary, "debias", str(folder / "table"), *flags], check=True)

    before, after = (spark.read.parquet(str(folder / name)).orderBy("id") for name in ["table", "out/mp/embeddings"])
    assert after.schema == before.schema
    assert after.drop("features").toJSON().collect() == before.drop("features").toJSON().collect()
    erased = np.array([row.features.toArray() for row in after.select("features").collect()])
    gap = np.linalg.norm(erased[::2].mean(axis=0) - erased[1::2].mean(axis=0))
    assert gap < 0.5, gap
    print(f"Spark {spark.version}: {len(COLUMNS)} columns are equal, and the class means are {gap:.2f} apart, from 2")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], Path(scratch))
