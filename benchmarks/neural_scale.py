"""Peak memory of a neural model on a simulated log with over 100,000 places.

python benchmarks/neural_scale.py mactp|eagru

Training is cut off after 20 seconds, since memory does not grow with further steps.
"""

import resource
import sys
from time import perf_counter

import nextplace

city = nextplace.simulate(users=22_000, places=400_000, checkins=1_300_000)
started = perf_counter()
predictor = nextplace.fit(city, model=sys.argv[1], settings={"max_seconds": 20})
fitted = perf_counter()
predictor.predict(list(city.users[:200]))
rate = 200 / (perf_counter() - fitted)
peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9  # Linux counts in KiB
print(f"{predictor}: fit {fitted - started:.0f} s, peak {peak_gb:.2f} GB, {rate:.0f} queries a second")
