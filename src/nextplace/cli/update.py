"""`nextplace update`"""

from nextplace.cli.fit import SavedModel, model_among
from nextplace.cli.options import Files, ReadFlags, with_reading
from nextplace.util.terminal import counted


@with_reading
def update(model: SavedModel, files: Files, reading: ReadFlags) -> None:
    """Add check-ins to a saved model, with no retraining.

    Rows that it already has are skipped. FILE may be another saved model.
    """
    from nextplace import load
    from nextplace.predictor import store

    with store.LiveModel(model) as live:
        if other := model_among(files):
            batch = load(other).checkins
        else:
            batch = live.fitted.read(files, **reading.keywords)
        batch = reading.cut(batch)
        live.fitted.refuse_future(batch)
        [added] = live.update(batch)
        skipped = f", and skipped {len(batch) - added:,} that it had" if added < len(batch) else ""
        print(f"Added {counted(added, 'check-in')} to {model}{skipped}. It holds {len(live.fitted.log):,}.")
