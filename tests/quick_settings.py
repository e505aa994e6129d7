"""Settings under which each model learns a tiny log in about a second."""

QUICK = {
    "strnn": {"epochs": 3, "width": 16, "learning_rate": 0.03},
    "rnn-short": {"epochs": 3, "width": 32},
    "rnn-long": {"epochs": 3, "width": 32, "history": 4, "stride": 8},
    "deepmove": {"epochs": 4, "width": 32, "history": 16, "stride": 16, "learning_rate": 0.03},
    "plspl": {"epochs": 3, "width": 32, "history": 16, "learning_rate": 0.03},
    "stgn": {"epochs": 3, "width": 32, "history": 4, "stride": 4, "learning_rate": 0.03},
    "arnn": {"epochs": 3, "width": 32, "history": 8, "stride": 8},
    "geosan": {"epochs": 3, "tile_width": 8, "history": 4, "stride": 4},
    "drcf": {"epochs": 3, "learning_rate": 0.03},
    "cara": {"epochs": 3, "width": 16, "learning_rate": 0.05},
    "mactp": {"epochs": 2, "history": 8, "stride": 8, "place_width": 16, "walks": 1},
    "eagru": {"epochs": 4, "width": 16, "learning_rate": 0.03, "stride": 1},
    "ranker": {},
}
