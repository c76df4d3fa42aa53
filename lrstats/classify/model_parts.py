"""Fitted estimators as plain data, and back. Nothing that is read is trusted."""

import base64
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline, make_pipeline

import lrstats
from lrstats.classify.classifier import Classifier
from lrstats.classify.training import check_options
from lrstats.core.arrays import Array
from lrstats.core.errors import DataError, listing
from lrstats.solve.penalised.objective import outputs_for
from lrstats.text.vectorizer import Vectorizer

# No real weight is near this, and under it no score can overflow.
_LARGEST = 1e100
MOST_FEATURES = 1 << 26


class Saved(NamedTuple):
    model: Any
    text: str | None
    outcome: str | None


def describe(saved: Saved) -> dict[str, Any]:
    steps = [step for _, step in saved.model.steps] if isinstance(saved.model, Pipeline) else [saved.model]
    parts = {Vectorizer: "vectorizer", lrstats.SelectFeatures: "selection", Classifier: "classifier"}
    kinds = [type(step) for step in steps]
    if kinds[-1] is not Classifier or kinds != [kind for kind in parts if kind in kinds]:
        raise DataError(
            f"A model file cannot hold {listing(kind.__name__ for kind in kinds)}. It holds an lr.Classifier, alone "
            "or after lr.text.Vectorizer, lr.SelectFeatures or both."
        )
    classifier = steps[-1]
    classifier._check_fitted()
    names = getattr(steps[0], "feature_names_in_", None)
    content: dict[str, Any] = {"text": saved.text, "outcome": saved.outcome, "feature_names": _plain(names)}
    content |= dict.fromkeys(parts.values())
    for step in steps:
        content[parts[type(step)]] = {"options": _options(step)} | _learned(step)
    return content


def _options(step: Any) -> dict[str, Any]:
    options = step.get_params()
    if options.get("tokenizer") is not None:
        raise DataError(
            "A model file holds no code, so it cannot hold your tokenizer. Use the built-in one, or pickle."
        )
    if options.get("vocabulary") is not None:
        options["vocabulary"] = list(step.vocabulary_)
    if isinstance(options.get("class_weight"), Mapping):
        options["class_weight"] = list(options["class_weight"].items())
    if not isinstance(options.get("rng", 0), int | np.integer):
        options["rng"] = None
    return {name: _plain(value) for name, value in options.items()}


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


def _learned(step: Any) -> dict[str, Any]:
    if isinstance(step, Vectorizer):
        terms = None if step.vocabulary_ is None else list(step.vocabulary_)
        return {"terms": terms, "idf": None if step.idf_ is None else _pack(step.idf_), "texts": step.n_texts_}
    if not isinstance(step, Classifier):
        return {"features": step.n_features_in_, "columns": step.columns_.tolist()}
    path = step.alpha_path_
    return {
        "classes": _plain(step.classes_.tolist()),
        "class_counts": step.class_counts_.tolist(),
        "features": step.n_features_in_,
        "weights": _pack(step.coef_),
        "bias": _pack(step.intercept_),
        "alpha": step.alpha_,
        "alpha_path": None if path is None else _pack(path.to_numpy()),
        "loss_curve": _pack(step.loss_curve_),
        "dev_loss_curve": _pack(step.dev_loss_curve_),
        "converged": step.converged_,
        "notes": step.notes,
    }


def _pack(numbers: Any) -> str:
    return base64.b64encode(np.asarray(numbers, "<f8").tobytes()).decode()


def rebuild(content: Any) -> Saved:
    """Raises ValueError, TypeError or KeyError for content that is not a whole, consistent model."""
    classifier = _classifier(content["classifier"])
    steps: list[Any] = [classifier]
    if content["selection"] is not None:
        steps.insert(0, _selection(content["selection"], classifier.n_features_in_))
    width = steps[0].n_features_in_
    if content["vectorizer"] is not None:
        steps.insert(0, _vectorizer(content["vectorizer"], width))
    elif content["feature_names"] is not None:
        steps[0].feature_names_in_ = np.array(_distinct(content, "feature_names", (str,), width), dtype=object)
    text, outcome = (_field(content, name, str, type(None)) for name in ("text", "outcome"))
    return Saved(make_pipeline(*steps) if len(steps) > 1 else classifier, text, outcome)


