"""Distances on the globe."""

import numpy as np

from nextplace.util.arrays import Floats

EARTH_RADIUS_KM = 6371.0088


def haversine_km(lat: Floats | float, lon: Floats | float, to_lat: Floats, to_lon: Floats) -> Floats:
    """Great-circle distances between positions in degrees. NaN where either is unknown."""
    north, east = np.radians(to_lat - lat), np.radians(to_lon - lon)
    parallels = np.cos(np.radians(lat)) * np.cos(np.radians(to_lat))
    half_chord = np.sqrt(np.sin(north / 2) ** 2 + parallels * np.sin(east / 2) ** 2)
    km: Floats = 2 * EARTH_RADIUS_KM * np.arcsin(np.minimum(half_chord, 1))
    return km


def points_km(lat: Floats, lon: Floats) -> Floats:
    """Positions as [n, 3] points in km from the Earth's centre.

    The straight line between two points is within 0.1% of their great-circle distance up to 1,000 km, needs
    no trigonometry, and has no seam at the poles or the date line.
    """
    north, east = np.radians(lat), np.radians(lon)
    axes = [np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
    points: Floats = EARTH_RADIUS_KM * np.stack(axes, axis=-1)
    return points
