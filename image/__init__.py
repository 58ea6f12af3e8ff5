"""Pictures: their degradations, the networks that compare them, and their metrics."""
