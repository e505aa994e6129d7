"""MACTP: multi-level attentive context-aware trajectory prediction."""

from nextplace.models.mactp.network import MactpNetwork
from nextplace.models.mactp.settings import MactpSettings
from nextplace.models.neural import NeuralModel


class Mactp(NeuralModel[MactpSettings]):
    settings_type = MactpSettings
    network_type = MactpNetwork
    network: MactpNetwork
