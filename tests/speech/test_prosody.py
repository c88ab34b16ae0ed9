"""Questions, stress, SSML and the times of words. Pitch and silence are measured in the sound."""

import random
import re
from pathlib import Path

import numpy as np
import parselmouth
import pytest
import torch

from helpers import cli, tiny_model
from melbook.errors import MelbookError
from melbook.speech import Voice, export_piper, load_voice
from melbook.speech.models.phrasing import SEMITONE, pace, punctuate
from melbook.text import Direction, Tokenizer, write_ssml
from melbook.text.directions import WORD, read_sentences


@pytest.fixture(scope="module")
def voice():
    return load_voice("bundled")


@pytest.fixture(scope="module")
def say(voice):
    return lambda text, **options: voice.speak(text, speaker="ljspeech", **options)


def semitones(speech, word=None):
    track = parselmouth.Sound(speech.audio.mono().astype(float), speech.audio.sample_rate)
    track = track.to_pitch_ac(pitch_ceiling=400)  # above that, it follows the resonance of a burst
    hertz, (_, start, end) = track.selected_array["frequency"], ("", 0, 99) if word is None else speech.words[word]
    return 12 * np.log2(hertz[(hertz > 0) & (track.xs() > start) & (track.xs() < end)])


def level(speech, word):
    _, start, end = speech.words[word]
    return 20 * np.log10(speech.audio.mono(16000)[round(start * 16000) : round(end * 16000)].std())


def length(speech, word):
    return speech.words[word].end - speech.words[word].start


def longest_silence(speech):
    samples = np.abs(speech.audio.mono())
    return np.diff(np.flatnonzero(samples > 0.02 * samples.max())).max() / speech.audio.sample_rate


def bend(texts, slope=-6, tokenizer=None):
    """What the rules add to a straight tune, in semitones, with six frames for each token of a padded batch."""
    tokenizer = tokenizer or Tokenizer()
    rows = [torch.tensor(tokenizer.encode(text).ids) for text in texts]
    tokens, ends = torch.nn.utils.rnn.pad_sequence(rows, True), 6 * torch.tensor([[len(row)] for row in rows])
    frames = torch.arange(6 * tokens.shape[1])
    tune, mask = SEMITONE * slope * frames / ends, frames < ends
    return (punctuate(tune, mask, frames // 6 * mask, tokens, tokenizer, 80)[0] - tune) * mask / SEMITONE


def test_a_question_rises_and_an_exclamation_stands_higher(say):
    statement, question, exclamation = (semitones(say(f"You are going home{mark}")) for mark in ".?!")
    assert np.median(question[-8:]) > max(np.median(question), np.median(statement[-8:]) + 3)
    assert np.median(exclamation) > np.median(statement) + 0.5


def test_only_what_a_tune_lacks_is_added():
    assert not bend(["We are going home.", "Where are you going?", "Well who knows."]).any()
    assert not bend(["Are you going home?", "Red and green, blue."], slope=20)[0].any()
    assert bend(["Wendy is here?", "When you go, will you ring?", "Wine?"]).amax(dim=1).min() > 4
    assert 1 < bend(["Red and green and yellow, then."]).max() < 4


@pytest.mark.parametrize("mode", ["cmudict", "characters"])
def test_other_symbols_ask_too(mode):
    rises = bend(["Are you going?", "Why are you going?"], tokenizer=Tokenizer(mode)).amax(dim=1)
    assert rises[0] > 4 and rises[1] == 0


def test_a_sentence_is_bent_alike_in_a_batch():
    alone = bend(["Is it on?"])[0]
    torch.testing.assert_close(bend(["Is it on?", "One, two and three, and go!"])[0, : len(alone)], alone)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("I said *red*, not **dark blue**.", "*red*, **dark blue**."),
        ("It is _mine_ and NOT yours, I AM sure.", "_mine_ NOT I AM"),
        ("NASA and the BBC met Henry VIII in the US.", ""),
        ("STOP THAT NOW.", ""),
        ("See snake_case_name, 2*3*4 and *a title of many words*.", ""),
    ],
)
def test_what_is_stressed(text, words):
    (sentence,) = read_sentences(text, "en-us")
    pairs = zip(WORD.findall(text), sentence.directions, strict=False)
    assert " ".join(word for word, each in pairs if each.stress) == words.replace("I AM", "AM")


