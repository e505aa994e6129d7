"""Small made-up logs for tests."""

import numpy as np
import pandas as pd

START = pd.Timestamp("2024-03-04 08:00", tz="UTC")


def frame(user, place, hours, **columns):
    """Check-ins at places numbered from 0, which lie 300 m apart along a street, in four categories."""
    place = np.asarray(place)
    return pd.DataFrame(
        {
            "user": [f"u{number}" for number in np.broadcast_to(user, place.shape)],
            "place": [f"p{number}" for number in place],
            "time": START + pd.to_timedelta(np.round(np.asarray(hours) * 3600), unit="s"),
            "lat": 48.2 + place * 0.0027,
            "lon": 16.37,
            "category": [f"c{number % 4}" for number in place],
            "utc_offset_minutes": 60,
            **columns,
        }
    )


def rounds(users=12, steps=60):
    """Each user walks a round of three places of their own, over and over. No two rows share a time."""
    step, user = np.divmod(np.arange(users * steps), users)
    return frame(user, user * 3 + step % 3, step * 5 + user / 60)


def wandering(users=8, places=25, rows=300, seed=0):
    """Habits with noise, irregular gaps, and users and places that turn up late."""
    random = np.random.default_rng(seed)
    grown = np.linspace(0.5, 1, rows)
    user = (random.random(rows) * users * grown).astype(int)
    habit = (user * 2 + random.integers(3, size=rows)) % places
    place = np.where(random.random(rows) < 0.7, habit, (random.random(rows) * places * grown).astype(int))
    return frame(user, place, np.cumsum(random.uniform(0.1, 2.5, rows)))


def friends(users=8):
    return pd.DataFrame(
        {"user": [f"u{i}" for i in range(users - 1)], "friend": [f"u{i + 1}" for i in range(users - 1)]}
    )


def world(cities=3, users=8, rows=240, first=0):
    """Cities 10 degrees apart. In each, the last user also visits the next city's place 0, twice."""
    parts = []
    for city in range(first, first + cities):
        own = wandering(users, rows=rows, seed=city)
        own["user"] = [f"c{city}u{number % users}" for number in range(rows)]
        trip = frame(0, [0, 0], [100.5, 200.5]).assign(
            user=f"c{first + (city - first - 1) % cities}u{users - 1}"
        )
        own = pd.concat([own, trip])
        parts.append(own.assign(place=f"c{city}" + own.place, lon=own.lon + 10 * city))
    return pd.concat(parts).sort_values("time", kind="stable", ignore_index=True)
