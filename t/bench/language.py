"""A language model's generation beside llama.cpp's, and the memory of LoRA at Llama 3.2 1B's shape.

`generation` needs llama-bench on the path, built for this processor.
`batches` compares `predict` on many prompts with `chat`.
`memory` needs torch and transformers, and 3 GB of disk.
"""

import argparse
import json
import multiprocessing
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from generate import complete
from measure import measure

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SHORT, LONG = 4, 132  # tokens of a reply; the difference in time leaves out the loading and the prompt
PROMPTS = 36
QUESTION = b"Write a long story about a lighthouse."
LLAMA_1B = {
    "vocab_size": 128256,
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_hidden_layers": 16,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "tie_word_embeddings": True,
}


def train(stoker: list[str], folder: Path, model: str, *flags: str) -> list[str]:
    data = [str(folder / "chat/instructions.json"), "--set=data.valid_share=0.008", f"--pretrained={model}"]
    return [stoker[0], "train", *data, f"--run-dir={folder}/run", "--json", *stoker[1:], *flags]


def time_reply(stoker: list[str], run: Path, tokens: int) -> float:
    command = [stoker[0], "chat", str(run), "--from=0", f"--set=eval.reply_tokens={tokens}", *stoker[1:]]
    started = time.perf_counter()
    done = subprocess.run(command, input=QUESTION, capture_output=True, check=True)
    assert b"was cut" in done.stderr, "the reply ended early"
    return time.perf_counter() - started


def generation(stoker: list[str], folder: Path, arguments: argparse.Namespace) -> None:
    """Both have the weights in bf16, and Stoker its adapters beside them."""
    measure(train(stoker, folder, MODEL, "--set=train.max_steps=1"))
    run, file = folder / "run", folder / "model.gguf"
    subprocess.run([stoker[0], "export", run, file, "--from=0", "--dtype=bfloat16"], check=True, capture_output=True)
    bench = ["llama-bench", "-m", str(file), "-p", "0", "-d", "40", "-n", str(LONG - SHORT), "-r", "1", "-o", "json"]
    ours, theirs = [], []
    for _ in range(arguments.rounds):
        ours.append((LONG - SHORT) / (time_reply(stoker, run, LONG) - time_reply(stoker, run, SHORT)))
        printed = subprocess.check_output([*bench, "-t", str(arguments.threads)], stderr=subprocess.DEVNULL)
        theirs.append(json.loads(printed)[0]["avg_ts"])
    own, other = statistics.median(ours), statistics.median(theirs)
    print(f"generation: {own:.1f} tokens/s, llama.cpp {other:.1f}; {own / other:.2f} times")


def time_predictions(stoker: list[str], run: Path, prompts: Path, tokens: int) -> float:
    command = [stoker[0], "predict", str(run), str(prompts), "--from=0", f"--set=eval.reply_tokens={tokens}"]
    started = time.perf_counter()
    done = subprocess.run([*command, *stoker[1:]], capture_output=True, check=True)
    assert f"were cut there: {PROMPTS}".encode() in done.stderr, "a reply ended early"
    return time.perf_counter() - started


def batches(stoker: list[str], folder: Path, arguments: argparse.Namespace) -> None:
    measure(train(stoker, folder, MODEL, "--set=train.max_steps=1"))
    run, prompts = folder / "run", folder / "prompts.jsonl"
    prompts.write_text(f"{json.dumps({'instruction': QUESTION.decode()})}\n" * PROMPTS)
    one, many = [], []
    for _ in range(arguments.rounds):
        one.append((LONG - SHORT) / (time_reply(stoker, run, LONG) - time_reply(stoker, run, SHORT)))
        longer, shorter = (time_predictions(stoker, run, prompts, tokens) for tokens in (LONG // 2, SHORT))
        many.append(PROMPTS * (LONG // 2 - SHORT) / (longer - shorter))
    single, batched = statistics.median(one), statistics.median(many)
    print(f"chat {single:.1f} tokens/s; predict {batched:.0f}, {batched / single:.1f} times")


def write_random_model(folder: Path) -> None:
    import torch
    import transformers

    with torch.device("meta"):
        model = transformers.LlamaForCausalLM(transformers.LlamaConfig.from_dict(LLAMA_1B)).to(torch.bfloat16)
    model.to_empty(device="cpu").tie_weights()
    values = (torch.randn(1 << 19) / 50).bfloat16()
    for weight in model.parameters():
        weight.data.view(-1, min(weight.numel(), len(values)))[:] = values[: weight.numel()] if weight.dim() > 1 else 1
    model.save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(MODEL).save_pretrained(folder)


def memory(stoker: list[str], folder: Path, arguments: argparse.Namespace) -> None:
    with multiprocessing.get_context("spawn").Pool(1) as pool:  # a child's peak starts from its parent's size
        pool.apply(write_random_model, (folder / "model",))
    flags = ["--set=train.max_steps=2", "--set=eval.reply_tokens=2", f"--set=train.recompute={arguments.recompute}"]
    report = measure(train(stoker, folder, str(folder / "model"), *flags))
    print(f"1B: {report['peak']:.0f} MiB at most, {report['tokens_per_second']:.1f} tokens/s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["generation", "batches", "memory"])
    parser.add_argument("--data", type=Path)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--recompute", choices=["false", "true"], default="false")
    arguments = parser.parse_args()
    stoker = [str(arguments.build.resolve() / "stoker"), "--device=cpu", f"--threads={arguments.threads}"]
    with tempfile.TemporaryDirectory() as folder:
        complete(Path(folder), arguments.data, ["chat"])
        {"generation": generation, "batches": batches, "memory": memory}[arguments.what](
            stoker, Path(folder), arguments
        )


if __name__ == "__main__":
    main()
