"""Queries a second in batches. `scale` runs it as a program, with any version of nextplace."""

import sys
import time

import nextplace


def queries_a_second(predictor: nextplace.Predictor, seconds: float = 2) -> float:
    next(predictor.predict_batches())  # loads the kernels
    started, queries = time.perf_counter(), 0
    while time.perf_counter() - started < seconds:
        queries += sum(int((table["rank"] == 1).sum()) for table in predictor.predict_batches())
    return queries / (time.perf_counter() - started)


if __name__ == "__main__":
    print(f"{queries_a_second(nextplace.load(sys.argv[1])):,.0f}")