def _classifier(part: Any) -> Classifier:
    model = Classifier(**part["options"])
    if isinstance(model.class_weight, list):
        model.class_weight = dict(model.class_weight)
    check_options(model, model.solver == "sgd")
    classes = _distinct(part, "classes", (str, int, float, bool))
    _require(len(classes) > 1, "classes")
    model.classes_ = np.array(classes, dtype=object if isinstance(classes[0], str) else None)
    model.class_counts_ = np.array(_items(part, "class_counts", (int,), len(classes)), dtype=np.int64)
    _require(model.class_counts_.min() >= 0, "class_counts")
    outputs, model.n_features_in_ = outputs_for(len(classes)), _count(part, "features", MOST_FEATURES)
    model.coef_ = _unpack(part, "weights", outputs * model.n_features_in_).reshape(outputs, -1)
    model.intercept_ = _unpack(part, "bias", outputs)
    model.alpha_, model.converged_ = _field(part, "alpha", float), _field(part, "converged", bool)
    model.alpha_path_ = None
    if part["alpha_path"] is not None:
        model.alpha_path_ = pd.DataFrame(_unpack(part, "alpha_path").reshape(-1, 2), columns=["alpha", "log_loss"])
    model.loss_curve_, model.dev_loss_curve_ = (_unpack(part, f"{kind}loss_curve").tolist() for kind in ("", "dev_"))
    model.n_iter_, model._notes = len(model.loss_curve_), tuple(_items(part, "notes", (str,)))
    return model


def _selection(part: Any, kept: int) -> Any:
    step = lrstats.SelectFeatures(**part["options"])  # Slow to import, and most models do without it.
    step.n_features_in_ = _count(part, "features", MOST_FEATURES)
    columns = _distinct(part, "columns", (int,), kept)
    _require(min(columns) >= 0 and max(columns) < step.n_features_in_, "columns")
    step.columns_ = np.array(columns)
    return step


def _vectorizer(part: Any, width: int) -> Vectorizer:
    step = Vectorizer(**part["options"])
    _require(step.tokenizer is None and isinstance(step.lowercase, bool), "options")
    step.ngrams = tuple(step.ngrams) if isinstance(step.ngrams, list) else step.ngrams
    step.n_texts_, step.vocabulary_ = _count(part, "texts", 2**63), None
    if step.buckets is None:
        step.vocabulary_ = dict(zip(_distinct(part, "terms", (str,), width), range(width), strict=True))
    else:
        _require(step.buckets == width, "buckets")
    step.idf_ = _unpack(part, "idf", width) if step.weighting == "tfidf" else None
    _require(step.idf_ is None or step.idf_.min() >= 1, "idf")
    step.transform(["a trial"])  # It checks its own options.
    return step


def _require(condition: Any, name: str) -> None:
    if not condition:
        raise ValueError(f"{name!r} is not valid")


def _field(part: Any, name: str, *kinds: type) -> Any:
    _require(type(part[name]) in kinds, name)
    return part[name]


def _count(part: Any, name: str, most: int) -> int:
    _require(0 < _field(part, name, int) <= most, name)
    return part[name]


def _items(part: Any, name: str, kinds: tuple[type, ...], length: int | None = None) -> list[Any]:
    """A list whose items are all of one of the kinds."""
    items = _field(part, name, list)
    found = set(map(type, items))
    _require(len(found) <= 1 and found <= set(kinds) and length in (None, len(items)), name)
    if found == {str}:
        "".join(items).encode()  # JSON can spell half a surrogate pair, which could not be printed.
    return items


def _distinct(part: Any, name: str, kinds: tuple[type, ...], length: int | None = None) -> list[Any]:
    items = _items(part, name, kinds, length)
    _require(len(set(items)) == len(items), name)
    return items


def _unpack(part: Any, name: str, length: int | None = None) -> Array:
    numbers = np.frombuffer(base64.b64decode(_field(part, name, str), validate=True), "<f8").astype(float)
    _require(length in (None, len(numbers)) and np.isfinite(numbers).all() and (np.abs(numbers) < _LARGEST).all(), name)
    return numbers
