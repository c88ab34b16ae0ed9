from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, strategies as st
from piper import PhonemeType, PiperConfig, PiperVoice
from piper.phonemize_espeak import EspeakPhonemizer

from helpers import SHARED, cli, tiny_model
from melbook import MelbookError, MelbookWarning
from melbook.corpus import prepare_corpus, read_manifest
from melbook.speech import Voice, VoiceSpec, load_voice
from melbook.text import Tokenizer
from melbook.text.espeak import check_language, phonemise
from melbook.text.ipa import nearest_sound, split_sounds
from melbook.text.language_check import other_language
from melbook.text.lexicon import read_lexicon, respell

DUTCH = [
    "De kat slaapt de hele middag op de warme vensterbank.",
    "Morgen fietsen wij samen naar het strand als het niet regent.",
    "Mijn buurman heeft een nieuwe auto gekocht, maar hij rijdt er nooit mee.",
    "Waarom staat er altijd zoveel wind op deze brug?",
]
ENGLISH = "The quick brown fox jumps over the lazy dog, and thinks a church is a huge pleasure to enjoy now."


def sounds(tokenizer, text):
    return "".join(tokenizer.encode(text).symbols[1:-1])


def english_voice(**options):
    tokenizer = Tokenizer.for_texts([ENGLISH], "phonemes", language="en-us", **options)
    return Voice(tiny_model(corpus=VoiceSpec(tokenizer)))


@pytest.mark.parametrize(
    ("language", "text"),
    [("nl", "Het is 12 uur, zei hij."), ("de", "Björn ging über 3 Brücken?"), ("pt-br", "Não, obrigado!")],
)
def test_the_sounds_are_those_that_piper_gives(language, text):
    (theirs,) = EspeakPhonemizer().phonemize(language, text)
    tokenizer = Tokenizer.for_texts([text], "phonemes", language=language)
    assert sounds(tokenizer, text) == "".join(theirs).replace(", ", ",")


def test_words_before_inline_ipa_keep_their_weak_forms():
    assert phonemise("a [[ lˈaɪv ]] show, the [[ˈɛnd]]!", "en-us") == "ɐ lˈaɪv ʃˈoʊ, ðɪʲ ˈɛnd!"


@pytest.mark.parametrize(
    ("language", "text", "pauses"),
    [
        ("yue", "你好，我很好。你呢？", ",.?"),
        ("hi", "नमस्ते। आप कैसे हैं?", ".?"),
        ("nl", "nee… toch", ",."),
        ("ko", "있다", "."),
    ],
)
def test_every_scripts_marks_become_pauses_and_espeaks_own_do_not(language, text, pauses):
    symbols = Tokenizer.for_texts([text], "phonemes", language=language).encode(text).symbols
    assert "".join(each for each in symbols if each in ",.?!") == pauses
    assert language != "ko" or " " not in symbols


def test_kanji_are_reported_since_espeak_cannot_read_them():
    assert Tokenizer.for_texts(["すし"], "phonemes", language="ja").encode("東のすし").unspoken == ("東",)


def test_marks_belong_to_their_sounds():
    assert split_sounds("nˈɐ̃ʊ̃, ˌiːʲ s.a.") == ["n", "ˈɐ̃", "ʊ̃", ",", " ", "ˌiːʲ", " ", "s", "a", "."]


@pytest.mark.parametrize(
    ("sound", "near"),
    [("ˈiːʲ", "ˈiː"), ("ˌiː", "ˈiː"), ("r", "ɾ"), ("ˈyː", "ˈiː"), ("ʂ", "ʃ"), ("ɒ", "ɑ"), ("ɱ", "m"), ("7", None)],
)
def test_a_missing_sound_has_a_near_one(sound, near):
    assert nearest_sound(sound, ["<pad>", " ", "ˈiː", "ɪ", "ˈuː", "ɑ", "ɾ", "ʃ", "ʒ", "m", "n", "t", "l"]) == near


def test_a_sound_that_training_never_saw_is_noted_and_foreign_text_is_not_guessed():
    voice = english_voice()
    with pytest.warns(MelbookWarning, match="said ʂ as ʃ"):
        voice.speak("The [[ ʂ ]] dog.")
    assert voice.speak("The dog мβ 😀", quiet=True).unspoken == ("м", "β", "😀")