def test_a_stressed_word_is_higher_longer_and_louder(say):
    plain, marked = say("She put it in the oven."), say("She put it *in* the oven.")
    assert semitones(marked, 3).max() == semitones(marked).max() > semitones(plain, 3).max() + 2
    assert length(marked, 3) > 1.2 * length(plain, 3)
    assert level(marked, 3) - level(marked, 5) > level(plain, 3) - level(plain, 5) + 2


@pytest.mark.parametrize(
    ("word", "vowel"),
    {"the": "ˈʌ", "of": "ˈʌ", "some": "ˈʌ", "to": "ˈuː", "it": "ˈɪ", "you": "ˈuː", "your": "ˈʊ", "than": "ˈæ"}.items(),
)
def test_a_small_word_gets_a_stressed_vowel(say, word, vowel):
    speech = say(f"Say *{word}* again.")
    assert vowel in speech.tokens[0].symbols and max(range(3), key=lambda place: level(speech, place)) == 1


def test_prosody_changes_its_own_words(say):
    plain = say("We saw a yellow van.")
    changed = say('<speak>We saw a <prosody pitch="-3st" rate="50%">yellow</prosody> van.</speak>')
    assert np.median(semitones(changed, 3)) - np.median(semitones(plain, 3)) == pytest.approx(-3, abs=0.7)
    assert length(changed, 3) == pytest.approx(2 * length(plain, 3), abs=0.03)
    softer = say('<speak>We saw a <prosody volume="-9dB">yellow</prosody> van.</speak>')
    assert level(softer, 3) - level(softer, 1) - level(plain, 3) + level(plain, 1) == pytest.approx(-9, abs=1)
    assert length(changed, 1) == pytest.approx(length(plain, 1))


@pytest.mark.parametrize(
    "text", ["Put it in {} the pot.", "Wait, {} now.", "Go home. {} Sit down.", "<s>One</s>{}<s>Two</s>"]
)
def test_a_break_lasts_as_long_as_it_says(say, text):
    speech = say(f"""<speak>{text.format('<break time="600ms"/>')}</speak>""")
    assert longest_silence(speech) == pytest.approx(0.6, abs=0.05)
    gaps = [after.start - before.end for before, after in zip(speech.words, speech.words[1:], strict=False)]
    assert 0.59 < max(gaps) < 0.8 and min(gaps) >= 0


def test_breaks_at_the_ends(say):
    speech = say('<speak><break time="1s"/>Go on.<break time="2s"/></speak>')
    heard = np.flatnonzero(speech.audio.mono()) / speech.audio.sample_rate
    assert (heard[0], speech.audio.seconds - heard[-1]) == pytest.approx((1, 2), abs=0.01)
    assert speech.words[0].start == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize(
    ("markup", "said"),
    [
        ('<sub alias="World Wide Web">WWW</sub> &amp; co', "World Wide Web & co"),
        ('<say-as interpret-as="characters">abc</say-as>', "A, B, C"),
        ('<say-as interpret-as="telephone">555-0142</say-as>', "5 5 5, 0 1 4 2"),
        ('<say-as interpret-as="ordinal">22</say-as>', "twenty-second"),
        ('<say-as interpret-as="date" format="dmy">3/4/2020</say-as>', "April 3, 2020"),
        ('<say-as interpret-as="date" format="md">3/4</say-as>', "March 4"),
        ('<say-as interpret-as="date" format="DD.MM.YYYY">03.04.2020</say-as>', "April 3, 2020"),
        ('<say-as interpret-as="characters">U.K. b-2</say-as>', "U, K, B, 2"),
        ('<say-as interpret-as="digits">3.14</say-as> <say-as interpret-as="digits">-5</say-as>', "3.14 -5"),
        ('<voice name="a">One</voice><voice name="b">two</voice>three<mark name="m"/>!', "One two three!"),
        ('say<break/>"now"', 'say "now"'),
        ('<prosody pitch="+0Hz">Hi</prosody>', "Hi"),
        ('<phoneme ph="təmˈɑːtoʊ">tomato</phoneme>', "[[ təmˈɑːtoʊ ]]"),
        ("one\n\n  two<p>three</p>", "one two|three"),
    ],
)
def test_what_ssml_reads(markup, said):
    text = f'\ufeff<?xml version="1.0"?>\n<speak xmlns="http://www.w3.org/2001/10/synthesis">{markup}</speak>'
    assert "|".join(each.text for each in read_sentences(iter(text), "en-us")) == said


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<speak>Salt & pepper</speak>", "line 1, column 13.*&amp;"),
        ('<?xml version="1.0"?><!DOCTYPE speak [<!ENTITY a "b">]><speak>&a;</speak>', "entity"),
        ('<speak>A <break time="soon"/></speak>', "time='soon'.*500ms"),
        ("<speak>" + "<s>" * 60 + "</s>" * 60 + "</speak>", "nests over"),
        ("<speak> </speak>", "nothing to say"),
    ],
)
def test_bad_ssml_is_explained(voice, text, message):
    with pytest.raises(MelbookError, match=message):
        voice.read(text)


