"""Lightning with its CSV logger: lightning_trainer.py OUTPUT RATE."""

import sys

import lightning as L
import torch
from lightning.pytorch.loggers import CSVLogger
from safetensors.torch import save_file
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


class Classifier(L.LightningModule):
    def __init__(self, lr, widths=(16, 16)):
        super().__init__()
        self.save_hyperparameters()
        self.net = nn.Sequential(nn.Linear(8, widths[0]), nn.ReLU(), nn.Linear(*widths), nn.ReLU(), nn.Linear(16, 2))

    def training_step(self, batch, _):
        loss = nn.functional.cross_entropy(self.net(batch[0]), batch[1])
        self.log("train_loss", loss)
        return loss

    def validation_step(self, batch, _):
        logits = self.net(batch[0])
        self.log("val_loss", nn.functional.cross_entropy(logits, batch[1]))
        self.log("val_acc", (logits.argmax(1) == batch[1]).float().mean())

    def configure_optimizers(self):
        optimizer = torch.optim.AdamW(self.parameters(), lr=self.hparams.lr)
        return [optimizer], [torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5)]


L.seed_everything(0)
x = torch.randn(200, 8)
y = (x[:, 0] * x[:, 1] > 0).long()
model = Classifier(float(sys.argv[2]))
trainer = L.Trainer(
    max_epochs=3,
    accelerator="cpu",
    gradient_clip_val=1.0,
    log_every_n_steps=1,
    logger=CSVLogger(sys.argv[1], name="logs"),
    enable_progress_bar=False,
)
trainer.fit(model, DataLoader(TensorDataset(x[:160], y[:160]), 16), DataLoader(TensorDataset(x[160:], y[160:]), 16))
save_file(model.state_dict(), f"{sys.argv[1]}/model.safetensors")
