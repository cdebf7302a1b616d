"""Benchmarks and studies of the `unskew` command. Run `python -m bench --help` from the repository root."""
