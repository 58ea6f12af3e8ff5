"""Training of the starter music prior."""
