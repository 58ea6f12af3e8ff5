"""Guided diffusion sampling in the abstract. It knows no media, model family or host."""
