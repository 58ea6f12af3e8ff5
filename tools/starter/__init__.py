"""Training of the weights that ship: the two starter priors, and those of bandwidth extension."""
