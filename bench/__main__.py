"""Benchmarks and studies of the `unskew` command.

environment:
  UNSKEW          the binary (default: target/release/unskew)
  UNSKEW_SHARED   the folder with data/ and reference/ (default: ../shared)
  RSCRIPT         R with rsparse, for the GloVe row (default: Rscript)
  XDG_CACHE_HOME  prepared inputs and scratch files go in its unskew/bench (default: ~/.cache)
"""

import argparse
import os
import sys

from bench import compare, downstream, endpoint, growth, influence, methods, paper, scale, study
from bench.config import BenchError


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m bench", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    modules = {
        "compare": compare,
        "scale": scale,
        "growth": growth,
        "endpoint": endpoint,
        "methods": methods,
        "study": study,
        "paper": paper,
        "downstream": downstream,
        "influence": influence,
    }
    for name, module in modules.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        command.add_argument("--threads", type=int, default=os.cpu_count() or 1, help="default: one for each core")
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    args = parser.parse_args()
    try:
        return int(args.run(args))
    except BenchError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
