"""An untrained network, and made-up histories to put to it."""

from dataclasses import replace

import numpy as np
import torch
from logs import frame, rounds

import nextplace
from nextplace.log import NO_TIME, Log
from nextplace.models import create
from nextplace.models.contract import Training
from nextplace.models.neural import Trainset, Vocabulary
from nextplace.models.neural.batches import Batcher

ROWS = rounds(users=4, steps=12)


class Bench:
    """Places go by the numbers in their ids, and `number` gives their rows in the network's tables."""

    def __init__(self, name, rows=ROWS, held_out=0, **settings):
        torch.manual_seed(0)
        model = create(name, {"tie_output": False, "popularity_prior": False, **settings})
        self.checkins = nextplace.read(rows)
        self.log = Log(self.checkins)
        order = np.arange(len(rows))
        training = Training(self.log, order >= len(rows) - held_out, order >= 0)
        self.vocabulary = Vocabulary.of(training)
        self.trainset = Trainset.of(training, self.vocabulary)
        self.network = model.network_type(model.settings, self.vocabulary)
        self.network.prepare(self.trainset)
        self.network.initialise(self.trainset)
        self.network.eval().requires_grad_(False)
        self.everywhere = torch.arange(1, self.vocabulary.rows("place"))[None]

    def number(self, place):
        codes = self.log.catalogue.ids.find(np.array([f"p{place}"], object))
        return int(self.vocabulary.place_numbers(codes)[0])

    def batch(self, places, hours=None, user=1, ends=None):
        """A history, an hour apart unless told, asked about after each of its first `ends` check-ins."""
        log = Log(self.checkins)
        log.append(nextplace.read(frame(999, places, np.arange(len(places)) if hours is None else hours)))
        ends = np.array(ends or [len(places)])
        queries = log.ask(np.full(len(ends), len(log.users) - 1, np.int32), np.full(len(ends), NO_TIME))
        queries = queries._replace(stop=queries.start + ends)
        (batch,) = Batcher(
            log, queries, self.vocabulary, self.network.settings, torch.device("cpu")
        ).in_order(99)
        return replace(batch, user=torch.full_like(batch.user, user))

    def score(self, batch, places=None):
        return self.network.score(self.network.encode(batch), self.everywhere if places is None else places)

    def __call__(self, *history, **options):
        """The scores of all places after a history."""
        return self.score(self.batch(*history, **options))[0]


def same(one, other):
    return torch.allclose(one, other, atol=2e-6)
