"""Settings under which each model learns a tiny log in about a second."""

QUICK = {
    "ranker": {},
}
