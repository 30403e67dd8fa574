"""Checks of a language model's targets."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import Any

from .. import lines
from ..core import events
from ..lines import Line
from ..resume.state import walk
from . import POOR_LEARNING, Finding, NotChecked, Watch, check
from .mixing import depends_on_later
from .seen import graphs, probes, tokens
from .seen.tokens import Tokens

REPEATS = 3
FEWEST_ROWS = 16
BUILDS_EXAMPLE = r"(?i)\[[\w.]*[bs]os\w*[],]|bos_token\w*\s*\+|tokenizer\(|\.encode\("
TARGET_NAME = re.compile(r"(?i)^(y|yb|labels?|targets?|tgt_out\w*|shift\w*_labels)$")


def _loss_line(backward: events.Backward) -> Line | None:
    return next((graphs.line_of(node) for node, _, _ in tokens.losses_in(backward)), None)


def _target_assignments() -> Iterator[tuple[Line, Any]]:
    """The statements and dictionary entries that make something with a name such as `labels`, each with its value."""
    for file, node in lines.nodes_in():
        pairs: list[tuple[Any, Any]] = []
        if isinstance(node, ast.Dict):
            pairs += zip(node.keys, node.values)
        elif isinstance(node, ast.keyword):
            pairs.append((node, node.value))
        for target in node.targets if isinstance(node, ast.Assign) else ():
            if isinstance(target, ast.Tuple) and isinstance(node.value, ast.Tuple):
                pairs += zip(target.elts, node.value.elts)
            else:
                pairs.append((target, node.value))
        for target, value in pairs:
            key = target.slice if isinstance(target, ast.Subscript) else target
            if TARGET_NAME.match(str(getattr(key, "arg", None) or lines.name_of(key) or getattr(key, "value", ""))):
                yield Line(file, value.lineno), value


def _line_of_targets(has_slices: bool) -> Line | None:
    """Where the targets are cut out of the text or, without `has_slices`, copied from it."""
    made = [(line, ast.unparse(value)) for line, value in _target_assignments()]
    sliced = [line for line, code in made if re.search(r"\[[^\]]*:[^\]]*\]|roll\(", code)]
    copied = [line for line, code in made if re.search(r"clone\(|copy\(|ids|^x$", code)]
    return next(iter(sliced + copied if has_slices else copied + sliced), None)


def _learnt_padding(text: Tokens) -> tuple[int, int]:
    """How many of the positions that count are padding, and how many count. The first pad may teach the end."""
    if text.is_padding is None or text.targets is None or text.is_learnt is None:
        return 0, 0
    width = text.targets.shape[1]
    is_deep = (text.is_padding & text.is_padding.roll(1, 1) & text.is_padding.roll(-1, 1))[:, :width] & text.is_learnt
    is_constant = len(text.targets[is_deep].unique()) == 1
    return int((text.is_padding[:, :width] & text.is_learnt).sum()) * is_constant, int(text.is_learnt.sum())


@check("padding-in-loss", looks_inside=True)
def padding_in_loss() -> Watch:
    """A loss with no reduction is left alone, since the script may mask it."""
    seen = 0
    while seen < REPEATS and (batch := (yield tokens.seen)):
        is_reduced = all(node._saved_reduction for node, _, _ in tokens.losses_in(batch.backward))
        texts = [each for each in batch.sequences if each.shift is not None] or batch.sequences[-1:]
        padded, counted = max(map(_learnt_padding, texts), default=(0, 0)) if is_reduced else (0, 0)
        seen += bool(padded)
    if seen < REPEATS:
        return None
    line = yield from graphs.traced(_loss_line)
    is_own_loss = line and re.search("cross_entropy|nll_loss", lines.code_of(line))
    return Finding(
        "The padding counts in the loss, so the model learns to predict it, and the loss looks better than it is.",
        f"In one batch, {padded} of the {counted} positions in the loss were padding.",
        "Give the loss ignore_index, or set the padding's labels to -100.",
        line if is_own_loss else lines.only(r"(CrossEntropy|NLL)Loss\(") or _line_of_targets(has_slices=False) or line,
    )


@check("labels-shifted", looks_inside=True)
def labels_shifted() -> Watch:
    """An autoencoder's targets are its inputs too, but its outputs depend on later tokens."""
    seen = 0
    while seen < REPEATS and (batch := (yield tokens.seen)):
        shifts = {each.shift: each for each in batch.sequences if each.shift is not None}
        if 1 in shifts or (not shifts and seen):
            return None
        seen += bool(shifts)
    if seen < REPEATS:
        return None
    if 0 in shifts:
        try:
            if depends_on_later(batch, shifts[0]):
                return None
        except probes.Impossible as reason:
            return NotChecked(str(reason))
    line = _line_of_targets(has_slices=True) or (yield from graphs.traced(_loss_line))
    if 0 in shifts:
        return Finding(
            "The labels are not shifted, so the model learns to repeat the token that it has just read.",
            "At each position, the target was the input token itself.",
            "Take the targets one position later than the inputs.",
            line,
        )
    return Finding(
        "The labels are shifted twice, so the model learns to predict the token after the next.",
        "At each position, the target was the input token two places on.",
        "Shift them once. A Transformers model does that itself, so give it labels equal to input_ids.",
        line,
        explains=("overfitting", *POOR_LEARNING),
    )


