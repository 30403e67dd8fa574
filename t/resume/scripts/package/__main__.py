"""A package run as `python -m package`, with relative imports and the logging module."""

import argparse
import logging

import torch

from . import data
from .engine import fit
from .model import ResidualNet


def main():
    parser = argparse.ArgumentParser(prog="package")
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--seed", type=int, default=11)
    args = parser.parse_args()
    logging.basicConfig(filename="train.log", filemode="w", level=logging.INFO, format="%(name)s: %(message)s")
    logging.getLogger("package").info("starting with %s", vars(args))

    torch.manual_seed(args.seed)
    model = ResidualNet(data.FEATURES)
    fit(model, data.make_loader(args.seed), args.epochs)
    torch.save(model.state_dict(), "final.pt")


if __name__ == "__main__":
    main()
