"""The mistakes that are planted in the scripts of scripts/, for the tests and for t/bench/mistakes.py."""

import shutil
from pathlib import Path
from typing import NamedTuple

TESTS = Path(__file__).resolve().parents[1]
NOT_SCRIPTS = {"data", "common", "own_trainer"}


class Case(NamedTuple):
    """A script with a mistake or, with no cause, as it is."""

    cause: str
    script: Path
    edits: tuple[tuple[str, str], ...] = ()
    line: str = ""  # a part of the line that the finding must name

    def __str__(self) -> str:
        return f"{self.cause or 'nothing'} in {self.script.relative_to(TESTS)}"

    def has_ranks(self) -> bool:
        return self.script.stem.startswith("ranks")

    def write(self, folder: Path) -> None:
        shutil.copytree(self.script.parent, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
        text = self.script.read_text()
        for old, new in self.edits:
            if old not in text:
                raise ValueError(f"{self}: the script has no {old!r}")
            text = text.replace(old, new, 1)
        (folder / self.script.name).write_text(text)


def planted(cause: str, script: str, line: str, *edits: str) -> Case:
    """The edits are pairs of an old text and a new one."""
    return Case(cause, TESTS / f"checks/scripts/{script}.py", tuple(zip(edits[::2], edits[1::2], strict=True)), line)


CORRECT = [
    Case("", script)
    for folder in ("checks", "resume")
    for script in sorted(TESTS.glob(f"{folder}/scripts/*.py"))
    if script.stem not in NOT_SCRIPTS
]

PLANTED = [
    planted("validated-in-train-mode", "cnn", "model(x).argmax", "    model.eval()\n", ""),
    planted("validated-in-train-mode", "functional", "F.dropout", ", training=self.training", ""),
    planted("validated-in-train-mode", "gpt", "sum(model(", "    model.eval()\n", ""),
    planted("validated-in-train-mode", "binary", "net(x_test)", "net.eval()", "pass"),
    planted("validated-in-train-mode", "with_lightning", "F.dropout", ", self.training)", ")"),
    planted("validated-in-train-mode", "with_bert", "model(ids)", "    model.eval()\n", ""),
    planted("validated-in-train-mode", "long_epochs", "model(x_val)", "model.eval()", "pass"),
    planted("trained-in-eval-mode", "cnn", "model.eval()", "    model.train()\n", ""),
    planted("trained-in-eval-mode", "functional", "model.eval()", "    model.train()\n", ""),
    planted("trained-in-eval-mode", "gpt", "model.eval()", "    model.train()\n", ""),
    planted("trained-in-eval-mode", "with_bert", "model.eval()", "    model.train()\n", ""),
    planted(
        "scheduler-pace",
        "cnn",
        "scheduler.step()",
        "    scheduler.step()\n",
        "",
        "optimizer.step()",
        "optimizer.step()\n        scheduler.step()",
    ),
    planted("scheduler-pace", "functional", "scheduler.step()", "T_max=epochs * 20", "T_max=epochs"),
    planted("scheduler-pace", "regression", "OneCycleLR", "            self.scheduler.step()\n", ""),
    planted("scheduler-pace", "translation", "scheduler.step()", "        scheduler.step()", "    scheduler.step()"),
    planted("scheduler-pace", "with_lightning", "OneCycleLR", '"step"', '"epoch"'),
    planted("scheduler-pace", "with_bert", "get_linear_schedule", "4, 3 * 20", "4, 20"),
    planted("double-softmax", "cnn", "Softmax", "nn.Linear(24, 4)", "nn.Linear(24, 4), nn.Softmax(1)"),
    planted("double-softmax", "functional", "F.softmax", "F.log_softmax", "F.softmax"),
    planted("double-softmax", "binary", "Sigmoid", "nn.Linear(16, 1)", "nn.Linear(16, 1), nn.Sigmoid()"),
    planted("double-softmax", "with_lightning", ".softmax", "self.last(hidden)", "self.last(hidden).softmax(-1)"),
    planted("no-zero-grad", "no_optimizer", "loss.backward()", "    model.zero_grad()\n", ""),
    planted("no-zero-grad", "cnn", "optimizer.step()", "        optimizer.zero_grad()\n", ""),
    planted("no-zero-grad", "gpt", "optimizer.step()", "    optimizer.zero_grad(set_to_none=True)\n", ""),
    planted("no-zero-grad", "sentiment", "optimizer.step()", "zero_grad()", "zero_grad"),
    planted("no-zero-grad", "with_bert", "optimizer.step()", "            optimizer.zero_grad()\n", ""),
    planted(
        "gradient-discarded",
        "cnn",
        "model.zero_grad()",
        "optimizer.step()",
        "model.zero_grad()\n        optimizer.step()",
    ),
    planted(
        "gradient-discarded",
        "functional",
        "zero_grad()",
        "            optimizer.zero_grad()\n",
        "",
        "        loss = F.nll",
        "        optimizer.zero_grad()\n        loss = F.nll",
    ),
    planted(
        "gradient-discarded",
        "binary",
        "zero_grad()",
        "optimizer.zero_grad()\n    loss.backward()",
        "loss.backward()\n    optimizer.zero_grad()",
    ),
    planted(
        "gradient-discarded",
        "with_bert",
        "zero_grad()",
        "            optimizer.zero_grad()\n",
        "",
        "accelerator.backward",
        "optimizer.zero_grad()\n            accelerator.backward",
    ),
    planted("no-step", "gradient_penalty", "backward()", "for_generator.step()", "pass"),
    planted("no-step", "cnn", "backward()", "        optimizer.step()\n", ""),
    planted("no-step", "gpt", "backward()", "optimizer.step()", "optimizer.step"),
    planted("no-step", "translation", "backward()", "        optimizer.step()\n", ""),
    planted("no-step", "with_bert", "backward(", "            optimizer.step()\n", ""),
    planted(
        "not-in-optimizer",
        "cnn",
        "self.blocks =",
        "nn.ModuleList([nn.Linear(400, 24), nn.Linear(24, 24)])",
        "[nn.Linear(400, 24), nn.Linear(24, 24)]",
    ),
    planted(
        "not-in-optimizer", "gpt", "model.head =", "iter_num = 0", "model.head = nn.Linear(16, WORDS)\niter_num = 0"
    ),
    planted(
        "not-in-optimizer",
        "sentiment",
        "Adam(",
        "Adam(model.parameters()",
        "Adam([*model.embed.parameters(), *model.qkv.parameters()]",
    ),
    planted("not-in-optimizer", "digits", "Adam(", "model.parameters()", "model[-1].parameters()"),
    planted("not-in-optimizer", "instructions", "model = Decoder( )", "for _epoch", "model = Decoder( )\nfor _epoch"),
    planted("not-in-optimizer", "with_lightning", "Adam(", "Adam(self.parameters", "Adam(self.body.parameters"),
    planted(
        "no-gradient",
        "critic",
        ".detach()",
        "(-critic(generator(torch.randn(16, 4)))",
        "(-critic(generator(torch.randn(16, 4)).detach())",
    ),
    planted("no-gradient", "cnn", "detach()", "self.features(x)", "self.features(x).detach()"),
    planted(
        "no-gradient",
        "functional",
        "self.second(hidden)",
        "hidden = F.relu(self.second(hidden))",
        "F.relu(self.second(hidden))",
    ),
    planted("no-gradient", "gpt", "no_grad()", "q, k, v = self", "with torch.no_grad():\n            q, k, v = self"),
    planted("no-gradient", "with_lightning", "detach()", "self.last(hidden)", "self.last(hidden.detach())"),
    planted("loss-broadcast", "regression", "** 2", ".squeeze(1) - y", " - y"),
    planted("loss-broadcast", "prices", "MSELoss", ", y[:400])", ", y[:400, 0])"),
    planted(
        "loss-broadcast",
        "target_network",
        "smooth_l1_loss",
        ".squeeze(1)",
        "",
        "target(x[rows + 1]).max(1).values",
        "target(x[rows + 1]).max(1).values.detach()",
    ),
    planted(
        "loss-broadcast",
        "with_lightning",
        "abs()",
        "F.cross_entropy(self(batch[0]), batch[1])",
        "(self(batch[0])[:, :1] - batch[1]).abs().mean()",
    ),
    planted("not-shuffled", "cnn", "DataLoader(train_set", "shuffle=True", "shuffle=False"),
    planted("not-shuffled", "functional", "for number", "randperm", "arange"),
    planted(
        "not-shuffled", "binary", "for step", "torch.randint(1000, (50,))", "torch.arange(50) + 50 * ((step - 1) % 20)"
    ),
    planted("not-shuffled", "with_lightning", "DataLoader(train_data", ", shuffle=True", ""),
    planted("same-order", "augmenting", "in loader", "    sampler.set_epoch(epoch)\n", ""),
    planted(
        "same-order", "cnn", "in loader", "shuffle=True", "sampler=torch.utils.data.DistributedSampler(train_set, 1, 0)"
    ),
    planted("same-order", "ranks", "in loader", "set_epoch(epoch)", "set_epoch(0)"),
    planted("repeated-data", "augmenting", "default_rng", "= np.random", "= np.random.default_rng(0)"),
    planted(
        "repeated-data",
        "augmenting",
        "worker_init_fn",
        "num_workers=2",
        "num_workers=2, worker_init_fn=lambda _: np.random.seed(0)",
    ),
    planted("repeated-data", "stream", "__iter__", "[worker.id :: worker.num_workers]", ""),
    planted("repeated-data", "ranks", "DataLoader(dataset", "sampler=sampler", "shuffle=True"),
    planted("repeated-data", "ranks_by_hand", "model(x[rows])", "manual_seed(dist.get_rank())", "manual_seed(0)"),
    planted("split-overlap", "cnn", "test_set =", "range(0, 1000, 5)", "range(0, 1000, 3)"),
    planted("split-overlap", "functional", "x_val, y_val =", "blobs(120, seed=1)", "x_train[::5], y_train[::5]"),
    planted("split-overlap", "regression", "val_data =", "series[800:], targets[800:]", "series[700:], targets[700:]"),
    planted("split-overlap", "with_lightning", "val_loader =", "DataLoader(val_data", "DataLoader(train_data"),
    planted("split-overlap", "with_trainer", "val_rows", "sentences(48, seed=1)", "train_rows[:96]"),
    planted(
        "input-mismatch",
        "cnn",
        "test_set =",
        "Subset(everything, range(0, 1000, 5))",
        "TensorDataset(pixels[::5] / 255, labels[::5])",
    ),
    planted("input-mismatch", "cnn", ".float()", "(pixels / 255 - 0.3) / 0.2", "pixels.float()"),
    planted("input-mismatch", "augmenting", "/ 255", "/ 255", "/ 255 / 255"),
    planted(
        "input-mismatch", "binary", "x_test =", "(table[is_held_out] - mean) / deviation", "table[is_held_out] * 4 + 10"
    ),
    planted(
        "input-mismatch",
        "with_lightning",
        "val_data =",
        "TensorDataset(*blobs(96, seed=1))",
        "TensorDataset(blobs(96, seed=1)[0] * 30, blobs(96)[1])",
    ),
    planted(
        "weights-not-loaded",
        "cnn",
        "strict=False",
        "start = Net().state_dict()",
        "start = {'module.' + name: each for name, each in Net().state_dict().items()}",
    ),
    planted(
        "weights-not-loaded",
        "functional",
        "strict=False",
        "earlier = Model().state_dict()",
        "earlier = {'model': Model().state_dict(), 'epoch': 3}",
    ),
    planted("weights-not-loaded", "regression", "strict=False", "model.rnn.load", "model.load"),
    planted(
        "weights-not-loaded",
        "with_trainer",
        "strict=False",
        "GPT2LMHeadModel(config).state_dict()",
        "model.transformer.state_dict()",
    ),
    planted(
        "clip-misplaced",
        "cnn",
        "clip_grad",
        "        loss.backward()\n",
        "",
        "optimizer.step()",
        "loss.backward()\n        optimizer.step()",
    ),
    planted(
        "clip-misplaced",
        "no_optimizer",
        "clip_grad",
        "    loss.backward()\n",
        "",
        "0.25)",
        "0.25)\n    loss.backward()",
    ),
    planted("clip-misplaced", "functional", "clip_grad", "            scaler.unscale_(optimizer)\n", ""),
    planted(
        "clip-misplaced",
        "gpt",
        "clip_grad",
        "optimizer.step()",
        "optimizer.step()\n    nn.utils.clip_grad_norm_(model.parameters(), 1.0)",
    ),
    planted("clip-misplaced", "regression", "clip_grad", "            self.scaler.unscale_(self.optimizer)\n", ""),
    planted("updates-skipped", "functional", "scaler.step", "scale(loss / 2)", "scale(loss.half() * 1e5 * 1e5)"),
    planted(
        "updates-skipped",
        "regression",
        "scaler.step",
        "** 2).mean()",
        "** 2).mean() + (0 * self.model.fc.bias).sqrt().sum()",
    ),
    planted(
        "updates-skipped",
        "binary",
        "scaler.step",
        "for step",
        "scaler = torch.amp.GradScaler('cpu')\nfor step",
        "loss.backward()\n    optimizer.step()",
        "scaler.scale(loss.half() * 1e5 * 1e5).backward()\n    scaler.step(optimizer)\n    scaler.update()",
    ),
    planted("updates-rounded-away", "sentiment", "bfloat16", "Reader()", "Reader().to(torch.bfloat16)", "1e-2", "1e-5"),
    planted(
        "updates-rounded-away",
        "cnn",
        "bfloat16",
        "model = Net()",
        "model = Net().bfloat16()",
        "criterion(model(x)",
        "criterion(model(x.type_as(model.out[1].bias))",
        "(model(x).argmax",
        "(model(x.type_as(model.out[1].bias)).argmax",
        "1e-4",
        "1e-5",
    ),
    planted(
        "updates-rounded-away",
        "with_trainer",
        "bfloat16",
        "model = GPT2LMHeadModel(config)",
        "model = GPT2LMHeadModel(config).bfloat16()",
        "2e-5",
        "5e-6",
    ),
    planted("padding-in-loss", "instructions", "CrossEntropyLoss", "ignore_index=PAD", ""),
    planted("padding-in-loss", "recurrent_text", "cross_entropy", ".masked_fill(targets == PAD, -100)", ""),
    planted("padding-in-loss", "translation", "cross_entropy", ", ignore_index=PAD", ""),
    planted("padding-in-loss", "with_trainer", "labels =", "ids.masked_fill(ids == PAD, -100)", "ids.clone()"),
    planted("labels-shifted", "no_optimizer", "targets =", "at + 1 : at + 11", "at : at + 10"),
    planted("labels-shifted", "gpt", "y = torch.stack", "at + 1 : at + 1 + block_size", "at : at + block_size"),
    planted("labels-shifted", "instructions", "labels = ids", "ids[:, 1:].clone()", "ids[:, :-1].clone()"),
    planted(
        "labels-shifted", "recurrent_text", "targets = batch", "batch[1:]", "batch[2:]", "batch[:-1]", "batch[:-2]"
    ),
    planted(
        "labels-shifted",
        "with_trainer",
        "labels =",
        "ids.masked_fill(ids == PAD, -100)",
        "torch.nn.functional.pad(ids.masked_fill(ids == PAD, -100), (-1, 1), value=-100)",
    ),
    planted("no-end-token", "instructions", "[BOS", " + [EOS]", ""),
    planted("no-end-token", "recurrent_text", "[BOS", " + [EOS]", ""),
    planted("no-end-token", "translation", "[BOS", "[BOS]", "[BOS, BOS]"),
    planted("no-end-token", "with_trainer", "[BOS", " + [EOS]", ""),
    planted("padding-attended", "sentiment", "scaled_dot_product", ", attn_mask=(ids != PAD)[:, None]", ""),
    planted("padding-attended", "translation", "self.core(", "src_key_padding_mask=source == PAD, ", ""),
    planted("padding-attended", "with_bert", "self.bert(", ", attention_mask=ids != PAD", ""),
    planted("sees-ahead", "gpt", "scores", ".masked_fill(self.mask == 0, -math.inf)", ""),
    planted("sees-ahead", "instructions", "self.layers(", ", mask=causal", ""),
    planted("sees-ahead", "recurrent_text", "bidirectional", "nn.LSTM(16, 16)", "nn.LSTM(16, 16, bidirectional=True)"),
    planted(
        "sees-ahead",
        "translation",
        "self.core(",
        '{"tgt_mask": self.core.generate_square_subsequent_mask(target.shape[1])}',
        "{}",
    ),
    planted("rows-mixed", "regression", "nn.GRU", ", batch_first=True", ""),
    planted("rows-mixed", "functional", "log_softmax", "dim=1", "dim=0"),
    planted("rows-mixed", "sentiment", ".view(", "mixed[:, 0]", "mixed.view(-1, len(ids), 16)[0]"),
    planted("rows-mixed", "with_lightning", ".softmax(0)", "self.body(x).relu()", "self.body(x).softmax(0)"),
    planted("replicas-differ", "ranks", "model.module(x)", "(model(x), y)", "(model.module(x), y)"),
    planted("replicas-differ", "ranks", "model(x)", "nn.parallel.DistributedDataParallel(", "("),
    planted("replicas-differ", "ranks_by_hand", "require_backward", "= last", "= False"),
    planted("graph-retained", "cnn", "total += loss", "loss.item()", "loss"),
    planted("graph-retained", "functional", "history.append", "loss.item())", "loss)"),
    planted("graph-retained", "regression", "self.sum +=", "meter.add(loss.item())", "meter.add(loss)"),
    planted("graph-retained", "with_lightning", "losses.append", "loss.detach()", "loss"),
    planted("best-not-copied", "cnn", "best_state =", "copy.deepcopy(model.state_dict())", "model.state_dict()"),
    planted("best-not-copied", "functional", "best_weights =", "each.clone()", "each.cpu()"),
    planted(
        "best-not-copied",
        "regression",
        "best_model =",
        "copy.deepcopy(self.model.state_dict())",
        "self.model.state_dict().copy()",
    ),
]
