"""Checks of what a model's output depends on. Each probes a copy of the model: see seen/probes.py."""

from __future__ import annotations

import math
import re
from typing import Any

from .. import lines
from ..core import events
from ..pytorch.graph import kind_of
from ..pytorch.groups import Tensor
from . import POOR_LEARNING, Finding, NotChecked, Watch, check, found, skip, torch
from .seen import calls, graphs, probes, tokens
from .seen.probes import Impossible, Operation, Probe, Result
from .seen.tokens import Batch, Tokens

ATTENTION = (
    "scaled_dot_product_attention",
    "multi_head_attention_forward",
    "matmul",
    "__matmul__",
    "bmm",
    "baddbmm",
    "einsum",
    "softmax",
)
RECURRENT = ("lstm", "gru", "rnn_tanh", "rnn_relu")
SOFTMAXES = ("softmax", "log_softmax")
# A change has spread once this many times as many values differ. In attention's scores, a row and a column do.
SPREAD = 2.5
FEWEST_ROWS = 4
# A layer that starts at zero hides what it mixes until it has been trained a little.
FIRST_PASSES = 2


def _nudged(batch: Batch, text: Tokens, where: Tensor) -> tuple[Result, Result]:
    """Runs the model as it is, and with the embeddings at those places changed. The ids stay, and so do any masks."""
    ids, chosen = (each.t() if text.is_transposed else each for each in (text.ids, where))
    is_found = False

    def nudge(given: Tensor, vectors: Tensor) -> Tensor:
        nonlocal is_found
        if is_found or given.shape != ids.shape or not torch().equal(given.cpu(), ids):
            return vectors
        is_found = True
        pattern = torch().arange(vectors.shape[-1], device=vectors.device).mul(1.7).sin() * vectors.float().std()
        return vectors + (chosen.to(vectors.device)[..., None] * pattern).to(vectors.dtype)

    with_ids = [each for each in batch.calls if any(not given.is_floating_point() for given in each.inputs())]
    for call in reversed(with_ids[-2:]):
        probe = Probe(call)
        second = probe.run(on_embedding=nudge)
        if is_found:
            return probe.run(), second
    raise Impossible("the tokens do not reach the output in one call of the model")


def _changed_positions(text: Tokens, first: Result, second: Result) -> Tensor | None:
    """With a row for each sequence. None if the output does not have a vector for each token."""
    rows, width = text.ids.shape
    shape = tuple(first.output.shape)
    own_order = (width, rows) if text.is_transposed else (rows, width)
    if len(shape) == 2 and shape[0] == rows * width:
        changed = probes.changes(first, second, 1).view(own_order)
        return changed.t() if text.is_transposed else changed
    if len(shape) < 3 or sorted(shape[:2]) != sorted(own_order):
        return None
    changed = probes.changes(first, second, 2)
    return changed if shape[:2] == (rows, width) and (rows != width or not text.is_transposed) else changed.t()


def _spreading(first: Result, second: Result, share: float) -> Operation | None:
    """The first operation after which far more values differ than the share that was changed."""
    limit = min(SPREAD * share, (1 + share) / 2)
    return next((operation for operation, changed in probes.changed_shares(first, second) if changed > limit), None)


def depends_on_later(batch: Batch, text: Tokens) -> bool:
    """Along either dimension, since equal inputs and targets do not show which is time."""
    for way in (text, Tokens(text.ids.t(), not text.is_transposed, None)):
        where = torch().zeros_like(way.ids, dtype=torch().bool)
        where[:, 1] = True
        changed = _changed_positions(way, *_nudged(batch, way, where))
        if changed is None or changed[:, 0].any():
            return True
    return False


