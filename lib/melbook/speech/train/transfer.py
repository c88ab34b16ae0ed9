"""Carry a trained model's weights over to one with more symbols, other speakers or another sample rate."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from melbook.features.mel import MelSettings
from melbook.speech.models.aligner import STATES
from melbook.speech.models.base import SpeechModel
from melbook.speech.models.duration import DurationModel
from melbook.text.ipa import nearest_sound

Weights = dict[str, Tensor]
Rows = Sequence[int | list[int] | None]
_TRAITS = "vectors.weight colours levels profiles noises echoes clarities bandwidths synthetic tongues".split()  # noqa: SIM905
_PER_SPEAKER = ("speakers.table.weight", *(f"traits.{name}" for name in _TRAITS))
_PER_SYMBOL = {"embedding.weight": 1, "endings.weight": 1, "aligner.counts": STATES, "aligner.moments": STATES}
_NEW_SOUND_FRAMES = 20.0  # how much a new sound's borrowed statistics count in the aligner


def nearest_symbols(old: SpeechModel, new: SpeechModel) -> dict[str, str | None]:
    """For each symbol that only `new` has, the one of `old` from which it starts. Letters have no near ones."""
    known, tokenizer = old.spec.tokenizer.symbols, new.spec.tokenizer
    added = tokenizer.symbols[len(known) :]
    return {symbol: nearest_sound(symbol, known) if tokenizer.mode == "espeak" else None for symbol in added}


def _with_new_symbols(weights: Weights, old: SpeechModel, new: SpeechModel) -> Weights:
    """The old symbols keep their rows. A new one copies its nearest's, or else keeps its random start."""
    known, fresh = old.spec.tokenizer.symbols, new.state_dict()
    grown = {}
    for name, rows in _PER_SYMBOL.items():
        if name in weights:
            table = fresh[name].clone().unflatten(0, (-1, rows))
            table[: len(known)] = weights[name].unflatten(0, (-1, rows))
            for row, near in enumerate(nearest_symbols(old, new).values(), len(known)):
                if near:
                    table[row] = table[known.index(near)]
            grown[name] = table.flatten(0, 1)
    if "aligner.counts" in grown:
        first = len(known) * STATES
        share = _NEW_SOUND_FRAMES / grown["aligner.counts"][first:].clamp(min=_NEW_SOUND_FRAMES)
        grown["aligner.counts"][first:] *= share
        grown["aligner.moments"][first:] *= share
    return weights | grown


def _with_new_speakers(weights: Weights, new: SpeechModel, rows: Rows) -> Weights:
    """`rows` has each speaker's place in the old model, or several to mix. One with None starts as the average."""
    has_styles = isinstance(new, DurationModel) and new.options.speaker_styles  # there, zeros stand for a new one
    changed = {name: value for name, value in weights.items() if name not in _PER_SPEAKER}
    for name, fresh in new.state_dict().items():
        if name in _PER_SPEAKER and (name in weights or name == "speakers.table.weight"):
            table = weights.get(name, torch.zeros_like(fresh[:1]))  # a lone speaker has no vector
            newcomer = fresh[0] if has_styles and name == "traits.vectors.weight" else table.mean(dim=0)
            places = (None if row is None else torch.tensor(row).view(-1) for row in rows)
            changed[name] = torch.stack([newcomer if each is None else table[each].mean(dim=0) for each in places])
    vectors = weights.get("speakers.table.weight")
    if vectors is not None and "speakers.table.weight" not in changed and isinstance(new, DurationModel):
        # This model adds the vector to each symbol's, so one speaker's can move in there.
        own = vectors if rows[0] is None else vectors[torch.tensor(rows[0]).view(-1)]
        changed["embedding.weight"] = changed["embedding.weight"] + own.mean(dim=0)
    return changed


def _with_new_bands(weights: Weights, old: MelSettings, new: MelSettings) -> Weights:
    """Between the duration model's 16 and 24 kHz mels. Bands above 8 kHz go, or start as the last whole one below."""
    bands = torch.arange(new.n_mels)
    if new.n_mels > old.n_mels:
        bands[old.n_mels - 3 :] = old.n_mels - 4  # a 16 kHz recording fades out in its top bands
    by_band = ("mel_mean", "traits.colours", "traits.noises")
    changed: Weights = {name: weights[name][..., bands] for name in by_band if name in weights}
    # A longer window sums more. Where a speaker's colour can take that shift, the aligner's statistics stay true.
    for name in [name for name in by_band[1:] if name in weights] or ["mel_mean"]:
        changed[name] = changed[name] + math.log(new.sample_rate / old.sample_rate)
    for name in ("mel_head.weight", "mel_head.bias"):
        changed[name] = weights[name].unflatten(0, (-1, old.n_mels))[:, bands].flatten(0, 1)
    return weights | changed


def _with_new_layers(weights: Weights, new: SpeechModel) -> Weights:
    """What a larger duration model adds starts by doing nothing, so it speaks as the old one did."""
    fresh = {name: value.clone() for name, value in new.state_dict().items()}
    for name, value in fresh.items():
        if name == "traits.projection.weight" and name in weights and weights[name].shape != value.shape:
            value[:, :-1].normal_(std=0.03)  # for wider speaker vectors, which start at zero
            value[:, -1] = weights[name][:, -1]
        elif (old := weights.get(name, weights.get(name.replace("pitch_predictor.", "prosody.")))) is not None:
            fresh[name] = old
        elif ".mix." in name or name == "endings.weight":
            value.zero_()
    return fresh


def transfer(old: SpeechModel, new: SpeechModel, speaker_rows: Rows) -> None:
    """Fill `new` from `old`, which has the same layers or fewer, and the first of `new`'s symbols."""
    weights = _with_new_speakers(_with_new_symbols(old.state_dict(), old, new), new, speaker_rows)
    if old.spec.mel != new.spec.mel:
        weights = _with_new_bands(weights, old.spec.mel, new.spec.mel)
        if "traits.colours" not in weights:  # this aligner hears every band, so it learns afresh
            weights |= {name: value for name, value in new.state_dict().items() if name.startswith("aligner.")}
    new.load_state_dict(_with_new_layers(weights, new))
