"""Finding what is lost, and telling it from what the music meant. `survey` is the way in."""
