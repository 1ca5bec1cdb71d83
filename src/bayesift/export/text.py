"""Free text in an export, which can tell only whether a row has any."""

from dataclasses import replace

from bayesift.errors import InputError, listing
from bayesift.forms.ngrams import NgramWeights
from bayesift.model.model import Model
from bayesift.table.schema import RARE_LEVEL


def without_text(model: Model) -> Model:
    """The model with each column of text as a category, whose first level stands for any value.

    One that reads the words is refused.
    """
    forms = [form for form in model.forms if isinstance(form, NgramWeights)]
    if names := [each.column for form in forms for each in form.vocabularies if each.column]:
        raise InputError(
            f"This model cannot be exported: it reads the words in {listing(names)}, and neither "
            "SQL nor ONNX can split and hash them exactly. Use `bayesift predict`, or fit again "
            f"with --drop {names[0]!r} (drop= in Python)."
        )
    if forms:
        raise InputError(
            "This model cannot be exported: it was fitted to a wide sparse matrix. Use "
            "predict_proba, or fit NaiveBayes with distributions='multinomial', which exports."
        )
    if not (schema := model.schema).texts:
        return model
    pairs = zip(schema.names, schema.levels, strict=True)
    levels = tuple((RARE_LEVEL,) if name in schema.texts else kept for name, kept in pairs)
    return replace(model, schema=replace(schema, levels=levels))
