"""The configs that ``init`` writes: a template for each task, and the code that fills it."""
