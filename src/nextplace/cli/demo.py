"""`nextplace demo`."""

from importlib.util import find_spec
from pathlib import Path

from nextplace.cli.delivery import FORMATS
from nextplace.cli.forecast import WHEN_FORMATS
from nextplace.cli.options import Seed
from nextplace.errors import NextplaceError

REPORT, MODEL = Path("nextplace-demo.html"), Path("nextplace-demo.model")


def demo(seed: Seed = 0) -> None:
    """Backtest on a simulated city, ask where, when and who, and write a report and a model."""
    import numpy as np
    import pandas as pd

    import nextplace
    from nextplace.data.simulation import UTC_OFFSET_MINUTES
    from nextplace.util.tables import aligned

    city = nextplace.simulate(users=150, places=800, checkins=12_000, seed=seed)
    print(f"A simulated city: {len(city):,} check-ins by {len(city.users):,} people.")
    print("\n1. Backtest: learn from the first 80% of the log, then predict each later visit.\n", flush=True)
    result = nextplace.evaluate(city, time_known=True, seed=seed)
    print(result)

    user = city.users[np.bincount(city.user_code).argmax()]
    latest = pd.Timestamp(city.time[-1], unit="s") + pd.Timedelta(minutes=UTC_OFFSET_MINUTES)
    lunch = latest.normalize() + pd.Timedelta("1 day 12:30:00")
    print(f"\n2. Fit on the whole log. Where will {user} be on {lunch:%A %Y-%m-%d at %H:%M}?\n", flush=True)
    predictor = nextplace.fit(city, seed=seed)
    places = predictor.predict(user=user, at=lunch.to_pydatetime(), k=5, explain=True)
    print(aligned(places[["rank", "name", "probability", "reason"]], FORMATS))

    print(f"\n3. When will {user} next check in? From low to high is an 80% interval.\n")
    print(aligned(predictor.when(user)[["median", "low", "high", "within_day"]], WHEN_FORMATS))

    busiest = np.bincount(city.place_code).argmax()
    print(f"\n4. Who will come to {city.places.name[busiest]} in the next 7 days?\n")
    print(aligned(predictor.audience(city.places.ids[busiest], horizon="7d", n=5), FORMATS))

    print("\n5. Look closer.\n")
    try:
        nextplace.write_report(
            result,
            REPORT,
            title="Backtest on a simulated city",
            source=f"A simulated city of {len(city):,} check-ins",
        )
        print(f"The report: open {REPORT} in a browser.")
    except NextplaceError as error:
        print(f"Skipped the report. {error}")
    predictor.save(MODEL)
    print(f"The model:  nextplace predict {MODEL} --user {user} --explain")
    print(f"The map:    nextplace serve {MODEL}, then open the address that it prints.")
    if find_spec("fastapi") is None:
        print('The map needs an extra. In the nextplace checkout, run: pip install ".[serve]"')
