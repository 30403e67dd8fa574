"""Lightning, with a schedule that is stepped at each update."""

import lightning
import torch
import torch.nn.functional as F
from data import blobs
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.body, self.last = nn.Linear(8, 16), nn.Linear(16, 3)
        self.losses = []

    def forward(self, x):
        hidden = F.dropout(self.body(x).relu(), 0.2, self.training)
        return self.last(hidden)

    def training_step(self, batch, _):
        loss = F.cross_entropy(self(batch[0]), batch[1])
        self.losses.append(loss.detach())
        return loss

    def validation_step(self, batch, _):
        self.log("val_loss", F.cross_entropy(self(batch[0]), batch[1]))

    def configure_optimizers(self):
        optimizer = torch.optim.Adam(self.parameters())
        scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=3 * 20)
        return [optimizer], [{"scheduler": scheduler, "interval": "step"}]


torch.manual_seed(0)
train_data = TensorDataset(*blobs(640))
val_data = TensorDataset(*blobs(96, seed=1))
train_loader = DataLoader(train_data, 32, shuffle=True)
val_loader = DataLoader(val_data, 32)
trainer = lightning.Trainer(max_epochs=3, logger=False, enable_checkpointing=False, enable_progress_bar=False)
trainer.fit(Classifier(), train_loader, val_loader)
print(trainer.callback_metrics)
