"""Tensors as SQL: expressions, their layers of common table expressions, and the dialects."""
