"""The training loop, which counts its steps in a module global."""

import logging

import torch

logger = logging.getLogger(__name__)
global_step = 0


def fit(model, loader, epochs):
    global global_step
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.02)
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs * len(loader))
    for epoch in range(epochs):
        for batch in loader:
            loss = torch.nn.functional.smooth_l1_loss(model(batch["features"]), batch["target"])
            loss.backward()
            optimizer.step()
            scheduler.step()
            optimizer.zero_grad()
            global_step += 1
            logger.info("step %d loss %r", global_step, loss.item())
        logger.info("epoch %d done, lr %r", epoch, scheduler.get_last_lr()[0])
