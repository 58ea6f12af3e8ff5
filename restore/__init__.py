"""The whole job: recipes, the pipeline and evaluation."""
