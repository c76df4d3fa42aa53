"""From a classifier's options to a solver's run, and from the run to notes."""

from dataclasses import dataclass, field, replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from lrstats.classify.inputs import as_generator, check_number
from lrstats.classify.partition import assign_folds, partition
from lrstats.core.arrays import Array
from lrstats.core.errors import DataError, check_choice, counted, listing, whole_number
from lrstats.core.progress import progress
from lrstats.results.notes import Caution
from lrstats.solve.penalised.descent import SCHEDULES, Descent, Settings, descend
from lrstats.solve.penalised.newton import minimise
from lrstats.solve.penalised.objective import Loss, Penalty, outputs_for
from lrstats.solve.penalised.path import Fold, Path, search_path
from lrstats.solve.penalised.recoding import Recoding
from lrstats.solve.penalised.rows import Rows

if TYPE_CHECKING:
    from lrstats.classify.classifier import Classifier

NEWTON_TOL, DESCENT_TOL = 1e-8, 1e-4
# Each option that only some methods use, with its default.
_DESCENT_ONLY = {"learning_rate": "auto", "schedule": "inverse_sqrt", "batch_size": 1, "epochs": 100, "dev": 0.0}


@dataclass(frozen=True)
class Examples:
    matrix: Any
    classes: Array
    codes: Array
    weights: Array | None
    groups: Array | None = None

    def loss(self, matrix: Any) -> Loss:
        return Loss(Rows(matrix, outputs_for(len(self.classes))), self.codes, self.weights)


@dataclass(frozen=True)
class Trained:
    weights: Array
    alpha: float
    curve: list[float]
    converged: bool
    notes: list[str] = field(default_factory=list)
    path: Path | None = None
    descent: Descent | None = None


def check_options(model: "Classifier", descending: bool, grouped: bool = False) -> list[str]:
    """Refuse values that cannot be used, and give a note on those that have no effect."""
    check_choice("penalty", model.penalty, ("l2", "l1", "elasticnet", None))
    check_choice("solver", model.solver, ("auto", "sgd"))
    check_choice("schedule", model.schedule, SCHEDULES)
    check_number("l1_ratio", model.l1_ratio, most=1)
    check_number("dev", model.dev, most=0.9)
    whole_number("epochs", model.epochs)
    whole_number("max_iter", model.max_iter)
    whole_number("folds", model.folds, least=2)
    if model.tol is not None:
        check_number("tol", model.tol)
    if model.batch_size is not None:
        whole_number("batch_size", model.batch_size)
    if not isinstance(model.learning_rate, str) or model.learning_rate != "auto":
        check_number("learning_rate", model.learning_rate, above=0)
    if not _searches(model):
        check_number("alpha", model.alpha)
    elif descending or model.penalty is None:
        raise DataError("Choosing alpha by cross-validation needs a penalty, solver='auto' and fit. Give one number.")
    elif isinstance(model.alpha, str):
        check_choice("alpha", model.alpha, ("cv",))
    else:
        for alpha in list(model.alpha) or [model.alpha]:
            check_number("alpha", alpha, above=0)

    unused: dict[str, Any] = {"max_iter": 1000} if descending else dict(_DESCENT_ONLY)
    unused |= {} if model.penalty == "elasticnet" else {"l1_ratio": 0.5}
    unused |= {} if _searches(model) else {"folds": 5}
    unused |= {"alpha": 1.0} if model.penalty is None and model.alpha else {}
    changed = [name for name, default in unused.items() if getattr(model, name) != default]
    changed += ["groups"] if grouped and not holds_out_rows(model) else []
    setting = f"solver={'sgd' if descending else 'auto'!r}, penalty={model.penalty!r} and alpha={model.alpha!r}"
    return [Caution(f"{listing(changed)} had no effect with {setting}.")] if changed else []


def holds_out_rows(model: "Classifier") -> bool:
    return _searches(model) or (model.solver == "sgd" and bool(model.dev))


def _searches(model: "Classifier") -> bool:
    return not isinstance(model.alpha, Real) and (isinstance(model.alpha, str) or np.ndim(model.alpha) == 1)


def _mix(model: "Classifier") -> Penalty:
    if model.penalty is None:
        return Penalty(0.0, 0.0)
    ratio = {"l2": 0.0, "l1": 1.0, "elasticnet": float(model.l1_ratio)}[model.penalty]
    return Penalty(ratio, 1.0 - ratio)


def recode(model: "Classifier", examples: Examples) -> Recoding:
    return Recoding.of(examples.matrix, outputs_for(len(examples.classes)), only_l2=not _mix(model).l1)


def search_alpha(model: "Classifier", usual: Loss, folds: list[Fold]) -> Path:
    alphas = None if isinstance(model.alpha, str) else list(model.alpha)
    with progress("Choosing alpha", None if alphas is None else len(alphas)) as advance:
        return search_path(usual, _mix(model), folds, alphas, advance)


