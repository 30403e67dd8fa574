"""Compares Stoker's tokenizers with AutoTokenizer: ids, spans, decoding, post-processor and export.

usage: make -C build t/tokenize/encode
       python t/oracle/pipeline.py compare build/t/tokenize/encode [MODEL...]
       python t/oracle/pipeline.py record >t/oracle/pipeline.json
       python t/oracle/pipeline.py forms >engine/tokenize/pipeline/steps/unicode_forms.inc    (needs unicodedata2)

A MODEL is a folder or a name on the hub. With none, small tokenizers are trained in the forms of
Llama 3, Mistral and others. `record` writes smaller ones, with their answers, for the unit test.
"""

import base64
import copy
import importlib
import io
import json
import random
import struct
import subprocess
import sys
import tempfile
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import sentencepiece
from huggingface_hub import snapshot_download
from sentencepiece import sentencepiece_model_pb2
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, trainers
from transformers import AutoTokenizer

Json = dict[str, Any]
ROOT = Path(__file__).parents[2]
LINES = 10_000
MARK = "\u2581"
LLAMA3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}|"
    r" ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
ODD = [
    *" \t\n\r\0\x0b\x1c\x85\xa0\xad\u180e\u200b\u200d\u2028\u3000\ufeff\ufffd\u2581",
    *["  ", "    ", "\n\n", "\r\n", " \n \n", "'s", "'LL", "'\u017f", "\u2019t", "1234567", " 3.14"],
    *["e\u0301", "\u212b", "a\u0323\u0307\u0328", "\u1112\u1161\u11ab", "\ufb01", "\u2460", "\xbd"],
    *["\uff76\uff9e", "\u0130", "\u0915\u094d\u0937", "\u0958", "\u0b47\u0b3e", "<0x41>", "\u0120"],
    *["\U0001f468\u200d\U0001f469\u200d\U0001f467", "\U0001f1eb\U0001f1f7", "\u2764\ufe0f"],
]
SCRIPTS = [
    *[(0x21, 0x7E), (0xA1, 0x17F), (0x300, 0x36F), (0x391, 0x3C9), (0x410, 0x44F), (0x5B0, 0x5EA)],
    *[(0x621, 0x669), (0x901, 0x96F), (0xE01, 0xE4D), (0x1100, 0x11FF), (0x3041, 0x30FF)],
    *[(0x4E00, 0x5200), (0xAC00, 0xB000), (0xFF01, 0xFF9F), (0x1F600, 0x1F64F), (0x80, 0x1FFFF)],
]


def plain_lines() -> list[str]:
    """Prose and code, from this project."""
    paths = sorted([*ROOT.glob("docs/*.md"), *ROOT.glob("engine/base/*.c")])
    return [line for path in paths for line in path.read_text().splitlines(keepends=True)]


def varied_lines(count: int, added: list[str]) -> list[str]:
    """Plain lines; and mixtures of words, scripts, odd characters and added tokens."""
    draw, plain = random.Random(1), plain_lines()

    def word() -> str:
        first, last = draw.choice(SCRIPTS)
        letters = (chr(draw.randint(first, last)) for _ in range(draw.randint(1, 8)))
        return "".join(c for c in letters if unicodedata.category(c) not in ("Cn", "Cs"))

    def piece() -> str:
        line = draw.choice(plain)
        start = draw.randrange(len(line))
        kinds = [line[start : start + 20], word(), draw.choice(ODD), draw.choice(added or ODD), " "]
        return draw.choices(kinds, [4, 3, 3, 1, 3])[0] * draw.choices([1, 2, 30], [90, 9, 1])[0]

    def line(number: int) -> str:
        if number % 4 == 0:
            return "".join(plain[draw.randrange(len(plain)) :][: draw.randint(1, 3)])
        return "".join(piece() for _ in range(draw.randint(0, 14)))

    return [line(number) for number in range(count)]


