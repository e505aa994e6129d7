"""trackintel's side of `versus-trackintel`: python trackintel_stays.py FIXES STAYS. It prints CPU seconds."""

import sys
import time
import warnings

import geopandas
import pandas as pd
import trackintel

warnings.simplefilter("ignore")
rows = pd.read_csv(sys.argv[1])
fixes = trackintel.Positionfixes(
    {"user_id": rows.uid, "tracked_at": pd.to_datetime(rows.datetime, utc=True)},
    geometry=geopandas.points_from_xy(rows.lng, rows.lat, crs=4326),
)
started = time.process_time()
_, stays = fixes.generate_staypoints(
    dist_threshold=100, time_threshold=10, gap_threshold=1e6, include_last=True
)
print(time.process_time() - started)
start, end = (stays[name].dt.as_unit("s").astype("int64") for name in ("started_at", "finished_at"))
found = {"user": stays.user_id, "start": start, "end": end, "lat": stays.geometry.y, "lon": stays.geometry.x}
pd.DataFrame(found).to_csv(sys.argv[2], index=False)