def test_written_ssml_reads_back():
    rng = random.Random(0)
    for _ in range(30):
        words = rng.choices(["tea", "R&D", "a<b", "milk,", "it's"], k=4)
        options = ([0, 1, -1], [0, -2.5, 4], [1, 2, 0.5], [0, -6], [None, 0.25])
        directions = [Direction(*map(rng.choice, options)) for _ in words]
        (sentence,) = read_sentences(write_ssml(words, directions), "en-us")
        assert (sentence.text.split(), list(sentence.directions)) == (words, directions)


def test_what_is_not_followed_is_named_and_its_words_are_read(say):
    speech = say(
        '<speak>Say <amazon:effect name="x">this</amazon:effect> <phoneme ph="ðæt">that</phoneme>.</speak>', quiet=True
    )
    assert [word.text for word in speech.words] == ["Say", "this", "that."]
    assert len(speech.problems()) == 1 and "amazon-effect" in speech.problems()[0]
    other = Voice(tiny_model("transformer"))
    assert other.read("A *red* one.")[0][0].ids == other.read("A red one.")[0][0].ids
    assert "Only a duration model" in other.show("A *red* one.")


def test_words_are_timed_across_sentences(say):
    speech = say("It cost $42 - in the *end*. Thank you.")
    assert [word.text for word in speech.words] == ["It", "cost", "$42 -", "in", "the", "end.", "Thank", "you."]
    times = [time for word in speech.words for time in word[1:]]
    assert times == sorted(times) and max(range(8), key=lambda word: length(speech, word)) == 2
    gap = speech.audio.mono(16000)[round(speech.words[5].end * 16000) : round(speech.words[6].start * 16000)]
    assert len(gap) > 4000 and gap.std() < 0.1 * speech.audio.mono().std()


@pytest.mark.parametrize("name", ["a.srt", "a.vtt"])
def test_the_command_writes_subtitles_that_ffmpeg_reads(name):
    import av

    command = (
        "speak",
        "bundled",
        "Tea & cake. Then home.",
        "--speaker",
        "ljspeech",
        "--out",
        "a.wav",
        "--subtitles",
        name,
    )
    assert cli(*command) == 0
    with av.open(name) as file:
        cues = [(each.pts / 1000, bytes(each).decode().replace("&amp;", "&")) for each in file.demux() if each.size]
    assert [text for _, text in cues] == ["Tea & cake.", "Then home."] and cues[0][0] < 0.3 < cues[1][0] - 0.5
    assert cli(*command) == 2 and cli(*command, "--force") == 0


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.md", "# Tea\n\nIt is **very** h*o*t."), ("a.ssml", "<speak>It is <emphasis>very</emphasis> hot.</speak>")],
)
def test_documents_are_directed_too(name, text, capsys):
    Path(name).write_text(text)
    assert cli("speak", "bundled", "--document", name, "--show") == 0
    assert re.search(r"very hot.*\n.*\n  - \*?very\*?: stress 1\n\n$", capsys.readouterr().out)
    assert cli("speak", "bundled", "--document", name, "--speaker", "ljspeech", "--out", "a.wav") == 0


def test_a_lone_word_is_said_more_slowly():
    tokenizer = Tokenizer()
    texts = ("Help.", "Help me.", "Misunderstanding.")
    paces = [pace(torch.tensor([tokenizer.encode(text).ids]), tokenizer).item() for text in texts]
    assert paces == pytest.approx([0.8, 1, 1])


@pytest.mark.slow
def test_a_question_rises_in_piper_too(voice):
    from piper import PiperVoice

    piper = PiperVoice.load(export_piper(voice, "mine.onnx"))

    def ending(text):
        (chunk,) = piper.synthesize(text)
        track = parselmouth.Sound(chunk.audio_float_array.astype(float), chunk.sample_rate).to_pitch_ac()
        hertz = track.selected_array["frequency"]
        return 12 * np.log2(np.median(hertz[hertz > 0][-8:]))

    assert ending("You are going home?") > max(ending("You are going home."), ending("Why are you going home?")) + 3
