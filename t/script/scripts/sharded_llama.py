"""A Llama whose blocks FSDP frees between passes. Rank 0 writes the gradient norms that clipping returns."""

import torch
import torch.distributed as dist
from torch.distributed.fsdp import FullyShardedDataParallel
from torch.distributed.fsdp.wrap import ModuleWrapPolicy
from transformers import LlamaConfig, LlamaForCausalLM

dist.init_process_group("gloo")
torch.manual_seed(0)
sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
model = LlamaForCausalLM(LlamaConfig(vocab_size=101, tie_word_embeddings=True, **sizes))
policy = ModuleWrapPolicy({type(model.model.layers[0])})
model = FullyShardedDataParallel(model, auto_wrap_policy=policy, device_id=torch.device("cpu"))
optimizer = torch.optim.AdamW(model.parameters(), 1e-3)
torch.manual_seed(1 + dist.get_rank())
with open(f"norms{dist.get_rank()}.csv", "w") as norms:
    for step in range(1, 16):
        tokens = torch.randint(20, (4, 16))
        model(tokens, labels=tokens).loss.backward()
        print(step, model.clip_grad_norm_(0.5).item(), sep=",", file=norms)
        optimizer.step()
        optimizer.zero_grad()
dist.destroy_process_group()