def trained(model: Any, trainer: Any, pre_tokenizer: Any) -> Json:
    tokenizer = Tokenizer(model)
    tokenizer.pre_tokenizer = pre_tokenizer
    tokenizer.train_from_iterator(plain_lines() + ODD[17:] * 40, trainer)
    result: Json = json.loads(tokenizer.to_str())["model"]
    return result


def character_map() -> str:
    """SentencePiece's compiled form of a few rules."""
    with tempfile.NamedTemporaryFile("w") as rules:
        rules.write("FB01\t66 69\n65 301\tE9\nA0\t20\n9\t20\nA\t20\n200B\t\n2460\t31\n")
        rules.flush()
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(["a b"]),
            model_writer=model,
            model_type="char",
            normalization_rule_tsv=rules.name,
            minloglevel=2,
        )
    proto = sentencepiece_model_pb2.ModelProto.FromString(model.getvalue())
    table = proto.normalizer_spec.precompiled_charsmap
    assert struct.unpack_from("<I", table)[0] < len(table)
    return base64.b64encode(table).decode()


def every_merge(vocabulary: dict[str, int]) -> list[str]:
    """As in a model converted from SentencePiece, any two tokens that make a third are merged."""
    pairs = ((token[:at], token[at:]) for token in vocabulary for at in range(1, len(token)))
    return [" ".join(pair) for pair in pairs if all(part in vocabulary for part in pair)]


def small_models(size: int) -> dict[str, Json]:
    """Models with about `size` tokens beyond their alphabets."""
    roles, marks = ["<s>", "<pad>", "</s>", "<unk>"], pre_tokenizers.Metaspace()
    fallback = [f"<0x{byte:02X}>" for byte in range(256)]
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    quiet: Json = {"show_progress": False}
    by_bytes = trainers.BpeTrainer(vocab_size=260 + size, special_tokens=roles, initial_alphabet=alphabet, **quiet)
    by_letters = trainers.BpeTrainer(vocab_size=330 + size, special_tokens=roles + fallback, limit_alphabet=70, **quiet)
    by_scores = trainers.UnigramTrainer(vocab_size=150 + size, special_tokens=roles, unk_token="<unk>", **quiet)
    by_pieces = trainers.WordPieceTrainer(vocab_size=150 + size, special_tokens=roles, limit_alphabet=70, **quiet)
    bytes_splitter = pre_tokenizers.ByteLevel(add_prefix_space=False)
    letters = trained(models.BPE(unk_token="<unk>", fuse_unk=True), by_letters, marks)
    single = [token for token in letters["vocab"] if len(token) == 1] + [" "]
    return {
        "bytes": trained(models.BPE(), by_bytes, bytes_splitter),
        "letters": letters | {"merges": every_merge(letters["vocab"])},
        "scores": trained(models.Unigram(), by_scores, marks),
        "pieces": trained(models.WordPiece(unk_token="<unk>"), by_pieces, pre_tokenizers.BertPreTokenizer()),
        "single": {"type": "BPE", "vocab": {c: i for i, c in enumerate(single)}, "merges": []},
    }


def step(kind: str, **settings: Any) -> Json:
    return {"type": kind, **settings}


def added_token(content: str, *flags: str) -> Json:
    names = ["single_word", "lstrip", "rstrip", "normalized", "special"]
    return {"id": 0, "content": content} | {name: name in flags for name in names}


def byte_level(prefix: bool = False, regex: bool = True) -> Json:
    return step("ByteLevel", add_prefix_space=prefix, trim_offsets=False, use_regex=regex)


def split(pattern: str, behavior: str = "Isolated", invert: bool = False) -> Json:
    return step("Split", pattern={"Regex": pattern}, behavior=behavior, invert=invert)


def metaspace(scheme: str, cuts: bool = False) -> Json:
    return step("Metaspace", replacement=MARK, prepend_scheme=scheme, split=cuts)


def in_turn(*steps: Json) -> Json:
    return step("Sequence", pretokenizers=list(steps))