@given(st.text(max_size=30), st.sampled_from(["en-us", "de"]))
def test_any_text_gives_known_sounds_or_a_clear_error(text, language):
    tokenizer = Tokenizer.for_texts([ENGLISH], "phonemes", language=language)
    tokens = tokenizer.encode(f"dog {text}")
    assert [tokenizer.symbols[index] for index in tokens.ids] == list(tokens.symbols) and 0 not in tokens.ids


@pytest.mark.parametrize(
    ("given_code", "near"), [("dutch", r"nl \(Dutch\)"), ("de-de", "de "), ("pt-bt", "pt-br"), ("germn", "de ")]
)
def test_an_unknown_language_lists_the_near_ones(given_code, near):
    assert check_language("pt_BR") == "pt-br"
    with pytest.raises(MelbookError, match=f"nearest are: .*{near}"):
        check_language(given_code)


def test_a_corpus_in_another_language_is_noticed(small_folder):
    assert [other_language(DUTCH, code) for code in ("nl", "af", "en-us", "de", "jbo")] == [
        None,
        None,
        "nl",
        "nl",
        None,
    ]
    assert other_language(DUTCH[:1], "en-us") is None
    records = [replace(record, texts=(text,)) for record, text in zip(read_manifest(small_folder), DUTCH, strict=False)]
    with pytest.warns(MelbookWarning, match=r"language is en-us, but the transcripts look like nl \(Dutch\)"):
        prepare_corpus(records, language="en-us")


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("ISPARTA'da İzmir ılık", "ıspartaʼda izmir ılık."),
        ("ג׳ירפה בבית־הספר, צה״ל ג'ק", "ג׳ירפה בבית הספר,צהל ג׳ק."),
        (
            "Ich bin Ilse Yıldiz, ich bin im Kino, wir sind in Berlin mit ihr",
            "ich bin ilse yildiz,ich bin im kino,wir sind in berlin mit ihr.",
        ),
        ("l’homme ‘dit’ m'ama", "lʼhomme dit mʼama."),
        ("《你好》【世界】〈好〉⸮", "你好,世界,好?"),
        ("‟a* b† ⟨c⟩ ｢d｣", "a b,c,d."),
    ],
)
def test_letters_lose_nothing_and_punctuation_costs_nothing(text, read):
    tokenizer = Tokenizer.for_texts([text], "characters")
    assert (sounds(tokenizer, text), tokenizer.encode(text).unspoken) == (read, ())


@pytest.mark.shared
def test_hebrew_marks_cost_no_clip():
    assert len(prepare_corpus(SHARED / "faults/corpora/hebrew", text_mode="characters")) == 3


@pytest.mark.parametrize(
    "content",
    [
        "Nguyen = win\nSt John = /sɪndʒən/\n",
        "# mine\n\nNguyen\twin\t\r\nSt John\t[[sɪndʒən]]",
        'word,pronunciation\n"Nguyen","win"\n,\nSt John, [sɪndʒən]\n',
        "Nguyen: win  # a surname\nSt John -> /sɪndʒən/",
        "Pronunciation;Word;Remarks\nwin;Nguyen;a = b\n/sɪndʒən/;St John;",
        "Nguyen   win\nSt John;/sɪndʒən/;\nNguyen;win",
    ],
)
def test_a_lexicon_reads_the_same_however_it_was_typed(content):
    Path("words.txt").write_text(content, "utf-16")
    assert read_lexicon("words.txt") == (("Nguyen", "win"), ("St John", "[[ sɪndʒən ]]"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a = b\nlonely", "line 2: 'lonely'"),
        ("a = b\n\na = c", "line 3: a is said otherwise on line 1"),
        ("New York new yorrk", "line 1: .* Put = between"),
        ("New York\nSt John", "line 1: 'New York' must be"),
        ("# no", "no entries"),
    ],
)
def test_a_faulty_lexicon_names_its_line(content, message):
    Path("words.txt").write_text(content)
    with pytest.raises(MelbookError, match=message):
        read_lexicon("words.txt")


