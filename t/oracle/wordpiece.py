"""Writes wordpiece.json: Transformers' ids for awkward texts under small tokenizers of every kind,
its truncation of pairs, and checksums of its ids for the data sets.

usage: STOKER_TEST_DATA=FOLDER python t/oracle/wordpiece.py > t/oracle/wordpiece.json
"""

import json
import os
import string
import struct
import tempfile
import zlib
from pathlib import Path
from typing import Any

import transformers

LETTERS = string.ascii_lowercase + "AEHI1éßσςΣİяЯあか中文한\u1112\u1161\u11ab\u0301\u0307\u0915\u093f😀ɤ"
VOCABULARY = [
    *["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "<unk>", "<s>", "</s>", "[unused1]"],
    *["hello", "Hello", "world", "un", "##aff", "##able", "cafe", "café", "new", "york", "@@able", "@@a"],
    *"[]<>/#,.'!$-=;`¿—。",
    *LETTERS,
    *["##" + letter for letter in LETTERS],
]
TEXTS = [
    "",
    " \t\r\n",
    "Hello, world! HELLO unaffable unable ##able",
    "café cafe\u0301 CAFÉ Straße ẞ İstanbul ΣΣ Яя Ɤ",
    "¿it's—$1.1-a。b€c ≠ \u037e \u1fef a\u2e43b",
    "a中文b 한 があ \uf900 a\U0002b820 a\U0002b920 \u0915\u093f\u0941",
    "a\x01b\x0bc\x7fd\x85e\xadf\u200bg\ufeffh\ufffdi\ue000j a\u0378 a\u1ac0",
    "a\xa0b\u2028c\u3000d\u2009e\nf 😀😀 😀\ufe0f a🙂",
    "a" * 100 + " " + "a" * 101,
    "é" * 100 + " " + "я" * 101,
    "[CLS]a[MASK]b [mask] [ MASK ] [[SEP]] [UNK][PAD] [unused1] [MA\u200bSK]",
    "<s>a</s> <unk> <e>b<E> <x>",
    "New York new  york newyork NEW YORKER 中文a",
    "cat cats Cat, a_cat écat [SEP]cat COVID covid Covidé",
]
DATA_FILES = ["sst2/dev.tsv", "sst2/train.tsv", "mrpc/dev.tsv", "mrpc/train.tsv"]
DATA_FILES += ["wikitext-2/test.txt", "wikitext-2/valid.txt"]


def token(content: str, **options: bool) -> dict[str, Any]:
    usual = {"special": False, "normalized": True, "single_word": False, "lstrip": False, "rstrip": False}
    return {"content": content, **usual, **options}


def whole(added: list[dict[str, Any]], **model: Any) -> dict[str, Any]:
    """A cased tokenizer.json; `load` and the test put the vocabulary in."""
    normalizer = {"clean_text": True, "handle_chinese_chars": True, "strip_accents": None, "lowercase": False}
    usual = {"unk_token": "[UNK]", "continuing_subword_prefix": "##", "max_input_chars_per_word": 100}
    return {
        "added_tokens": [{"id": len(VOCABULARY) + i, **entry} for i, entry in enumerate(added)],
        "normalizer": {"type": "BertNormalizer", **normalizer},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "model": {"type": "WordPiece", **usual, **model},
    }


def makes() -> dict[str, dict[str, Any]]:
    config, size = "tokenizer_config.json", len(VOCABULARY)
    added = [token("New York"), token("cat", single_word=True), token("COVID", normalized=False), token("中文")]
    added += [token("<e>", special=True, normalized=False, lstrip=True, rstrip=True)]
    named = {f"{role}_token": f"[{role.upper()}]" for role in ["unk", "cls", "sep", "mask", "pad"]}
    return {
        "uncased": {config: {"model_max_length": int(1e30)}},
        "cased": {config: {"do_lower_case": False}},
        "uncased with accents": {config: {"strip_accents": False}},
        "cased without accents": {config: {"do_lower_case": False, "strip_accents": True}},
        "ideographs in words": {config: {"tokenize_chinese_chars": False}},
        "special tokens as text": {config: {"split_special_tokens": True}},
        "config over normalizer": {config: {}, "tokenizer.json": whole(added)},
        "config over other files": {
            config: {"added_tokens_decoder": {str(size + 1): token("covid"), str(size): token("<x>", special=True)}},
            "tokenizer.json": whole(added),
            "special_tokens_map.json": {"unk_token": "<unk>"},
            "added_tokens.json": {"cats": size},
        },
        "early files": {
            config: {"unk_token": "[UNK]", "additional_special_tokens": ["<E>", "<x>", "[unused1]"]},
            "special_tokens_map.json": {"unk_token": "<unk>", "cls_token": "<s>", "mask_token": token("[MASK]")},
            "added_tokens.json": {"<E>": size + 1, "Covid": size},
        },
        "generic class": {
            config: {"tokenizer_class": "PreTrainedTokenizerFast", "do_lower_case": True, **named},
            "tokenizer.json": whole(added, continuing_subword_prefix="@@", max_input_chars_per_word=6),
        },
    }


def load(files: dict[str, Any], vocabulary: list[str]) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "vocab.txt").write_text("".join(f"{word}\n" for word in vocabulary), encoding="utf-8")
        for name, content in {"config.json": {"model_type": "bert"}, **files}.items():
            if name == "tokenizer.json":
                content = {**content, "model": {**content["model"], "vocab": {w: i for i, w in enumerate(vocabulary)}}}
            Path(folder, name).write_text(json.dumps(content), encoding="utf-8")
        return transformers.AutoTokenizer.from_pretrained(folder)