def forms() -> Iterator[tuple[str, str, Json, Json]]:
    """A name, the model to use, the rest of a tokenizer.json, and its config."""
    start = {"SpecialToken": {"id": "<s>", "type_id": 0}}
    first, second = ({"Sequence": {"id": name, "type_id": 0}} for name in "AB")
    starts = step(
        "TemplateProcessing",
        single=[start, first],
        pair=[start, first, start, second],
        special_tokens={"<s>": {"id": "<s>", "ids": [0], "tokens": ["<s>"]}},
    )
    special = [added_token(token, "special") for token in ("<s>", "</s>", "<unk>")]
    flagged = [
        *special,
        added_token("<left>", "lstrip"),
        added_token("<right>", "rstrip", "special"),
        added_token("<right>most", "lstrip", "rstrip"),
        added_token("alone", "single_word"),
        added_token("caf\xe9 x", "normalized"),
    ]
    roles = {"bos_token": "<s>", "eos_token": {"__type": "AddedToken", "content": "</s>"}}
    of_bytes = {"added_tokens": special, "decoder": byte_level(), "pre_tokenizer": byte_level()}
    llama3 = of_bytes | {
        "pre_tokenizer": in_turn(split(LLAMA3), byte_level(regex=False)),
        "post_processor": step("Sequence", processors=[byte_level(), starts]),
        "model": {"ignore_merges": True},
    }
    digits = in_turn(step("Digits", individual_digits=True), byte_level())
    yield "llama3", "bytes", llama3, roles
    yield "misnamed", "bytes", llama3, roles | {"tokenizer_class": "LlamaTokenizerFast"}
    yield "digits", "bytes", of_bytes | {"pre_tokenizer": digits}, roles
    yield "gpt2", "bytes", of_bytes | {"pre_tokenizer": digits}, {"tokenizer_class": "GPT2Tokenizer"}
    yield "qwen2", "bytes", of_bytes, {"tokenizer_class": "Qwen2Tokenizer"}
    yield "roberta", "bytes", of_bytes, {"tokenizer_class": "RobertaTokenizer"}
    prefixed = {"added_tokens": flagged, "pre_tokenizer": byte_level(True), "normalizer": step("NFC")}
    yield "flags", "bytes", of_bytes | prefixed, {"additional_special_tokens": ["<new>"]}
    yield "plain-special", "bytes", of_bytes | prefixed, {"split_special_tokens": True}
    for behavior, form in [("Removed", "NFD"), ("Contiguous", "NFKC"), ("MergedWithNext", "NFKD")]:
        steps = [split(r"[e\s]", behavior), split("t|h", "MergedWithPrevious", form == "NFD")]
        both = {"pre_tokenizer": in_turn(*steps, byte_level(regex=False)), "normalizer": step(form)}
        yield behavior.lower(), "bytes", of_bytes | both, {}

    back = [step("Replace", pattern={"String": MARK}, content=" "), step("ByteFallback")]
    back += [step("Fuse"), step("Strip", content=" ", start=1, stop=0)]
    of_letters = {
        "added_tokens": special,
        "post_processor": starts,
        "decoder": step("Sequence", decoders=back),
        "model": {"byte_fallback": True},
    }
    marking = [step("Prepend", prepend=MARK), step("Replace", pattern={"String": " "}, content=MARK)]
    llama2 = of_letters | {"normalizer": step("Sequence", normalizers=marking)}
    yield "llama2", "letters", llama2, roles
    yield "llama2-flags", "letters", llama2 | {"added_tokens": flagged}, roles
    yield "llama-class", "letters", llama2, {"tokenizer_class": "LlamaTokenizer", "legacy": False}
    yield "llama-legacy", "letters", llama2, {"tokenizer_class": "LlamaTokenizer", "legacy": True}
    for scheme in ("first", "always", "never"):
        yield f"mistral-{scheme}", "letters", of_letters | {"pre_tokenizer": metaspace(scheme)}, roles
    yield "fused", "letters", llama2 | {"model": {}}, {}
    yield "unfused", "letters", llama2 | {"model": {"fuse_unk": False}}, {}

    tidy = [step("Precompiled", precompiled_charsmap=character_map())]
    tidy += [step("Strip", strip_left=False, strip_right=True)]
    tidy += [step("Replace", pattern={"Regex": " {2,}"}, content=MARK)]
    of_scores = {
        "added_tokens": flagged,
        "normalizer": step("Sequence", normalizers=tidy),
        "pre_tokenizer": metaspace("always", True),
        "decoder": metaspace("always", True),
    }
    yield "unigram", "scores", of_scores, {}
    yield "xlm-roberta", "scores", of_scores, {"tokenizer_class": "XLMRobertaTokenizer"}
    yield "characters", "single", {"decoder": step("Fuse")}, {}

    of_pieces = {
        "added_tokens": flagged,
        "normalizer": step("BertNormalizer", clean_text=True, handle_chinese_chars=True, lowercase=True),
        "pre_tokenizer": step("BertPreTokenizer"),
        "decoder": step("WordPiece", prefix="##", cleanup=True),
    }
    yield "wordpiece", "pieces", of_pieces, {}
    raw = {"normalizer": None, "decoder": step("WordPiece", prefix="##", cleanup=False)}
    yield "wordpiece-raw", "pieces", of_pieces | raw, {}
    yield "bert", "pieces", of_pieces, {"tokenizer_class": "BertTokenizer", "unk_token": "<unk>"}


