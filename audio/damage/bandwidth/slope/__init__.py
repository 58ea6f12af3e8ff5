"""Gentle filters, which weaken the treble or the bass without taking it away."""
