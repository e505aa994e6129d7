"""Who visits which place within the horizon."""

from typing import Any, ClassVar

import numpy as np

from nextplace.data.digest import hashed_ids
from nextplace.evaluation.intervals import Ratio
from nextplace.evaluation.protocols.anytime import AnytimeRules
from nextplace.evaluation.tasks.task import Task, by_equal_mass
from nextplace.log.stamps import ROW_MASK, stamps
from nextplace.models.contract import Ranking
from nextplace.models.forecasts import Forecaster
from nextplace.models.metrics import DEPTH
from nextplace.util.arrays import UNKNOWN, Bools, Floats, Ints, spans

SHORT_LIST = 10


class HorizonTask(Task):
    """A case is an active user at a moment. A forecast is a `Ranking` of up to DEPTH places for each."""

    name = "horizon"
    labels: ClassVar = {
        "average_precision": "average precision",
        "recall@10": "recall@10",
        "recall@100": "recall@100",
        "calibration_error": "calib. error",
        "expected_over_seen": "expected / seen",
    }
    headline, lower_is_better = "average_precision", False

    def _pose(self, times: Ints, rules: AnytimeRules) -> None:
        log = self.log
        moment, user = self._active(times, rules)
        recorded = self._recorded(moment, self.horizon)
        self.moment, self.subject = moment[recorded], user[recorded]
        first, stop = (
            log.by_user.count_before(self.subject, stamps(self.moment + later)) for later in (0, self.horizon)
        )
        pool, start, _ = log.by_user.lists
        case = np.repeat(np.arange(len(first)), stop - first)
        place = log.place[pool[spans(start[self.subject] + first, stop - first)] & ROW_MASK]
        self._open = np.append(log.places.closed != 1, False)  # by place, and UNKNOWN
        pairs = np.unique((case << 32 | place)[self._open[place]])
        self.visited: tuple[Ints, Ints] = pairs >> 32, pairs & 0xFFFFFFFF  # the true pairs: case and place

    def _outcomes(self) -> list[Any]:
        case, place = self.visited
        ids = hashed_ids(self.log.places.ids)[place]
        return [case, ids[np.lexsort((ids, case))]]

    def answer(self, model: Forecaster[Any]) -> Ranking:
        shape = len(self.moment), DEPTH
        lists = Ranking(np.empty(shape, np.int32), np.empty(shape, np.float32))
        for batch, queries in self.queries():
            lists.place[batch], lists.probability[batch] = model.rank(self.log, queries, DEPTH)
        return lists

    def ratios(self, forecast: Ranking) -> dict[str, Ratio]:
        case, rank, _, chance, hit = self._listed(forecast)
        true = self._by_case(self.visited[0])
        return {
            "average_precision": Ratio(self._by_case(case, precision_shares(chance, hit)), true),
            **{
                f"recall@{k}": Ratio(self._by_case(case[hit & (rank <= k)]) / true.clip(1), true.clip(max=1))
                for k in (SHORT_LIST, DEPTH)
            },
        }

    def checks(self, forecast: Ranking) -> dict[str, float | None]:
        *_, chance, hit = self._listed(forecast)
        gaps = np.abs(np.diff(by_equal_mass(chance, hit)))
        return {
            "calibration_error": float(gaps.mean()) if len(gaps) else None,
            "expected_over_seen": float(chance.sum() / hit.sum()) if hit.any() else None,
        }

    def calibration(self, forecast: Ranking) -> dict[str, Floats]:
        return {"Chance of a visit": by_equal_mass(*self._listed(forecast)[-2:])}

    def table(self, forecast: Ranking) -> tuple[Ints, dict[str, Any]]:
        case, rank, place, chance, hit = self._listed(forecast)
        return case, {"rank": rank, "place": place, "probability": chance, "visited": hit}

    def _listed(self, forecast: Ranking) -> tuple[Ints, Ints, Ints, Floats, Bools]:
        """Each listed place that is open: its case, rank, code and chance, and whether it was visited."""
        listed = (forecast.place != UNKNOWN) & self._open[forecast.place]
        case, place = np.nonzero(listed)[0], forecast.place[listed]
        hit = np.isin(case << 32 | place, self.visited[0] << 32 | self.visited[1], assume_unique=True)
        chance = forecast.probability[listed].astype(np.float64)
        return case, np.cumsum(listed, axis=1)[listed], place, chance, hit


def precision_shares(chance: Floats, hit: Bools) -> Floats:
    """Each pair's share in the sum of the precisions at the hits. Pairs of equal chance rank together.

    The share is the sum's derivative by the pair's weight. These add up to the sum, and resampling them gives
    the first-order effect of resampling the pairs, with no new sort.
    """
    level = np.unique(-chance, return_inverse=True)[1]
    hits = np.bincount(level, hit)
    above = np.cumsum(np.bincount(level))
    precision = np.cumsum(hits) / above
    gain, loss = (np.cumsum((hits / above * part)[::-1])[::-1] for part in (1, precision))
    shares: Floats = hit * (precision + gain)[level] - loss[level]
    return shares
