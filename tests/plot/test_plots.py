import warnings

import matplotlib
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from helpers import tone
from melbook.features import mel_spectrogram
from melbook.media import Audio
from melbook.plot import label, plot_attention, plot_history, plot_mel, show
from melbook.plot.display import render, table_html


@settings(max_examples=8)
@given(st.text() | st.sampled_from(["$5 and $\\bad{", "日本語のテキスト नमस्ते 😀", "long " * 200]))
def test_any_text_is_a_label(text):
    before = dict(matplotlib.rcParams)
    with warnings.catch_warnings(action="error"):
        image = render(plot_attention(np.eye(2), [text, "a"], title=text))
    assert (
        image.size == (900, 360) and image.getpixel((0, 0)) == (255, 255, 255) and dict(matplotlib.rcParams) == before
    )


def test_labels_keep_what_the_font_has():
    assert label("Привет $5\n日本") == r"Привет \$5 RiBen"


def test_a_tone_lies_at_its_frequency_and_time():
    mel = mel_spectrogram(tone(2, hertz=1000))
    ax = plot_mel(mel)
    ticks = {text.get_text(): place for text, place in zip(ax.get_yticklabels(), ax.get_yticks(), strict=True)}
    assert ticks["1000"] == pytest.approx(mel.values[40].argmax().item(), abs=0.6) and ax.get_xlim()[
        1
    ] == pytest.approx(2, abs=0.02)
    show(ax, "a/b.png")


def test_curves_skip_rows_without_the_value():
    ax = plot_history([{"step": 1, "loss": 2.0, "seconds": 1}, {"step": 2, "loss": 1.0, "validation_loss": 3.0}])
    assert [line.get_xydata().tolist() for line in ax.lines] == [[[1, 2], [2, 1]], [[2, 3]]]


def test_tables_escape_text_and_play_sound():
    html = table_html([{"<i>": "<script>", "sound": Audio(tone(0.1, 11_025), 11_025)}])
    assert "&lt;i&gt;" in html and "<script" not in html and 'src="data:audio/mpeg;base64,' in html
