"""Training samples, generated on the fly from scenes."""
