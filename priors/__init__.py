"""Pretrained diffusion models, loaded from diffusers folders."""
