"""The figures that the papers print. They come from other data, so they are a guide and not a target."""

import re
from collections.abc import Mapping
from typing import NamedTuple

MACTP_METRICS = ("acc@1", "acc@5", "acc@10", "ndcg@1", "ndcg@5", "ndcg@10")
EAGRU_SAMPLE = 100
"""How many unvisited places GTCI-EAGRU's figures rank the true one against."""

_GENERIC = "(gowalla|foursquare|brightkite|loc|data|data ?set|check ?ins?|visits|sample|city|all|full)"


class PublishedFigures(NamedTuple):
    name: str
    pattern: str  # finds the names of files that hold data of this kind
    statistics: Mapping[str, int]
    figures: Mapping[str, tuple[float, ...]]  # by model, in the order of the paper's metrics


MACTP = (  # Tables 1 to 4
    PublishedFigures(
        "Gowalla-LA",
        rf"\blos ?angeles\b|^({_GENERIC} )*la( {_GENERIC})*$",  # not La Paz, nor Shangri-La
        {"users": 1057, "places": 10_657},
        {
            "markov": (0.0774, 0.1833, 0.2405, 0.0774, 0.1047, 0.1214),
            "rnn-short": (0.0996, 0.1619, 0.1883, 0.0996, 0.1336, 0.1420),
            "rnn-long": (0.1206, 0.2024, 0.2383, 0.1206, 0.1634, 0.1749),
            "deepmove": (0.1449, 0.2567, 0.3103, 0.1449, 0.2052, 0.2225),
            "plspl": (0.1431, 0.2648, 0.3194, 0.1431, 0.2087, 0.2267),
            "mactp": (0.1521, 0.2707, 0.3209, 0.1521, 0.2136, 0.2298),
        },
    ),
    PublishedFigures(
        "Gowalla-Houston",
        "houston",
        {"users": 821, "places": 10_282},
        {
            "markov": (0.1114, 0.2095, 0.2470, 0.1114, 0.1189, 0.1246),
            "rnn-short": (0.1066, 0.1745, 0.1966, 0.1066, 0.1417, 0.1487),
            "rnn-long": (0.1249, 0.2115, 0.2514, 0.1249, 0.1702, 0.1830),
            "deepmove": (0.1437, 0.2492, 0.2939, 0.1437, 0.1998, 0.2142),
            "plspl": (0.1404, 0.2531, 0.3026, 0.1404, 0.2013, 0.2183),
            "mactp": (0.1613, 0.2744, 0.3266, 0.1613, 0.2198, 0.2367),
        },
    ),
    PublishedFigures(
        "Foursquare-NYC",
        r"\b(nyc|new ?york)\b",
        {"users": 1082, "places": 34_440},
        {
            "markov": (0.1228, 0.2526, 0.3178, 0.1228, 0.1204, 0.1141),
            "rnn-short": (0.0976, 0.1951, 0.2262, 0.0976, 0.1495, 0.1596),
            "rnn-long": (0.1179, 0.2374, 0.2758, 0.1179, 0.1817, 0.1942),
            "deepmove": (0.1453, 0.2756, 0.3087, 0.1453, 0.2159, 0.2267),
            "plspl": (0.1468, 0.2937, 0.3349, 0.1468, 0.2203, 0.2358),
            "mactp": (0.1653, 0.3445, 0.4062, 0.1653, 0.2584, 0.2784),
        },
    ),
)

EAGRU = (  # Tables 3 and 5: Acc@10
    PublishedFigures(
        "Brightkite",
        "brightkite",
        {"users": 915, "check-ins": 676_721, "places": 7527},
        {"stgn": (0.2020,), "geosan": (0.6425,), "drcf": (0.7363,), "cara": (0.7385,), "eagru": (0.9751,)},
    ),
    PublishedFigures(
        "Gowalla",
        "gowalla",
        {"users": 1047, "check-ins": 614_340, "places": 5011},
        {"stgn": (0.5231,), "arnn": (0.2336,), "geosan": (0.6028,), "eagru": (0.9606,)},
    ),
    PublishedFigures(
        "Foursquare",
        "foursquare|tsmc",
        {"users": 615, "check-ins": 108_195, "places": 19_245},
        {
            "stgn": (0.3017,),
            "arnn": (0.4285,),
            "geosan": (0.4867,),
            "drcf": (0.8805,),
            "cara": (0.8851,),
            "eagru": (0.8901,),
        },
    ),
)


def counterpart(name: str, among: tuple[PublishedFigures, ...]) -> PublishedFigures | None:
    """The paper's data set that a name suggests."""
    words = re.sub(r"[\W\d_]+", " ", name.lower()).strip()
    return next((each for each in among if re.search(each.pattern, words)), None)
