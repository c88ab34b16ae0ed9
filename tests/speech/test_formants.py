"""The postfilter, against SciPy's cosine transform."""

import numpy as np
import pytest
import torch
from scipy.fft import dct

from melbook.speech.models.formants import FormantEmphasis


@pytest.mark.parametrize(("bands", "orders"), [(92, range(6, 24)), (80, range(6, 21))])
def test_only_the_middle_of_the_cepstrum_is_stretched_about_the_real_frames_mean(bands, orders):
    mels, mask = torch.randn(1, 12, bands), (torch.arange(12) < 9)[None]
    before, after = (dct(each[0, :9].numpy(), norm="ortho") for each in (mels, FormantEmphasis(bands, 0.2)(mels, mask)))
    gains = np.where(np.isin(range(bands), orders), 1.2, 1.0)
    np.testing.assert_allclose(after, before.mean(axis=0) + gains * (before - before.mean(axis=0)), atol=1e-4)
