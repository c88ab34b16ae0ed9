"""Systems that a script can tell apart by ear, since each hums at a pitch of its own, and that script's answers."""

import json
from pathlib import Path

import numpy as np

from melbook.media import Audio
from melbook.speech.evaluate.systems import Readings

HERTZ = {"worse": 200, "better": 3000, "recordings": 700}
OPINIONS = {"worse": 2, "better": 4, "recordings": 5, "anchor": 1}


def readings(count=5, seconds=0.5):
    def hums(name, rate, level):
        wave = np.sin(2 * np.pi * HERTZ[name] * np.arange(round(seconds * rate)) / rate)
        return [Audio(level * wave / (1 + index % 3), rate) for index in range(count)]

    sounds = {"worse": hums("worse", 16_000, 0.03), "better": hums("better", 22_050, 0.9)}
    ids, texts = [f"clip_{n}" for n in range(count)], [f"Sentence {n}." for n in range(count)]
    return Readings(ids, texts, [None] * count, hums("recordings", 16_000, 0.2), sounds)


def heard_as(samples, rate):
    power, hertz = np.abs(np.fft.rfft(samples)) ** 2, np.fft.rfftfreq(len(samples), 1 / rate)
    return next(
        (name for name, own in HERTZ.items() if power[abs(hertz - own) < 50].sum() > 0.9 * power.sum()), "anchor"
    )


def script_answers(test, listener, opinions=OPINIONS, **fields):
    def answer(asked):
        own = opinions[asked.system]
        return asked.sign * int(np.sign(own - opinions[asked.rival])) if asked.rival else own

    answers = [{"question": number, "answer": answer(asked)} for number, asked in enumerate(test.questions)]
    stored = {"format_version": 1, "test": test.name, "listener": listener, "scripted": True, "answered": "2029"}
    path = Path("answers", f"{listener}.json")
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(stored | {"answers": answers[::-1]} | fields))
    return path