def _special_ids(batch: tokens.Batch, role: str, words: str) -> set[int]:
    """The ids with that role, by the model's config, a tokenizer, or a variable with one of those words in its name."""
    scopes = [
        *(vars(each) for each in walk.user_modules().values()),
        *map(lines.locals_of, lines.user_frames()),
    ]
    variables = [pair for scope in scopes for pair in scope.items()]
    tokenizers = [each for _, each in variables if any("Tokenizer" in base.__name__ for base in type(each).__mro__)]
    configs = [
        vars(module)["config"] for call in batch.calls for module in call.module.modules() if "config" in vars(module)
    ]
    found = [getattr(each, f"{role}_token_id", None) for each in tokenizers or configs[:1]]
    names = re.compile(rf"({words.upper()}|{role})(?i:_?(token|id|idx|index))*")
    found += [each for name, each in variables if names.fullmatch(name)]
    ids = {each for value in found for each in (value if isinstance(value, list) else [value]) if type(each) is int}
    added = [getattr(each, "added_tokens_decoder", {}) for each in tokenizers if role == "eos" and ids]
    return ids | {key for each in added for key, token in each.items() if re.search("end|eot|eos", str(token))}


def _examples_in(text: Any) -> Iterator[tuple[list[int], list[int], bool]]:
    """For each row that ends before its batch does: its ids, its learnt targets, and whether its start is masked."""
    rows = zip(text.ids.tolist(), text.targets.tolist(), text.is_learnt.tolist(), text.is_padding.tolist())
    for ids, targets, is_learnt, is_padding in rows:
        real = [each for each, pads in zip(ids, is_padding) if not pads]
        if len(real) < len(ids) - 1 and len(real) > 2:
            yield (
                real,
                [each for each, counts in zip(targets, is_learnt) if counts],
                not is_learnt[is_padding.index(False)],
            )


@check("no-end-token", looks_inside=True)
def no_end_token() -> Watch:
    """Replies have a source text, a masked prompt or a common opening. Plain prose need not end."""
    examples: list[tuple[list[int], list[int], bool]] = []
    ends: set[int] = set()
    padding, has_source = None, False
    while len(examples) < FEWEST_ROWS and (batch := (yield tokens.seen)):
        has_source = len({each.ids.shape for each in batch.sequences}) > 1 or has_source
        for text in (each for each in batch.sequences if each.shift == 1):
            starts, ends = _special_ids(batch, "bos", "bos|sos|start"), _special_ids(batch, "eos", "eos|eot|end")
            pads = text.is_padding if text.is_padding is not None else text.ids != text.ids
            rows = [
                [each for each, is_pad in zip(*pair) if not is_pad][:3]
                for pair in zip(text.ids.tolist(), pads.tolist())
            ]
            if all(len(row) == 3 and row[0] == row[1] != row[2] and row[0] in starts for row in rows):
                return Finding(
                    "Every example begins with two start tokens, which no prompt will have later.",
                    f"All the rows of a batch began with the id {rows[0][0]} twice.",
                    "Add the start token once: tokenise a text that has it already with add_special_tokens=False.",
                    lines.first(BUILDS_EXAMPLE) or lines.user_line(),
                    explains=(),
                )
            examples += _examples_in(text) if text.is_padding is not None else ()
            padding = int(text.ids[pads][0]) if pads.any() else padding
    if len(examples) < FEWEST_ROWS // 2 or not ends or any(ends.intersection(learnt) for _, learnt, _ in examples):
        return None
    is_masked_as_padding = padding in ends
    has_prompts = (
        has_source
        or all(is_masked for _, _, is_masked in examples)
        or len({tuple(ids[:3]) for ids, _, _ in examples}) == 1
    )
    if not (has_prompts or is_masked_as_padding):
        return None
    line = lines.first(r"pad_token\w*\s*=.*eos|PAD\w*\s*=.*EOS") if is_masked_as_padding else None
    return Finding(
        "No example teaches the end of a reply, so the model will not learn to stop.",
        f"In {len(examples)} examples, the end token (id {min(ends)}) was never a target."
        + " It is also the padding, which is masked." * is_masked_as_padding,
        "End each reply with the end token, and do not mask it in the labels.",
        line or lines.first(BUILDS_EXAMPLE) or _line_of_targets(has_slices=False) or lines.user_line(),
        explains=(),
    )
