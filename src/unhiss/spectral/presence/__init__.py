"""Models of speech presence: each gives the probability that a bin holds speech."""

from unhiss.spectral.presence.cepstral import CepstralPresence
from unhiss.spectral.presence.cohen import Cohen
from unhiss.spectral.presence.fixed_priors import FixedPriors
from unhiss.spectral.presence.model import PresenceModel
from unhiss.spectral.presence.priors import Fixed, GlobalSoftDecision, Malah, Soon

__all__ = [
    "CepstralPresence",
    "Cohen",
    "Fixed",
    "FixedPriors",
    "GlobalSoftDecision",
    "Malah",
    "PresenceModel",
    "Soon",
]
