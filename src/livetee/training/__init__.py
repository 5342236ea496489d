"""The fastai training loop, its losses and recipes."""