def train_by_newton(model: "Classifier", examples: Examples) -> Trained:
    mix, recoding = _mix(model), recode(model, examples)
    loss = examples.loss(recoding.matrix)
    path, notes = None, list[str]()
    if _searches(model):
        fix, generator = ", or give alpha a number", as_generator(model.rng)
        folds = assign_folds(model.folds, examples.classes, examples.codes, examples.groups, generator, fix)
        masks = [folds == fold for fold in range(model.folds)]
        path = search_alpha(model, loss, [Fold(loss.within(~mask), loss.within(mask)) for mask in masks])
        notes.append(f"alpha = {path.best:g} had the lowest log loss of {len(path.alphas)} in {model.folds} folds.")
        ends = (path.alphas[0], path.alphas[-1])
        if not isinstance(model.alpha, str) and len(path.alphas) > 1 and path.best in ends:
            notes.append(Caution("The best alpha is at an end of those given. Try more, or use alpha='cv'."))
    alpha = path.best if path else 0.0 if model.penalty is None else float(model.alpha)
    tol = NEWTON_TOL if model.tol is None else model.tol
    solution = minimise(loss, mix.times(alpha), tol=tol, max_iter=model.max_iter, start=path.start if path else None)
    if solution.separated:
        notes.append(
            Caution(
                "The features separate some or all rows perfectly, so without a penalty the weights have no finite "
                "optimum. Their sizes are arbitrary and the probabilities too extreme. Use a penalty."
            )
        )
    elif not solution.converged:
        fix = "Raise max_iter or tol" if len(solution.curve) == model.max_iter else "Raise alpha or tol"
        steps = counted(len(solution.curve), "iteration")
        notes.append(Caution(f"The solver stopped after {steps}, short of tol={tol:g}. {fix}."))
    curve = [value / loss.total_weight for value in solution.curve]
    converged = solution.converged and not solution.separated
    return Trained(recoding.restore(solution.weights), alpha, curve, converged, notes, path)


def train_by_descent(model: "Classifier", examples: Examples) -> Trained:
    loss, generator, held_out = examples.loss(examples.matrix), as_generator(model.rng), None
    if model.dev:
        aside = partition(np.array([1 - model.dev, model.dev]), examples.codes, examples.groups, generator) == 1
        if not aside.any() or len(np.unique(examples.codes[~aside])) < len(examples.classes):
            raise DataError(f"dev={model.dev} leaves no row held out, or a class with none to train on. Change dev.")
        loss, held_out = loss.take(~aside), loss.take(aside)
    state = Descent(np.zeros(loss.rows.shape))
    tol = DESCENT_TOL if model.tol is None else model.tol
    with progress("Training", model.epochs) as advance:
        descend(
            loss, _settings(model), state, generator, epochs=model.epochs, tol=tol, held_out=held_out, advance=advance
        )
    notes = list[str]()
    if state.stopped == "held_out":
        kept = np.argmin(state.held_out_curve) + 1
        notes.append(f"The held-out loss stopped falling, so the weights are those of epoch {kept}.")
    elif state.stopped == "epochs" and tol:
        notes.append(
            Caution(
                f"Gradient descent stopped after {counted(model.epochs, 'epoch')} with a gradient norm of "
                f"{state.gradient_norm:.2g}, short of tol={tol:g}. Raise epochs, or use solver='auto' for the optimum."
            )
        )
    return _descended(model, state, notes)


def continue_descent(model: "Classifier", examples: Examples, state: Descent) -> Trained:
    """One more pass. It works on a copy, so a pass that diverges loses nothing."""
    if model.dev:
        raise DataError("partial_fit makes one pass, so it cannot stop on held-out rows. Leave dev at 0.")
    credit = None if state.credit is None else state.credit.copy()
    state = replace(state, credit=credit, curve=list(state.curve), stopped="epochs")
    generator = np.random.default_rng([int(as_generator(model.rng).integers(2**62)), state.updates])
    tol = DESCENT_TOL if model.tol is None else model.tol
    descend(examples.loss(examples.matrix), _settings(model), state, generator, epochs=1, tol=tol)
    return _descended(model, state, [])


def _settings(model: "Classifier") -> Settings:
    rate = None if model.learning_rate == "auto" else float(model.learning_rate)
    return Settings(_mix(model).times(float(model.alpha)), rate, model.schedule, model.batch_size)


def _descended(model: "Classifier", state: Descent, notes: list[str]) -> Trained:
    alpha = 0.0 if model.penalty is None else float(model.alpha)
    return Trained(state.weights, alpha, state.curve, state.stopped != "epochs", notes, descent=state)
