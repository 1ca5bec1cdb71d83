"""A model behind a page and a JSON API, as `bayesift serve` runs it."""
