"""One flipped bit in a Parquet file with page checksums is corruption, however the file is read."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

ROWS, DIM = 2000, 4
COMMANDS = [
    "inspect {source}",
    "inspect {source} --shard-rows 900",
    "inspect {source} --shard-rows 10",
    "convert {source} {out}.parquet",
    "convert {source} {out}.parquet --shard-rows 900",
    "convert {source} {out}.npy",
    "debias {source} --label-column label --metrics none --out {out}",
    "evaluate {source} --label-column label --out {out}",
    "apply {eraser} {source} {out}.parquet",
    "neighbours {source} --queries {sound} --out {out}.parquet",
    "neighbours {sound} --queries {source} --out {out}.parquet",
    "embed {source} {out}.parquet --bag-of-words 2",
]


def write(path, columns=None, **options):
    vectors = np.random.default_rng(0).standard_normal(ROWS * DIM, dtype=np.float32)
    table = pa.table(
        {
            "text": [f"text{row}" for row in range(ROWS)],
            "label": ["a", "b"] * (ROWS // 2),
            "vector": pa.FixedSizeListArray.from_arrays(vectors, DIM),
        }
    )
    pages = {"data_page_size": 1, "write_batch_size": 200, "write_page_checksum": True}
    pq.write_table(table.select(columns or table.column_names), path, compression="none", **pages, **options)
    return bytearray(path.read_bytes())


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("damaged", ["a vector", "a copied column", "a dictionary"])
def test_every_command_reports_a_flipped_bit(unskew, tmp_path, version, damaged):
    sound, source = tmp_path / "sound.parquet", tmp_path / "source.parquet"
    content = write(sound, data_page_version=version, use_dictionary=damaged == "a dictionary")
    unskew("debias", sound, "--label-column", "label", "--metrics", "none", "--out", tmp_path / "fitted")
    value = pq.read_table(sound)["vector"][1234].values.to_numpy().tobytes() if damaged == "a vector" else b"text1234"
    content[content.index(value)] ^= 1
    source.write_bytes(content)
    paths = {"sound": sound, "source": source, "eraser": tmp_path / "fitted/mp/eraser.safetensors"}

    for command in COMMANDS:
        error = unskew(*(word.format(out=tmp_path / "out", **paths) for word in command.split()), status=2).stderr
        assert "source.parquet" in error and "corrupt" in error and "checksum" in error, command
        assert not list(tmp_path.glob("out*")), command


def test_a_page_that_its_header_hides_is_not_left_out(unskew, tmp_path):
    """A checksum does not cover its page's header, where one bit turns a data page into an index page."""
    source = tmp_path / "texts.parquet"
    content = write(source, ["text"], use_dictionary=False, data_page_version="1.0")
    page_type = pq.read_metadata(source).row_group(0).column(0).data_page_offset + 1
    assert content[page_type] == 0
    content[page_type] ^= 2
    source.write_bytes(content)

    assert "corrupt" in unskew("embed", source, tmp_path / "out.parquet", "--bag-of-words", 2, status=2).stderr