def encode(tokenizer: Any, texts: list[str]) -> list[list[int]]:
    return tokenizer(texts, add_special_tokens=False)["input_ids"]


def case(name: str, files: dict[str, Any]) -> dict[str, Any]:
    tokenizer = load(files, VOCABULARY)
    return {
        "name": name,
        "files": {file: json.dumps(content, ensure_ascii=False) for file, content in files.items()},
        "size": len(tokenizer),
        "roles": [getattr(tokenizer, f"{role}_token_id") for role in ["unk", "cls", "sep", "mask", "pad"]],
        "special": sorted(i for i, entry in tokenizer.added_tokens_decoder.items() if entry.special),
        "ids": [" ".join(map(str, ids)) for ids in encode(tokenizer, TEXTS)],
    }


def truncations() -> list[list[int]]:
    """Rows of two lengths, the room, and the two lengths that are kept."""
    tokenizer, rows = load({}, VOCABULARY), []
    for first, second, room in [(a, b, room) for a in (1, 3, 4, 9, 12) for b in (0, 3, 4, 9) for room in (1, 6, 7)]:
        pair = tokenizer(["a " * first], ["b " * second], truncation="longest_first", max_length=room + 3)
        rows.append([first, second, room, *(pair["input_ids"][0].count(VOCABULARY.index(word)) for word in "ab")])
    return rows


def checksums(data: Path) -> dict[str, int]:
    """The CRC-32 of each file's ids, line after line, as little-endian int32."""
    tokenizer, sums = load({}, (data / "bert/vocab.txt").read_text(encoding="utf-8").split("\n")[:-1]), {}
    for name in DATA_FILES:
        lines = encode(tokenizer, (data / name).read_text(encoding="utf-8").split("\n"))
        sums[name] = zlib.crc32(b"".join(struct.pack(f"<{len(ids)}i", *ids) for ids in lines))
    return sums


def main() -> None:
    parts = {
        "transformers": transformers.__version__,
        "vocabulary": VOCABULARY,
        "texts": TEXTS,
        "truncations": truncations(),
        "checksums": checksums(Path(os.environ["STOKER_TEST_DATA"])),
    }
    lines = [f'"{key}": {json.dumps(value)}' for key, value in parts.items()]
    cases = ",\n".join(json.dumps(case(name, files)) for name, files in makes().items())
    print("{" + ",\n".join([*lines, f'"cases": [\n{cases}]']) + "}")


if __name__ == "__main__":
    main()
