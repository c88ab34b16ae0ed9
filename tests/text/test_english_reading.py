"""The share of model-labelled sentences that are read rightly. Run this file to print the table."""

import csv
from collections import defaultdict
from pathlib import Path

from melbook.text import Tokenizer
from melbook.text.english.capitals import bare_sounds
from melbook.text.english.homographs import has_sounds
from melbook.text.espeak import phonemise
from melbook.text.sentences import split_sentences

SENTENCES = Path(__file__).with_name("english_sentences.tsv")
for_espeak = Tokenizer().words


def is_read_rightly(kind, sentence, reading):
    """A homograph's label is `word=ipa`. Any other is plain words, with ` | ` where a new piece starts."""
    pieces = [for_espeak(piece) for piece in split_sentences(sentence.replace("\\n", "\n"))]
    if kind == "homograph":
        return has_sounds(phonemise(" ".join(pieces), "en-us"), reading.partition("=")[2])
    return [bare_sounds(piece) for piece in pieces] == [bare_sounds(piece) for piece in reading.split(" | ")]


def measure(later=False):
    """For each kind, whether each sentence is read rightly: of the first 200, or of the 50 written later."""
    results = defaultdict(dict)
    with SENTENCES.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE):
            kind = row["kind"].removeprefix("later ")
            if (kind != row["kind"]) == later:
                results[kind][row["sentence"]] = is_read_rightly(kind, row["sentence"], row["reading"])
    return results


def test_95_percent_are_read_rightly_and_90_percent_of_each_kind():
    results = measure()
    wrong = {kind: [each for each, is_right in rows.items() if not is_right] for kind, rows in results.items()}
    assert sum(map(len, results.values())) == 200
    assert sum(map(len, wrong.values())) <= 10, wrong
    assert all(len(wrong[kind]) <= len(rows) / 10 for kind, rows in results.items()), wrong


def test_the_measure_notices_a_wrong_reading():
    assert not is_read_rightly("homograph", "We live here.", "live=lˈaɪv")
    assert not is_read_rightly("roman", "Henry VIII", "Henry eight")
    assert not is_read_rightly("list", "salt and pepper", "salt | and pepper")


def print_table(results):
    results["all"] = {sentence: is_right for rows in results.values() for sentence, is_right in rows.items()}
    for kind, rows in results.items():
        print(f"| {kind} | {sum(rows.values())} of {len(rows)} | {sum(rows.values()) / len(rows):.1%} |")
    for sentence, is_right in results["all"].items():
        if not is_right:
            print("Wrong:", sentence, "->", for_espeak(sentence))


if __name__ == "__main__":
    print_table(measure())
    print_table(measure(later=True))
