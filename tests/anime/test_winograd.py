import torch
from hypothesis import given, strategies as st

from melbook.anime.winograd import RowWinograd


@given(st.sampled_from([3, 5, 7]), st.integers(0, 9), st.integers(0, 5), st.booleans(), st.booleans())
def test_it_is_the_plain_convolution(kernel, extra_rows, extra_columns, biased, channels_last):
    weight, bias = torch.randn(4, 6, kernel, kernel) / kernel, torch.randn(4) if biased else None
    patch = torch.randn(1, 6, kernel + extra_rows, kernel + extra_columns)
    patch = patch.contiguous(memory_format=torch.channels_last) if channels_last else patch
    torch.testing.assert_close(RowWinograd(weight, bias)(patch), torch.conv2d(patch, weight, bias), atol=3e-4, rtol=0)
