import json

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st

from helpers import SHARED, tone, torchaudio_or_skip
from melbook import MelbookError
from melbook.features import fbank_features, kaldi_fbank
from melbook.media import Audio, read_audio, write_audio

OPTIONS = [
    {}, {"snip_edges": False}, {"use_energy": True}, {"use_energy": True, "raw_energy": False, "htk_compat": True},
    {"window_type": "hamming"}, {"window_type": "blackman"}, {"window_type": "rectangular", "remove_dc_offset": False},
    {"round_to_power_of_two": False}, {"preemphasis_coefficient": 0.0}, {"use_power": False}, {"use_log_fbank": False},
    {"low_freq": 100.0, "high_freq": -400.0}, {"vtln_warp": 1.1},
    {"frame_length": 32.0, "frame_shift": 12.5}, {"subtract_mean": True},
]  # fmt: skip


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("rate", [16_000, 44_100])
def test_each_option_matches_torchaudio(options, rate):
    waveform = torch.rand(rate // 3) * 0.5 - 0.2
    reference = torchaudio_or_skip().compliance.kaldi.fbank
    expected = reference(waveform[None] * 2**15, sample_frequency=rate, num_mel_bins=40, energy_floor=0.0, **options)
    torch.testing.assert_close(kaldi_fbank([waveform], rate, 40, **options)[0], expected, atol=2e-3, rtol=2e-4)


@given(st.lists(st.integers(0, 900) | st.just(200_000), max_size=4), st.booleans())
def test_the_quick_path_is_the_plain_one_and_clips_do_not_touch(lengths, snip):
    waveforms = [torch.rand(length) - 0.5 for length in lengths]
    for waveform, quick in zip(waveforms, kaldi_fbank(waveforms, num_mel_bins=23, snip_edges=snip), strict=True):
        plain = kaldi_fbank(waveform.double(), num_mel_bins=23, snip_edges=snip)
        torch.testing.assert_close(quick, plain.float(), atol=2e-3, rtol=0)


@given(st.integers(2, 1100), st.integers(1, 1200), st.integers(0, 6000), st.integers(1, 40))
def test_the_quick_path_takes_any_window_and_hop(window, hop, length, bins):
    waveform = torch.rand(length) - 0.5
    options = {"frame_length": window + 0.5, "frame_shift": hop + 0.5, "use_log_fbank": False, "window_type": "hamming"}
    quick, plain = (kaldi_fbank(each, 1000, bins, **options) for each in (waveform, waveform.double()))
    torch.testing.assert_close(quick, plain.float(), rtol=1e-3, atol=1e3)  # the energies are near 1e10


def test_gradients_batches_and_devices():
    waveform = (torch.rand(90, dtype=torch.float64) - 0.5).requires_grad_()
    assert torch.autograd.gradcheck(lambda each: kaldi_fbank([each], 2000, 5)[0], [waveform], atol=1e-4)
    assert kaldi_fbank(torch.zeros(3, 16_000)).shape == (3, 98, 64)
    assert kaldi_fbank([torch.zeros(800, device="meta")])[0].device.type == "meta"
    first, second = (
        kaldi_fbank(torch.zeros(800), dither=1.0, generator=torch.Generator().manual_seed(1)) for _ in range(2)
    )
    assert torch.equal(first, second) and first.mean() > 0


@pytest.mark.parametrize(
    ("waveform", "options", "message"),
    [
        (torch.zeros(900, dtype=torch.int16), {}, "floats"),
        (torch.full((900,), 3000.0), {}, "scales by"),
        (torch.full((900,), torch.nan), {}, "NaN"),
        (torch.zeros(900), {"snip_edge": True}, "Did you mean 'snip_edges'"),
        (torch.zeros(900), {"frame_length": 0.025}, "milliseconds"),
        (torch.zeros(900), {"high_freq": 9000}, "high_freq"),
    ],
)
def test_mistakes_are_named(waveform, options, message):
    with pytest.raises(MelbookError, match=message):
        kaldi_fbank([waveform], **options)


@pytest.mark.parametrize(("preset", "bins"), [("InternVideo2", 64), ("beats", 128)])
def test_presets_go_from_a_file_to_features(preset, bins):
    write_audio("a.flac", Audio(np.stack([tone(2, 44_100)] * 2), 44_100))
    features = fbank_features("a.flac", preset)
    assert (features.values.shape, features.length) == ((998, bins), 198)
    samples = torch.from_numpy(read_audio("a.flac", sample_rate=16_000, mono=True).samples)
    expected = torchaudio_or_skip().compliance.kaldi.fbank(samples * 2**15, num_mel_bins=bins)
    torch.testing.assert_close(features.values[:198], (expected - 15.41663) / (2 * 6.55582), atol=2e-2, rtol=0)


@pytest.mark.shared
def test_the_matrices_of_real_kaldi():
    index = json.loads((SHARED / "formats/index.json").read_text())
    cases = {name: entry for name, entry in index.items() if "kaldi_options" in entry}
    assert len(cases) == 8
    for name, entry in cases.items():
        options = {
            key[2:].replace("-", "_"): int(value)
            for key, value in (each.split("=") for each in entry["kaldi_options"].split())
        }
        lines = (SHARED / "formats" / name).read_text().partition("[")[2].replace("]", "").split("\n")
        expected = torch.tensor([[float(value) for value in line.split()] for line in lines if line.strip()])
        found = kaldi_fbank([read_audio(SHARED / "formats" / entry["wav"]).mono()], **{"num_mel_bins": 23} | options)[0]
        torch.testing.assert_close(found, expected, atol=1e-3 if "speech" in name else 0.1, rtol=0)


@pytest.mark.gpu
def test_a_gpu_agrees_with_the_cpu():
    waveform = torch.rand(40_000) - 0.5
    torch.testing.assert_close(kaldi_fbank([waveform.cuda()])[0].cpu(), kaldi_fbank([waveform])[0], atol=2e-3, rtol=0)
