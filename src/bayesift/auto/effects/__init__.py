"""The level effects of `auto`: a logistic mixed model whose tables are found by search."""
