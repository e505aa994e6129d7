"""PLSPL (Wu et al., TKDE 2020): each user has their own mix of one long-term and two short-term branches."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from nextplace.models.baselines.recurrent import RecurrentSettings, session_state, small_embedding
from nextplace.models.neural import (
    AS_PUBLISHED,
    Batch,
    Decay,
    EmbeddingTable,
    Network,
    NeuralModel,
    OutputLayer,
    Rate,
    Share,
    State,
    Vocabulary,
    Width,
    masked_softmax,
)


class PlsplSettings(RecurrentSettings):
    PAPER: ClassVar[Mapping[str, Any]] = {
        **AS_PUBLISHED,
        "place_width": 300,
        "category_width": 100,
        "user_width": 50,
        "time_width": 20,
        "width": 128,
        "dropout": 0,
        "keys_start_at_one": True,
        "history": 256,
        "learning_rate": 1e-3,
        "batch": 32 * 19,  # 32 blocks of 19 targets
        "stride": 19,
        "epochs": 25,
    }

    category_width: Width = 16
    """The width of a category's vector."""
    user_width: Width = 32
    """The width of a user's vector."""
    keys_start_at_one: bool = False
    """Start the long-term attention's weights at 1, as the authors' code does."""
    history: Width = 64
    stride: Width = 64
    learning_rate: Rate = 0.012
    weight_decay: Decay = 0.033
    final_rate: Rate = 0.12
    width: Width = 32
    place_width: Width = 128
    dropout: Share = 0.63


class PlsplNetwork(Network[PlsplSettings]):
    def __init__(self, settings: PlsplSettings, vocabulary: Vocabulary) -> None:
        super().__init__(settings, vocabulary)
        self.places = EmbeddingTable(vocabulary, "place", settings.place_width)
        self.users = EmbeddingTable(vocabulary, "user", settings.user_width)
        self.hours, self.weekdays = small_embedding(24, settings.time_width), small_embedding(7, 7)
        self.dropout = nn.Dropout(settings.dropout)
        subjects = [settings.place_width]  # what each short-term branch reads
        if vocabulary.has_categories:
            self.categories = EmbeddingTable(vocabulary, "category", settings.category_width)
            subjects.append(settings.category_width)

        long_width = sum(subjects) + settings.time_width + 7
        self.keys = nn.Linear(long_width, settings.user_width)  # A_p, A_c and A_t side by side
        if settings.keys_start_at_one:
            nn.init.ones_(self.keys.weight)
            nn.init.ones_(self.keys.bias)
        extra = settings.user_width + settings.time_width
        self.layers = nn.ModuleList(
            nn.LSTM(width + extra, settings.width, batch_first=True) for width in subjects
        )
        widths = [settings.width] * len(subjects) + [long_width]
        self.outputs = nn.ModuleList(
            OutputLayer(vocabulary, settings, width, self.places) for width in widths
        )
        self.leanings = EmbeddingTable(vocabulary, "user", len(subjects), std=0)  # see `mixture`

    def mixture(self, users: Tensor) -> Tensor:
        """Alpha, beta where there are categories, and the long-term rest, which starts at a half."""
        short = self.leanings(users) + 0.5 / len(self.layers)
        return torch.cat([short, 1 - short.sum(-1, keepdim=True)], -1)

    def encode(self, batch: Batch) -> State:
        user, hours = self.users(batch.user)[:, None], self.hours(batch.clock.hour)
        subjects = [self.places(batch.place)]
        if self.vocabulary.has_categories:
            subjects.append(self.categories(batch.category))
        context = torch.cat([user.expand(-1, hours.shape[1], -1), hours], -1)
        features = [
            session_state(layer, torch.cat([subject, context], -1), batch)  # type: ignore[arg-type]
            for layer, subject in zip(self.layers, subjects, strict=True)
        ]

        checkins = torch.cat([*subjects, hours, self.weekdays(batch.clock.weekday)], -1)
        weights = masked_softmax(user @ torch.relu(self.keys(checkins)).mT, batch.before_session)
        features.append(batch.at_targets(weights @ checkins))
        return self.mixture(batch.target_user), *map(self.dropout, features)

    def score(self, state: State, places: Tensor) -> Tensor:
        mixture, *features = state
        branches = zip(mixture.T[..., None], self.outputs, features, strict=True)
        first, *others = (share * output(feature, places) for share, output, feature in branches)
        scores: Tensor = sum(others, first)
        return scores


class Plspl(NeuralModel[PlsplSettings]):
    settings_type = PlsplSettings
    network_type = PlsplNetwork
