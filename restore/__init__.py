"""The whole job: diagnosis, recipes, the stages of a repair, and the report."""
