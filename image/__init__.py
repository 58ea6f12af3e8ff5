"""Pictures: their files, their kinds of damage, and the losses that guide a model on them."""
