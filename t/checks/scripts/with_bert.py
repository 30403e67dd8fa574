"""A tiny BERT, whose pooler a token classifier does not use, under Accelerate."""

import torch
from accelerate import Accelerator
from data import PAD, WORDS, padded, sentences
from torch import nn
from torch.utils.data import DataLoader
from transformers import BertConfig, BertModel, get_linear_schedule_with_warmup


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.bert = BertModel(
            BertConfig(
                vocab_size=WORDS, hidden_size=16, num_hidden_layers=1, num_attention_heads=2, intermediate_size=16
            )
        )
        self.tags = nn.Linear(16, 3)

    def forward(self, ids):
        states = self.bert(ids, attention_mask=ids != PAD).last_hidden_state
        return self.tags(states)


def loss_of(ids):
    labels = (ids % 3).masked_fill(ids == PAD, -100)
    return nn.functional.cross_entropy(model(ids).flatten(0, 1), labels.flatten())


torch.manual_seed(0)
accelerator = Accelerator(gradient_accumulation_steps=2)
model = Tagger()
optimizer = torch.optim.AdamW(model.parameters(), 1e-3)
scheduler = get_linear_schedule_with_warmup(optimizer, 4, 3 * 20)
loader = DataLoader(sentences(320), 8, shuffle=True, collate_fn=padded)
val_loader = DataLoader(sentences(40, seed=1), 8, collate_fn=padded)
model, optimizer, scheduler, loader, val_loader = accelerator.prepare(model, optimizer, scheduler, loader, val_loader)
for _epoch in range(3):
    model.train()
    for ids in loader:
        with accelerator.accumulate(model):
            accelerator.backward(loss_of(ids))
            optimizer.step()
            scheduler.step()
            optimizer.zero_grad()
    model.eval()
    with torch.no_grad():
        print("val loss", sum(loss_of(ids).item() for ids in val_loader))