@check("sees-ahead", looks_inside=True)
def sees_ahead() -> Watch:
    """It changes the last token that is a target, and looks at the position that predicts it. A prompt that is not
    learnt may well be read in both directions."""
    yield from skip(tokens.seen, FIRST_PASSES)
    batch = yield tokens.seen
    text = next((each for each in batch.sequences if each.shift == 1), None) if batch else None
    if text is None or text.is_learnt is None:
        return None
    is_target = text.is_learnt[:, : text.ids.shape[1] - 1]
    is_target = is_target if text.is_padding is None else is_target & ~text.is_padding[:, 1:]
    last = int(is_target.any(0).nonzero().max())
    where = torch().zeros_like(text.ids, dtype=torch().bool)
    where[:, last + 1] = is_target[:, last]
    try:
        first, second = _nudged(batch, text, where)
        changed = _changed_positions(text, first, second)
    except Impossible as reason:
        return NotChecked(str(reason))
    if changed is None:
        return NotChecked("the model does not return its logits for each token")
    if not changed[is_target[:, last], last].all():
        return None
    operation = _spreading(first, second, float(where.float().mean()))
    operation = operation or next(
        (each for each in first.trace if each.name in ("conv1d", *RECURRENT, *ATTENTION)), None
    )
    line = operation and operation.line
    if operation and operation.name in RECURRENT:
        line = lines.only(r"bidirectional\s*=\s*True") or line
    return Finding(
        "The model can see the token that it is to predict, so its loss falls while it learns nothing.",
        f"Changing token {last + 1} of a row changed the prediction at position {last}.",
        "Give the attention a causal mask, such as is_causal=True; or read the text in one direction only.",
        line or lines.user_line(),
        explains=("overfitting", *POOR_LEARNING),
    )


@check("padding-attended", looks_inside=True)
def padding_attended() -> Watch:
    """Only attention is judged. A convolution or a recurrent layer commonly runs over the padding."""
    yield from skip(tokens.seen, FIRST_PASSES)
    while batch := (yield tokens.seen):
        padded = [
            each
            for each in batch.sequences
            if each.is_padding is not None and not (each.shift == 1 and "sees-ahead" in found)
        ]
        for text in padded[:2]:
            is_padding: Any = text.is_padding
            where = torch().zeros_like(is_padding)
            edge = 0 if is_padding[:, 0].any() else -1
            where[:, edge] = is_padding[:, edge] & is_padding[:, 1 if edge == 0 else -2]
            try:
                first, second = _nudged(batch, text, where)
                changed = _changed_positions(text, first, second)
                has_leaked = (probes.changes(first, second, 1) if changed is None else changed & ~is_padding).any()
            except Impossible as reason:
                return NotChecked(str(reason))
            operation = _spreading(first, second, float(where.float().mean())) if has_leaked else None
            if (
                operation
                and operation.name in ATTENTION
                and any("softmax" in each.name or "attention" in each.name for each in first.trace)
            ):
                return Finding(
                    "The attention reads the padding, so a sequence's output depends on the others in its batch.",
                    "Changing the embedding of a padded position changed the output for real tokens.",
                    "Pass the padding's mask, as attention_mask or key_padding_mask.",
                    operation.line,
                    explains=(),
                )
        if padded:
            break
    return None


def _batch_sizes(loader_size: int | None) -> set[int]:
    """What the DataLoader, or the script's variables, give as the size of a batch."""
    scopes = [scope for frame in lines.user_frames() for scope in (frame.f_globals, lines.locals_of(frame))]
    scopes += [
        vars(each)
        for scope in scopes
        for name, each in list(scope.items())
        if name in ("args", "opt", "cfg", "config", "self") and hasattr(each, "__dict__")
    ]
    named = {
        each
        for scope in scopes
        for name, each in list(scope.items())
        if type(each) is int and re.fullmatch(r"(?i)batch(_?size)?|bsz?", name)
    }
    return {loader_size} if loader_size else named


def _moves_batch(operation: Operation, rows: int) -> bool:
    """Whether a view has the batch's dimension at another place in memory than its input has."""
    shapes = operation.given, operation.made
    places = [math.prod(shape[: shape.index(rows)]) for shape in shapes if rows in shape]
    return operation.name in ("view", "reshape") and len(places) == 2 and places[0] != places[1]


