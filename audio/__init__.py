"""Audio: its kinds of damage, its guidance, signal processing, files and typed times."""
