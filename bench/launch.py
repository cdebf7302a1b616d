"""Run a command, and print its exit status, seconds, CPU seconds, peak resident bytes and output as JSON.

Linux starts a child's peak at its parent's, so commands are measured from this small process, not from the
harness with its matrices.
"""

import json
import resource
import subprocess
import sys
import time

if __name__ == "__main__":
    start = time.perf_counter()
    child = subprocess.run(sys.argv[1:], capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - start
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    json.dump([child.returncode, seconds, used.ru_utime + used.ru_stime, peak, child.stdout, child.stderr], sys.stdout)
