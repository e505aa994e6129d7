"""`nextplace score`"""

import json

from nextplace.cli.fit import SavedModel
from nextplace.cli.options import AsJson, Files, ReadFlags, with_reading


@with_reading
def score(model: SavedModel, files: Files, reading: ReadFlags, as_json: AsJson = False) -> None:
    """Show how well a saved model predicted check-ins that it has not taken in, beside counting.

    The model is not changed. Run this before `nextplace update`, since rows that it holds are left out.
    """
    from nextplace import load

    predictor = load(model)
    found = predictor.score(reading.cut(predictor.fitted.read_next(files, **reading.keywords)))
    print(json.dumps(found.to_dict(), indent=2) if as_json else found)
