"""The one source of the workflows, and their export through ComfyUI's own editor."""
