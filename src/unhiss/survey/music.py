"""From the listener's frames to stretches of music."""

import numpy as np
from scipy.special import logit

from unhiss.base.samples import Array
from unhiss.base.times import Stretch
from unhiss.survey.listener import Heard

SHORTEST_S = 2.5  # a jingle of 3 s is heard a little shorter
_EVEN_ODDS, _SWITCH_COST = 0.4, 12.0
_EDGE_S = 0.7  # a stretch this near an end of the recording reaches it
_FAR_DB = 16.0  # music this far under the talkers is behind them, even in a pause
_LEAST_SPEECH_S = 2.0


def foreground(heard: Heard) -> list[Stretch]:
    """Music that nobody talks over: an intro, a jingle, a song."""
    stretches = _stretches(heard.foreground, heard.frame_s)
    is_speech = heard.is_speech & ~covered(stretches, heard)
    if is_speech.sum() * heard.frame_s < _LEAST_SPEECH_S:
        return stretches
    least = (heard.power * heard.speech_share)[is_speech].mean() * 10 ** (-_FAR_DB / 10)
    return [each for each in stretches if heard.power[covered([each], heard)].mean() > least]


def beds(heard: Heard) -> list[Stretch]:
    """Stretches of any deliberate music that reach well beyond its foreground parts."""
    is_foreground = covered(foreground(heard), heard)
    stretches = _stretches(heard.music, heard.frame_s)
    return [
        each
        for each in stretches
        if (covered([each], heard) & ~is_foreground).sum() * heard.frame_s > SHORTEST_S
    ]


def covered(stretches: list[Stretch], heard: Heard) -> Array:
    """A mask of frames."""
    mask = np.zeros(len(heard.power), bool)
    for start, stop in stretches:
        mask[round(start / heard.frame_s) : round(stop / heard.frame_s)] = True
    return mask


def _stretches(probabilities: Array, frame_s: float) -> list[Stretch]:
    """The likeliest path between music and none, where each switch has a cost (Viterbi's algorithm)."""
    if not (probabilities > _EVEN_ODDS).any():
        return []
    lead, leads = 0.0, []  # how far the best path that ends in music is ahead of the other
    for evidence in np.clip(logit(probabilities) - logit(_EVEN_ODDS), -3, 3).tolist():
        leads.append(lead := min(max(lead, -_SWITCH_COST), _SWITCH_COST) + evidence)
    path, is_music = [], lead > 0
    for lead in reversed(leads):
        path.append(is_music := lead > 0 if abs(lead) > _SWITCH_COST else is_music)
    edges = np.flatnonzero(np.diff(path[::-1], prepend=False, append=False)).reshape(-1, 2) * frame_s
    end_s = len(path) * frame_s
    return [
        (0.0 if start < _EDGE_S else start, end_s + frame_s if stop > end_s - _EDGE_S else stop)
        for start, stop in edges.tolist()
        if stop - start >= SHORTEST_S
    ]
