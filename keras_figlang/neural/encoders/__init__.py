"""The layers of pretrained encoders."""
