"""Development tools: the demo, benchmarks and training. Not part of the installed package."""
