"""Time `nextplace simulate` at 10 million check-ins, and `nextplace demo` on its first and second run.

python benchmarks/simulate_and_demo.py [simulate] [demo]

Each is a whole process. The demo starts with an empty cache, so its first run compiles everything.
"""

import os
import subprocess
import sys
import tempfile
import time

COMMAND = [sys.executable, "-c", "from nextplace.cli import main; main()"]
SIZES = ["--users", "100000", "--places", "1000000", "--checkins", "10000000"]
RUNS = {
    "simulate": {f"to {kind}": ["simulate", "-o", f"city.{kind}", *SIZES] for kind in ("parquet", "csv")},
    "demo": {"first run": ["demo"], "second run": ["demo"]},
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"NUMBA_CACHE_DIR": folder}
        for name in sys.argv[1:] or RUNS:
            for label, arguments in RUNS[name].items():
                started = time.monotonic()
                child = subprocess.Popen(
                    COMMAND + arguments, cwd=folder, env=environment, stdout=subprocess.DEVNULL
                )
                _, status, usage = os.wait4(child.pid, 0)
                if status:
                    sys.exit(f"{name} failed.")
                print(
                    f"{name}, {label}: {time.monotonic() - started:.1f} s, "
                    f"{usage.ru_utime + usage.ru_stime:.1f} CPU-s, {usage.ru_maxrss / 1e6:.2f} GB"
                )
