"""The model contract, kept once for every network."""

from functools import partial
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from nextplace.log import NO_TIME, Log, Queries
from nextplace.models.contract import EVERYWHERE, Model, Ranking, Scope, Training
from nextplace.models.neural.batches import Batch, Batcher
from nextplace.models.neural.fitting import fit_network
from nextplace.models.neural.hardware import CPU, own_random_state, repeatable
from nextplace.models.neural.layers import AdjacencyLists, EmbeddingTable
from nextplace.models.neural.network import Network, SettingsType
from nextplace.models.neural.ranking import NewPlaces, RankingBuilder
from nextplace.models.neural.trainer import TrainingRecord
from nextplace.models.neural.validation import batch_size
from nextplace.models.neural.vocabulary import Vocabulary
from nextplace.util.arrays import Arrays, Bools, Ints, renumbering

SHORTLIST_COPIES = 16
"""A shortlisted candidate takes about this many times the memory of a plain score."""


class NeuralModel(Model[SettingsType]):
    """A model made of a `Network`. A subclass sets `settings_type` and `network_type`, and nothing else.

    Rules for what the fit did not see:

    - A new user, like a raw history, is read as the mean user with that history.
    - A new place in a history has a zero vector, but its time, position and category count.
    - A new place is recommended only after a refit, unless the network has `score_new_places`.
    - A query without any history gets the places most visited in training.

    Example:
        >>> import nextplace
        >>> from nextplace.log import Log
        >>> from nextplace.models.contract import Training
        >>> from nextplace.models.neural import EmbeddingTable, Network, NeuralModel, NeuralSettings
        >>> class LastPlaceNetwork(Network):
        ...     def __init__(self, settings, vocabulary):
        ...         super().__init__(settings, vocabulary)
        ...         self.places = EmbeddingTable(vocabulary, "place", 8)
        ...
        ...     def encode(self, batch):
        ...         return (self.places(batch.at_targets(batch.place)),)
        ...
        ...     def score(self, state, places):
        ...         return (state[0][:, None] * self.places(places)).sum(-1)
        >>> class LastPlace(NeuralModel):
        ...     settings_type, network_type = NeuralSettings, LastPlaceNetwork
        >>> log = Log(nextplace.simulate(users=5, places=20, checkins=200))
        >>> model = LastPlace(NeuralSettings(epochs=1))
        >>> model.fit(Training.on(log))
        >>> model.rank(log, log.ask(log.user[:2]), k=3).place.shape
        (2, 3)
    """

    network_type: ClassVar[type[Network[Any]]]
    network: Network[SettingsType]
    record: TrainingRecord  # of the run that left out the validation rows
    temperatures: list[float]  # without a target time, and with one
    coverage: float

    def fit(self, training: Training) -> None:
        self.network, (self.record, calibration) = fit_network(self.network_type, self.settings, training)
        *self.temperatures, self.coverage = calibration

    def rank(self, log: Log, queries: Queries, k: int, scope: Scope = EVERYWHERE) -> Ranking:
        network, vocabulary, retriever = self.network, self.network.vocabulary, self.network.retriever
        builder = RankingBuilder(log, queries, k, scope, vocabulary)
        places, device = vocabulary.rows("place") - 1, network.place_point.device
        if not places:
            return builder.ranking

        def tempered(batch: Batch, scores: Tensor) -> Tensor:
            time_known = (queries.at[batch.queries] != NO_TIME).astype(int)
            return scores.cpu() / torch.tensor(self.temperatures)[time_known, None]

        def logits(batch: Batch, candidates: Ints) -> Tensor:
            return tempered(batch, network.scores(batch, torch.as_tensor(candidates, device=device)))

        size = scored_together = batch_size(places)
        if retriever:
            beside = k if scope.among is None else scope.among.shape[1]
            scored_together = batch_size(SHORTLIST_COPIES * (retriever.size + beside))
        with repeatable(device):
            for batch in self.batcher(log, queries).in_order(scored_together):
                if retriever:
                    builder.add_shortlisted(batch.queries, retriever, partial(logits, batch), self.coverage)
                else:
                    scores, by_step = network.all_scores(batch)
                    codes = batch.place_code[batch.window].cpu().numpy()
                    new = None if by_step is None else NewPlaces(codes, tempered(batch, by_step))
                    builder.add(batch.queries, tempered(batch, scores), self.coverage, new)
        no_history = np.flatnonzero(queries.stop == queries.start)
        for which in (no_history[start : start + size] for start in range(0, len(no_history), size)):
            popularity = torch.from_numpy(vocabulary.log_popularity[1:])
            builder.add(which, popularity.expand(len(which), -1), self.coverage)
        return builder.ranking

    def batcher(self, log: Log, queries: Queries) -> Batcher:
        return Batcher(log, queries, self.network.vocabulary, self.settings, self.network.place_point.device)

    def forget(self, users: Bools, places: Bools) -> None:
        vocabulary, kept = self.network.vocabulary.restrict(users, places)
        weights = self._weights()
        for name, module in self.network.named_modules(remove_duplicate=False):
            if isinstance(module, EmbeddingTable):
                weights[f"{name}.weight"] = weights[f"{name}.weight"][torch.from_numpy(kept[module.axis])]
            elif isinstance(module, AdjacencyLists):
                lists = renumbering(kept[module.axis])[weights[f"{name}.lists"].numpy()[kept[module.axis]]]
                # Closing the gaps leaves no sign of who was linked to the forgotten.
                order = np.argsort(lists <= 0, axis=1, kind="stable")
                weights[f"{name}.lists"] = torch.from_numpy(np.take_along_axis(lists.clip(0), order, axis=1))
        self._rebuild(vocabulary, weights)

    def arrays(self) -> Arrays:
        weights = self._weights()
        return {
            **{f"vocabulary.{name}": array for name, array in vars(self.network.vocabulary).items()},
            **{f"network.{name}": weights[name].numpy().copy() for name in self._distinct(self.network)},
            "calibration": np.array([*self.temperatures, self.coverage]),
        }

    def restore(self, arrays: Arrays) -> None:
        def part(prefix: str) -> Arrays:
            return {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}

        weights = {name: torch.tensor(array) for name, array in part("network.").items()}
        self._rebuild(Vocabulary(**part("vocabulary.")), weights)
        *self.temperatures, self.coverage = arrays["calibration"].tolist()

    def _weights(self) -> dict[str, Tensor]:
        return {name: value.to(CPU) for name, value in self.network.state_dict().items()}

    def _rebuild(self, vocabulary: Vocabulary, weights: dict[str, Tensor]) -> None:
        with own_random_state():
            network = self.network_type(self.settings, vocabulary)
        shared = self._distinct(network)
        added = {
            name: value
            for name, value in network.state_dict().items()
            if name.startswith(network.added_weights)
        }
        weights = {name: torch.zeros_like(value) for name, value in added.items()} | weights
        network.load_state_dict({alias: weights[name] for name in shared for alias in shared[name]})
        network.prepare_to_predict()
        self.network = network

    @staticmethod
    def _distinct(network: Network[Any]) -> dict[str, list[str]]:
        """The names of the weights, each with all the names under which layers share it."""
        names: dict[int, list[str]] = {}
        for name, value in network.state_dict(keep_vars=True).items():
            names.setdefault(id(value), []).append(name)
        return {shared[0]: shared for shared in names.values()}
