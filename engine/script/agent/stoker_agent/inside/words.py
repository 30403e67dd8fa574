"""Turns token ids into text, and classes into names, with whatever the script has for that."""

from __future__ import annotations

import gc
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

from .. import lines
from ..pytorch.groups import Tensor

Decode = Callable[[list[int]], Any]

MOST_TOKENS, MOST_CHARACTERS = 512, 2000
FEWEST_POSITIONS = 4
TOKENIZERS = r"Tokenizer(Fast)?$|TokenizersBackend$|^Encoding$|^SentencePieceProcessor$"
VOCABULARIES = re.compile(r"(?i)^(itos|i2[wcs]|(id|ids|idx|ix|index|int)_?(2|to)_?(word|token|tok|char|str)s?)$")
INVERSES = re.compile(r"(?i)^(stoi|[wcs]2i|vocab|(word|token|tok|char)s?_?(2|to)_?(id|ids|idx|ix|index|int))$")
CLASS_LISTS = re.compile(r"(?i)^(classes|class_?names|label_?names|id2label)$")
MOST_DEPTH, MOST_ATTRIBUTES = 3, 64


def are_ids(tensor: Tensor) -> bool:
    torch = sys.modules["torch"]
    is_integer = tensor.dtype in (torch.int64, torch.int32)
    return is_integer and tensor.dim() == 2 and max(tensor.shape) >= FEWEST_POSITIONS and int(tensor.max()) > 1


def objects_named(pattern: str) -> list[Any]:
    """The live objects whose class has such a name."""
    objects = gc.get_objects()
    kinds = {kind for kind in set(map(type, objects)) if re.search(pattern, kind.__name__)}
    return [each for each in objects if type(each) in kinds]


def _within(name: str, value: Any, depth: int) -> Iterator[tuple[str, Any]]:
    yield name, value
    is_data = re.search(r"(?i)data|loader|set$|corpus|vocab|dictionary|lang|mnist|cifar|folder", type(value).__name__)
    parts = getattr(value, "__dict__", {}) if is_data and not isinstance(value, type) else {}
    parts = value if type(value) is dict and len(value) <= MOST_ATTRIBUTES else parts
    for key, each in list(parts.items())[:MOST_ATTRIBUTES] if depth < MOST_DEPTH else ():
        yield from _within(key, each, depth + 1) if type(key) is str else ()


def _variables() -> Iterator[tuple[str, Any]]:
    """The script's variables, with the attributes of those that hold data, and the entries of small dictionaries."""
    frames = list(lines.user_frames())
    for variables in (
        *map(lines.locals_of, frames),
        *(each.f_globals for each in frames),
        vars(sys.modules["__main__"]),
    ):
        for name, value in list(variables.items()):
            yield from _within(name, value, 0)


def _by_table(table: Any) -> Decode:
    """A vocabulary of characters is joined with nothing, and one of words with spaces."""
    entries = list(table.values() if isinstance(table, dict) else table)
    joint = "" if 2 * sum(len(str(each)) == 1 for each in entries) > len(entries) else " "
    return lambda ids: joint.join(str(table[each]) for each in ids)


def find_decoder() -> Decode | None:
    variables = list(_variables())
    for tokenizer in (*(value for _, value in variables), *objects_named(TOKENIZERS)):
        if re.search(TOKENIZERS, type(tokenizer).__name__) and hasattr(tokenizer, "decode"):
            return tokenizer.decode
    for name, value in variables:
        if VOCABULARIES.match(name) and isinstance(value, (list, dict)) and value:
            return _by_table(value)
    for name, value in variables:
        if INVERSES.match(name) and isinstance(value, dict) and value:
            return _by_table({number: word for word, number in value.items()})
    return next((value for name, value in variables if name == "decode" and callable(value)), None)


def text_of(ids: Tensor, decode: Decode | None) -> str:
    """A run of one id at the end is padding, and is counted instead of repeated."""
    listed = ids.reshape(-1)[:MOST_TOKENS].tolist()
    repeats = next((count for count, each in enumerate(reversed(listed)) if each != listed[-1]), len(listed))
    ending = f" x{repeats}" if repeats > 3 else ""
    listed = listed[: len(listed) - repeats + 1] if ending else listed
    try:
        text = str(decode(listed)) if decode else " ".join(map(str, listed))
    except Exception:  # it is the vocabulary of something else
        text = " ".join(map(str, listed))
    return text[:MOST_CHARACTERS].encode(errors="replace").decode().replace("\0", "\\0") + ending


def find_class_names(models: list[Any]) -> Callable[[int], str]:
    configs = [getattr(vars(model).get("config"), "id2label", None) for model in models if model is not None]
    tables = [*configs, *(value for name, value in _variables() if CLASS_LISTS.match(name))]
    table = next((each for each in tables if isinstance(each, (list, tuple, dict)) and each), {})
    names = table if isinstance(table, dict) else dict(enumerate(table))
    return lambda number: names[number] if isinstance(names.get(number), str) else str(number)
