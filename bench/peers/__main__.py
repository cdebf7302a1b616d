"""Run one peer: `python -m bench.peers MODULE.FUNCTION ARGUMENT...`."""

import json
import os
import sys
from importlib import import_module

import pyarrow as pa

if __name__ == "__main__":
    pa.set_cpu_count(int(os.environ.get("OMP_NUM_THREADS", pa.cpu_count())))
    pa.array([0]).to_numpy()  # pyarrow imports pandas, if it is installed, on first use: keep that off the clock.
    module, function = sys.argv[1].split(".")
    json.dump(getattr(import_module(f"bench.peers.{module}"), function)(*sys.argv[2:]), sys.stdout)