def write_form(folder: Path, model: Json, rest: Json, config: Json) -> Path:
    whole: Json = {"version": "1.0", "added_tokens": []} | copy.deepcopy(rest)
    whole["model"] = model | rest.get("model", {})
    for number, token in enumerate(whole["added_tokens"]):
        token["id"] = len(model["vocab"]) + number
    folder.mkdir()
    (folder / "tokenizer.json").write_text(json.dumps(whole))
    named = {"tokenizer_class": "PreTrainedTokenizerFast"} | config
    (folder / "tokenizer_config.json").write_text(json.dumps(named))
    return folder


def description(tokenizer: Any) -> Json:
    """What t/tokenize/encode.c says of a tokenizer."""
    pair = tokenizer("a", "b")
    owners = pair.sequence_ids()
    ends = [(owners.index(n), len(owners) - owners[::-1].index(n)) for n in (0, 1)]
    roles = [tokenizer.bos_token_id, tokenizer.eos_token_id, tokenizer.pad_token_id]
    return {
        "size": max(tokenizer.get_vocab().values()) + 1,
        "before": pair.input_ids[: ends[0][0]],
        "between": pair.input_ids[ends[0][1] : ends[1][0]],
        "after": pair.input_ids[ends[1][1] :],
        "special": sorted(i for i, token in tokenizer.added_tokens_decoder.items() if token.special),
        "roles": [-1 if role is None else role for role in roles],
    }


def answers(tokenizer: Any, lines: list[str]) -> Iterator[Json]:
    """What t/tokenize/encode.c says of each text. Spans are in bytes, and no post-processor has trimmed them."""
    untrimmed = copy.deepcopy(tokenizer.backend_tokenizer)
    untrimmed.post_processor = None
    untrimmed.encode_special_tokens = tokenizer.split_special_tokens
    for line in lines:
        ids = tokenizer(line, add_special_tokens=False, verbose=False).input_ids
        ends = [end for span in untrimmed.encode(line).offsets for end in span]
        spans = [len(line[:end].encode()) for end in ends]
        text = tokenizer.decode(ids, clean_up_tokenization_spaces=False)
        yield {"ids": ids, "spans": spans, "text": text}