def test_a_hash_begins_a_comment_only_where_it_begins_no_entry():
    Path("words.txt").write_text(
        "#my words, mostly names\n# a = b\n#======\nC# = see sharp\n#1 = one\n#MeToo = me too # ha"
    )
    assert read_lexicon("words.txt") == (("C#", "see sharp"), ("#1", "one"), ("#MeToo", "me too"))


def test_mandarin_is_refused_since_espeak_merges_two_of_its_tones():
    assert phonemise("妈", "cmn") == phonemise("骂", "cmn")
    with pytest.raises(MelbookError, match="first and fourth tones"):
        Tokenizer.for_texts(["妈"], language="zh")
    assert len(set(Tokenizer.for_texts(["māmámǎmà"], "characters").encode("āáǎà").ids[1:5])) == 4


def test_arabic_gets_the_vowels_that_piper_gives_it():
    text = "كتب الولد الدرس."
    piper = PiperVoice(None, PiperConfig(1, 1, 16000, "ar", {}, PhonemeType.ESPEAK))
    assert sounds(Tokenizer.for_texts([text], language="ar"), text) == "".join(piper.phonemize(text)[0])
    assert phonemise(text, "ar") != "".join(piper.phonemize(text)[0])


def test_a_comma_can_be_part_of_an_entry_and_a_contraction_is_one_word():
    Path("words.txt").write_text("Washington, D.C. = dee see\nDon = dohn")
    assert (
        respell("Don's in Washington, D.C., I don't know", read_lexicon("words.txt"))
        == "dohn's in dee see, I don't know"
    )


def test_respelling_takes_whole_words_and_the_longest_phrase():
    entries = (
        ("US", "you ess"),
        ("new", "noo"),
        ("New York", "the city"),
        ("C++", "see plus plus"),
        ("東京", "とうきょう"),
    )
    assert respell("NEW news: us, US, new\nyork, C++ [[ new ]] 東京に", entries) == (
        "noo news: us, you ess, the city, see plus plus [[ new ]] とうきょうに"
    )


@given(st.text(st.characters(codec="ascii", exclude_characters="\t\n\r\x0b\x0c\x1c\x1d\x1e\x1f"), max_size=40))
def test_respelling_leaves_other_text_alone(text):
    assert respell(text, (("qqzz", "x"),)).split() == text.split()


def test_a_lexicon_is_kept_in_the_voice_and_speak_can_add_to_it(capsys):
    Path("own.txt").write_text("cat = dog\nbird = /fˈɑːks/")
    Path("more.txt").write_text("cat = fox")
    voice = english_voice(lexicon="own.txt")
    voice.save("v.safetensors")
    Path("own.txt").unlink()
    assert sounds(load_voice("v.safetensors").model.spec.tokenizer, "Cat, bird's.") == "dˈɑːɡ,fˈɑːksɪz."
    assert cli("speak", "v.safetensors", "Cat, bird 2.", "--show", "--lexicon", "more.txt") == 0
    assert capsys.readouterr().out.splitlines()[:2] == ["fox, [[ fˈɑːks ]] two.", "  fˈɑːks, fˈɑːks tˈuː."]


def test_only_espeak_voices_read_ipa():
    Path("words.txt").write_text("bird = /bˈɜːd/")
    with pytest.raises(MelbookError, match="IPA for bird"):
        Tokenizer("cmudict").with_lexicon("words.txt")
    with pytest.warns(MelbookWarning, match="Only eSpeak voices"):
        Voice(tiny_model(corpus=VoiceSpec(Tokenizer("cmudict")))).read("A [[ bird ]].")


def test_phonemes_are_espeaks_and_the_default_table_reads_english():
    prose = (Path(__file__).parents[2] / "data" / "sentences.txt").read_text("utf-8")
    assert Tokenizer() == Tokenizer("phonemes") == Tokenizer("espeak", language="en-us")
    assert Tokenizer.for_texts(["Hi."]) == Tokenizer.for_texts(["Hi."], "espeak", language="en-us")
    tokens = Tokenizer().encode(prose)
    assert (tokens.substituted, tokens.unspoken) == ((), ())
