"""What several checks look at. Each module here installs its own hooks, and costs nothing once no check listens.

made.py         the lines at which optimizers, loaders, schedulers and late parameters were made
calls.py        the script's calls of its models
graphs.py       the autograd graph of a loss
validations.py  the passes over held-out data, and samples of their inputs and of training's
tokens.py       the token ids of a batch, with its targets and padding
probes.py       extra forward passes, on a copy of the model
"""
