"""`nextplace simulate`."""

from pathlib import Path
from typing import Annotated

import typer

from nextplace.cli.options import Seed
from nextplace.cli.outputs import check_outputs

CHUNK_ROWS = 1 << 19


def simulate(
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="FILE", help="The check-ins: .csv, .csv.gz or .parquet.")
    ],
    friends_out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the friendships.")
    ] = None,
    users: Annotated[int, typer.Option(metavar="N", help="How many people live in the city.")] = 300,
    places: Annotated[int, typer.Option(metavar="N", help="How many places it has.")] = 1500,
    checkins: Annotated[int, typer.Option(metavar="N", help="How many check-ins to write.")] = 30_000,
    seed: Seed = 0,
) -> None:
    """Write the check-ins of a simulated city. No real person is in it."""
    import numpy as np
    import pandas as pd

    from nextplace.data import simulation
    from nextplace.util.progress import notice
    from nextplace.util.writing import check_table_path, write_table

    check_outputs(check_table_path(path) for path in (output, friends_out) if path)
    city = simulation.simulate(users, places, checkins, seed)
    chunks = np.split(np.arange(len(city)), range(CHUNK_ROWS, len(city), CHUNK_ROWS))
    write_table((city.select(rows).to_frame() for rows in chunks), output)
    if friends_out:
        write_table(pd.DataFrame(city.user_ids(city.friends), columns=["user", "friend"]), friends_out)
    notice(f"Wrote {len(city):,} simulated check-ins to {output}.")