def compare(program: str, name: str, folder: Path, export: Path) -> bool:
    """Spans are counted but do not fail: after a dropped or reordered character, the library's own
    spans are wrong."""
    tokenizer = AutoTokenizer.from_pretrained(folder)
    lines = varied_lines(LINES, sorted(tokenizer.get_added_vocab()))
    given = "".join(json.dumps(line) + "\n" for line in lines).encode()
    output = subprocess.check_output([program, folder, export], input=given)
    about, *ours = (json.loads(line) for line in output.splitlines())
    del about["gguf"]
    wrong: dict[str, list[str]] = {"ids": [], "spans": [], "text": []}
    for line, got, wanted in zip(lines, ours, answers(tokenizer, lines), strict=True):
        for key, found in wrong.items():
            if got[key] != wanted[key] and (got[key] is not None or "\ufffd" not in wanted[key]):
                found.append(line)
    exported = AutoTokenizer.from_pretrained(export)
    alike = about == description(tokenizer) == description(exported)
    alike &= exported(lines[:500]).input_ids == tokenizer(lines[:500]).input_ids
    counts = ", ".join(f"{key} {len(found)}" for key, found in wrong.items())
    print(f"{name}: of {LINES} lines, these differ: {counts}; post-processor and export agree: {alike}")
    for key, found in wrong.items():
        if found:
            print(f"    shortest for {key}: {min(found, key=len)!a:.200}", flush=True)
    return alike and not wrong["ids"] and not wrong["text"]


def compare_all(program: str, names: list[str], work: Path) -> bool:
    wanted = ["tokenizer*.json", "special_tokens_map.json", "config.json"]
    folders = {
        name: Path(name if Path(name).is_dir() else snapshot_download(name, allow_patterns=wanted)) for name in names
    }
    if not names:
        made = small_models(3000)
        folders = {name: write_form(work / name, made[key], *rest) for name, key, *rest in forms()}
    results = [compare(program, *item, work / f"out{n}") for n, item in enumerate(folders.items())]
    return all(results)


def record(work: Path) -> None:
    lines = [
        "",
        " the  error's   12345 \n\n\tIt'LL e\u0301\ufb01\u2460 \u212b\u4e66\u4e66\U0001f600 ",
        "the<s>the </s> <unk><new>\r\n1",
        "a  <left> <right>  <right>most b alone stalone caf\xe9 x cafe\u0301 x",
    ]
    made, cases = small_models(60), []
    for name, key, rest, config in forms():
        tokenizer = AutoTokenizer.from_pretrained(write_form(work / name, made[key], rest, config))
        case = {"name": name, "model": key, "rest": rest, "config": config}
        said = list(answers(tokenizer, lines))
        for line, answer in zip(lines, said, strict=True):
            if key == "single" and answer["text"] != line:
                del answer["spans"]  # the library's spans are wrong after a character that it drops
        cases.append(case | description(tokenizer) | {"answers": said})
    rows = ",\n".join(json.dumps(case, separators=(",", ":")) for case in cases)
    print(f'{{"lines": {json.dumps(lines)},\n"models": {json.dumps(made)},\n"cases": [\n{rows}]}}')


def write_unknown_characters() -> None:
    """Writes the characters that the newest Unicode normalizes or reorders, but the library does not."""
    newest = importlib.import_module("unicodedata2")
    library = normalizers.NFKD()
    ranges: list[list[int]] = []
    for code in [*range(0xD800), *range(0xE000, 0x110000)]:
        probe = f"\u0345{chr(code)}\u0334"  # marks of the highest and lowest classes
        if library.normalize_str(probe) == newest.normalize("NFKD", probe):
            continue
        if ranges and ranges[-1][1] == code - 1:
            ranges[-1][1] = code
        else:
            ranges.append([code, code])
    print(f"/* Made by t/oracle/pipeline.py, with Unicode {newest.unidata_version}. */")
    for start in range(0, len(ranges), 4):
        print(*(f"{{0x{first:X}, 0x{last:X}}}," for first, last in ranges[start : start + 4]))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        if sys.argv[1] == "compare":
            sys.exit(not compare_all(sys.argv[2], sys.argv[3:], Path(scratch)))
        elif sys.argv[1] == "record":
            record(Path(scratch))
        else:
            write_unknown_characters()