def _mixing_of(call: calls.Call, sizes: set[int]) -> Finding | None:
    """Graph networks, contrastive heads and minibatch statistics mix rows by design, with other operations."""
    given = call.inputs()[0]
    rows, output = len(given), next((each for each in calls.tensors_in(call.output) if each.dim()), None)
    if output is None or rows < FEWEST_ROWS:
        return None
    # The first dimension may be time. It is the batch if the model sums up each row, or if it has the batch's size.
    given_dimensions = given.dim() + (not given.is_floating_point())  # an id stands for a vector
    sums_up = output.dim() < given_dimensions or (given.dim() == 2 and output.dim() <= 2)
    if not (sums_up and len(output) == rows) and not (rows in sizes and rows not in given.shape[1:2]):
        return None
    other = given.detach().clone()
    other[0] = given[1]
    probe = Probe(call)
    first, second = probe.run(), probe.run({id(given): other})
    if len(first.output) != rows or not probes.changes(first, second, 1)[1:].any():
        return None
    for operation, share in probes.changed_shares(first, second):
        if _moves_batch(operation, rows):
            cause, fix = (
                f"{operation.name}() makes {operation.made} of {operation.given}",
                "Use transpose() or permute() to move a dimension.",
            )
        elif share <= 1.5 / rows + 0.02:
            continue
        elif operation.name in SOFTMAXES:
            cause, fix = "the softmax is taken over the batch", "Give it dim=-1, or the dimension of the classes."
        elif operation.name in (*RECURRENT, "multi_head_attention_forward") and operation.given[0] == rows:
            cause, fix = "the layer takes the batch for the sequence", "Give the layer batch_first=True."
            layers = (
                r"nn\.(LSTM|GRU|RNN)\("
                if operation.name in RECURRENT
                else r"nn\.(MultiheadAttention|Transformer(EncoderLayer|DecoderLayer)?)\("
            )
            made_at = (each for each in lines.search(layers) if "batch_first=True" not in lines.code_of(each))
            operation = operation._replace(line=next(made_at, operation.line))
        else:
            return None
        line = (
            lines.refine(operation.line, "(?i)softmax", r"Softmax\(") if operation.name in SOFTMAXES else operation.line
        )
        return Finding(
            f"The rows of a batch are mixed with each other, because {cause}.",
            "Changing the first row changed the outputs of the others, in eval mode.",
            fix,
            line,
        )
    return None


def _softmax_over_batch(backward: events.Backward) -> Finding | None:
    """In the loss. The logits of a contrastive loss are square, and are normalised in both directions."""
    for node in graphs.loss_nodes(backward):
        given: Any = node.next_functions[0][0] if kind_of(node) == "NllLoss" else None
        shape = graphs.shape_of(given) if kind_of(given) == "LogSoftmax" else None
        if shape and len(shape) == 2 and shape[0] != shape[1] and graphs.signed(given._saved_dim) in (0, -2):
            return Finding(
                "The rows of a batch are mixed with each other, because the softmax is taken over the batch.",
                f"log_softmax has normalised dimension 0 of logits of the shape {shape}.",
                "Give it dim=-1, or the dimension of the classes.",
                lines.refine(graphs.line_of(given), "(?i)softmax", r"Softmax\("),
            )
    return None


@check("rows-mixed", looks_inside=True)
def rows_mixed() -> Watch:
    if finding := (yield from graphs.first_finding(_softmax_over_batch, FIRST_PASSES)):
        return finding
    called: dict[int, calls.Call] = {}
    loader_size = None
    yield events.after_backward
    while not isinstance(record := (yield calls.ended, events.batch, events.before_backward), events.Backward):
        if isinstance(record, events.Batch):
            loader_size = getattr(record.iterator._index_sampler, "batch_size", None)
        elif record.has_grad and record.inputs() and len(called) < 3:
            called.setdefault(id(record.module), record)
    if not called:
        return NotChecked("the script calls no module")
    try:
        return next(filter(None, (_mixing_of(call, _batch_sizes(loader_size)) for call in called.values())), None)
    except Impossible as reason:
        return NotChecked(str(reason))
