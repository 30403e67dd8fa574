"""Writes bert_characters.inc: what BERT's tokenizer does with each character, found by trying them all.

usage: python t/oracle/characters.py > engine/tokenize/pipeline/steps/bert_characters.inc
"""

import itertools
import unicodedata

import tokenizers
from tokenizers import normalizers, pre_tokenizers

CLEAN = normalizers.BertNormalizer(strip_accents=False, lowercase=False).normalize_str
STRIP = normalizers.BertNormalizer(strip_accents=True, lowercase=False).normalize_str
CUT = pre_tokenizers.BertPreTokenizer().pre_tokenize_str


def kind(code: int) -> str:
    character = chr(code)
    if unicodedata.category(character) == "Cs" or not CLEAN(character):
        return "CONTROL"
    if CLEAN(character) == " ":
        return "SPACE"
    if CLEAN(character) != character:
        return "IDEOGRAPH"
    if not STRIP(character):
        return "ACCENT"
    return "PUNCTUATION" if len(CUT(f"a{character}a")) == 3 else ""


def main() -> None:
    entries = []
    for name, group in itertools.groupby(range(0x110000), kind):
        codes = list(group)
        if name:
            entries.append(f"{{0x{codes[0]:05X}, 0x{codes[-1]:05X}, CHARACTER_{name}}},")
    print(f"/* Written by t/oracle/characters.py from tokenizers {tokenizers.__version__}. */")
    for i in range(0, len(entries), 2):
        print(" ".join(entries[i : i + 2]))


if __name__ == "__main__":
    main()
