"""What a model shows of single training rows. Saving and exporting it tell of each such thing."""

from bayesift.arrays import Array
from bayesift.errors import listing
from bayesift.forms.gaussians import ClassGaussians, Gaussians
from bayesift.forms.neighbours import Neighbours
from bayesift.forms.splines import Splines
from bayesift.model.levels import level_disclosures
from bayesift.model.model import Model
from bayesift.stats.scatter import Scatter

FEW_UNITS = 5  # the means and variances of fewer come close to the rows themselves
SMALL = "classes_with_few_units"  # the key in `details`, where rows alone do not show it
COMBINED = "columns_in_rare_combinations"  # the key in `details`
ADVICE = " Share it only with those who may see these rows."


def disclosures(model: Model) -> list[str]:
    """A notice for each way in which rows could be read from the model, or worked out."""
    derivable = (
        [] if _kept_rows(model) else [*_small_classes(model), *_spans(model), *_kernels(model)]
    )
    return [*verbatim(model), *derivable]


def verbatim(model: Model) -> list[str]:
    """Those of what it holds just as the table had it. Fitting tells of these too."""
    return [*_kept_rows(model), *level_disclosures(model), *_combinations(model)]


def _combinations(model: Model) -> list[str]:
    if not (columns := model.details.get(COMBINED)):
        return []
    return [
        f"The model holds combinations of the values of {listing(columns)} that as few as two "
        f"training rows had, since it uses them.{ADVICE} Or drop those that can name a person."
    ]


def _kept_rows(model: Model) -> list[str]:
    return [
        f"The local model keeps {len(form.points):,} training rows, and so does any file that it "
        "is saved to. Share it only with those who may see them, or choose another model."
        for form in model.forms
        if isinstance(form, Neighbours)
    ]


def _class_rows(model: Model) -> Array:
    return model.summary.rows[0] if model.summary else model.weight


def _small_classes(model: Model) -> list[str]:
    rows = _class_rows(model)
    if not len(small := model.details.get(SMALL) or model.classes[(rows > 0) & (rows < FEW_UNITS)]):
        return []
    return [
        f"The model holds the means of {listing(small)}, where a class has "
        f"fewer than {FEW_UNITS} independent rows. The mean of one row is that row.{ADVICE} Or "
        "merge or drop such a class, and fit again."
    ]


def _spans(model: Model) -> list[str]:
    """The covariance of no more rows than features has their span, in which some of a row's values
    fix the others. A summary has each class's covariance, whatever the forms have."""
    if not (joint := [form for form in model.forms if isinstance(form, Gaussians)]):
        return []
    rows, features = _class_rows(model), max(int(form.features.active.sum()) for form in joint)
    parts = *joint, *(model.summary.parts if model.summary else ())
    by_class = any(isinstance(part, ClassGaussians | Scatter) for part in parts)
    if rows.sum() <= features:
        whose = "its training rows"
    elif by_class and (exposed := (rows > 1) & (rows <= features)).any():
        whose = f"the rows of {listing(model.classes[exposed])}"
    else:
        return []
    return [
        f"The model holds the span of {whose}, as they are no more than its {features:,} features. "
        f"Whoever knows some values of such a row can work out the others.{ADVICE} Or use auto."
    ]


def _kernels(model: Model) -> list[str]:
    columns = [
        model.derived_schema.names[at]
        for form in model.forms
        if isinstance(form, Splines)
        for at in form.columns(model.derived_schema)
    ]
    if not columns:
        return []
    return [
        f"The kernel densities of {listing(columns)} have a peak at each isolated training value, "
        f"which shows that value and its class.{ADVICE} Or choose another distribution."
    ]
