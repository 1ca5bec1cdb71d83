"""scikit-learn's attributes for the columns that a transformer was fitted to."""

from typing import Any

import numpy as np

from bayesift.table.schema import Schema


def set_features(transformer: Any, schema: Schema) -> None:
    """`feature_names_in_` exists only after a fit to a table with names."""
    transformer.n_features_in_ = len(schema.names)
    vars(transformer).pop("feature_names_in_", None)
    if schema.named:
        transformer.feature_names_in_ = np.array(schema.names, dtype=object)
