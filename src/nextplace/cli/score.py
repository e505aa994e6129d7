"""`nextplace score`"""

import json

from nextplace.cli.options import AsJson, Files, ReadFlags, with_reading
from nextplace.cli.saved import SavedModel, to_ask


@with_reading
def score(model: SavedModel, files: Files, reading: ReadFlags, as_json: AsJson = False) -> None:
    """Show how well a saved model predicted check-ins that it has not taken in, beside counting.

    The model is not changed. Run this before `nextplace update`, since rows that it holds are left out.
    """
    from nextplace.predictor import scoring

    found = scoring.score(to_ask(model)._shards, files, reading.keywords, reading.area)
    print(json.dumps(found.to_dict(), indent=2) if as_json else found)
