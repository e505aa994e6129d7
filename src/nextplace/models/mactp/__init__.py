"""MACTP: multi-level attentive context-aware trajectory prediction."""

from collections.abc import Sequence

import numpy as np
import torch

from nextplace.log import Log, Queries
from nextplace.models.contract import Ranking
from nextplace.models.mactp.network import MactpNetwork
from nextplace.models.mactp.reasons import friends_reason, trip_reason, trips_of
from nextplace.models.mactp.settings import MactpSettings
from nextplace.models.neural import NeuralModel
from nextplace.util.arrays import UNKNOWN

EXPLAINED_AT_ONCE = 256


class Mactp(NeuralModel[MactpSettings]):
    settings_type = MactpSettings
    network_type = MactpNetwork
    network: MactpNetwork

    @torch.no_grad()
    def explain(self, log: Log, queries: Queries, ranking: Ranking, names: Sequence[str]) -> list[list[str]]:
        """The trips and friends that the attention fell on. It tells nothing of where a friend has been."""
        lists = ranking.place.tolist()
        reasons = [["" if place == UNKNOWN else "popular with everyone" for place in row] for row in lists]
        for batch in self.batcher(log, queries).in_order(EXPLAINED_AT_ONCE):
            encoding = self.network.encode_parts(batch)
            friends = self.network.friends(batch.target_user) if self.settings.social else None
            for target, query in enumerate(batch.queries):
                trips = trips_of(batch, target, encoding.segment_weights[target].tolist(), queries.history)
                about_friends = ""
                if friends is not None:
                    codes = self.network.vocabulary.user_code[np.asarray(friends[target].cpu())]
                    about_friends = friends_reason(
                        codes, encoding.friend_weights[target].tolist(), log.users.texts
                    )
                reasons[query] = [
                    "" if place == UNKNOWN else trip_reason(place, trips, names) + about_friends
                    for place in lists[query]
                ]
        return reasons
