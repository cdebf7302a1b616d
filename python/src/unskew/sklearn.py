"""An eraser as a step of a scikit-learn pipeline."""

import inspect
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from unskew import _core
from unskew._builders import Names
from unskew._frames import aligned, without_index_columns
from unskew._in_process import fit
from unskew._libraries import without_torch
from unskew._progress import Progress
from unskew._vectors import as_array, is_column_of_vectors

try:
    from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
    from sklearn.utils import Tags
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError("unskew.sklearn needs scikit-learn 1.6 or later: pip install --upgrade scikit-learn") from error

__all__ = ["Erase"]

_SETTINGS = sorted(set(_core.setting_names()))
_FLOAT_TYPES = ["float64", "float32", "float16"]


class Erase(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Erases an attribute from the features. The parameters are those of `unskew.fit`, and `eraser_` is its result.

    The attribute is not the `y` of the steps that follow, so it is passed beside it:

        Pipeline([("erase", Erase()), ("model", LogisticRegression())]).fit(X, y, erase__labels=gender)

    With metadata routing, pass `labels=gender`. It is requested by default, as are `task` and `group`.
    """

    __metadata_request__fit: ClassVar = {"labels": True, "task": True, "group": True}

    def __init__(
        self,
        method: str = "mp",
        *,
        classes: Names | None = None,
        within_task: bool | None = None,
        overall: bool = False,
        normalize: bool | None = None,
        no_normalize: bool = False,
        erase_y: bool = False,
        seed: int = 0,
        threads: int | None = None,
        progress: Progress = True,
        **method_settings: float | None,
    ) -> None:
        self.method = method
        self.classes = classes
        self.within_task = within_task
        self.overall = overall
        self.normalize = normalize
        self.no_normalize = no_normalize
        self.erase_y = erase_y
        self.seed = seed
        self.threads = threads
        self.progress = progress
        for name in _SETTINGS:
            setattr(self, name, method_settings.pop(name, None))
        if method_settings:
            raise TypeError(f"unexpected keyword argument {next(iter(method_settings))!r}")

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        labels: Any = None,
        numbers: Any = None,
        task: Any = None,
        group: Any = None,
        unit: Any = None,
    ) -> Self:
        """Fits an eraser of `labels` and `numbers`, and ignores `y`. With neither it fails, unless `erase_y`."""
        # Two rows are the fewest that have two classes, and erasing from one feature would leave nothing.
        rows = self._validated(X, reset=True, ensure_min_samples=2, ensure_min_features=2)
        if labels is None and numbers is None:
            if y is None or not self.erase_y:
                raise ValueError(
                    "Erase needs the attribute to erase: pass labels=, or in a Pipeline STEP__labels=; "
                    "to erase y, which a later step then cannot predict, use Erase(erase_y=True)"
                )
            labels = y
        settings = {name: value for name, value in self.get_params().items() if name != "erase_y"}
        columns = {"labels": labels, "numbers": numbers, "task": task, "group": group, "unit": unit}
        self.eraser_ = fit(rows, **aligned(X, columns), **settings)
        return self

    def transform(self, X: Any) -> NDArray[np.floating[Any]]:
        """The erased rows, in the float type of `X`."""
        check_is_fitted(self, "eraser_")
        return self.eraser_.apply(self._validated(X, reset=False), threads=self.threads)

    def _validated(self, X: Any, **demands: object) -> Any:
        # scikit-learn reads a table of numbers itself, and keeps its names, but knows no column of vectors.
        features = without_index_columns(without_torch(X))
        features = as_array(features) if is_column_of_vectors(features) else features
        return validate_data(self, features, dtype=_FLOAT_TYPES, **demands)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = list(_FLOAT_TYPES)
        return tags


def _name_settings_in_signature(function: Any) -> None:
    """scikit-learn finds an estimator's parameters in the signature of its `__init__`, and passes over `**`."""
    *own, _ = inspect.signature(function).parameters.values()
    settings = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None) for name in _SETTINGS]
    function.__signature__ = inspect.Signature(own + settings)


_name_settings_in_signature(Erase.__init__)
