"""Algorithm 4 as a scikit-learn outlier detector."""

import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.base import OutlierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn
from torch.nn import functional as F

from hgr_plugins._input.columns import as_array
from hgr_plugins._input.labels import read_classes
from hgr_plugins._input.sample import read_fit
from hgr_plugins._torch.batches import CleanInputs, InputEncoder, as_inputs, take
from hgr_plugins._torch.calling import last_linear
from hgr_plugins._torch.estimator import BaseNetwork
from hgr_plugins._torch.seeding import generator
from hgr_plugins._utils import Floats, check_choice, check_share, joint_codes
from hgr_plugins.outliers._clusters import find_centres, nearest
from hgr_plugins.outliers._loss import ClusterLoss
from hgr_plugins.outliers._scores import SCORES, NetworkOutputs, Scorer

_CLUSTERED_ROWS = 10_000  # a limit on the time that clustering takes
# Clusters of X that stand in for absent classes. A rule of thumb: 5 or 20 moved the AUROC by 2 points.
_PSEUDO_CLASSES = 10


@dataclass(eq=False, repr=False)
class HGROutlierDetector(OutlierMixin, BaseNetwork):
    """Train a classifier, and score how unusual a row is: of a new class, or from a new domain.

    Parameters
    ----------
    module : torch.nn.Module, optional
        Your classifier, which returns logits from a last ``nn.Linear``. A copy of it is trained, and X may
        then be images or a ``Dataset``. The default is a perceptron on a table or on frozen features.
    score_type : {"auto", "softmax", "energy", "cluster"}, default="auto"
        "softmax" is the thesis's score, and "cluster" the distance to the nearest cluster of features.
        "auto" weighs energy and cluster by what ``fit`` was given, and flags distant rows of a table. On
        embeddings it also goes by the angle to the nearest training rows, which shows a new domain.
    false_alarm_rate : float, default=0.05
        The share of new inliers that ``predict`` flags. This and ``score_type`` can be changed after a fit.
    validation_fraction : float, optional
        The share of X that is held out from training to set the threshold. The default is a tenth, or 100
        rows if that is more, and at most a quarter.
    strength : float, optional
        The weight of the HGR term in :class:`ClusterLoss`. By default there is none, since it brings no
        measurable gain. With ``outlier_term="thesis"``, which consists of that term, the default is 1.
    n_clusters, outlier_term, exposure
        As in :class:`ClusterLoss`.
    hidden_layer_sizes, epochs, batch_size, lr, weight_decay, device, verbose, random_state
        As in ``NeuralFairClassifier``. ``epochs=0`` scores a trained module as it is.

    Attributes
    ----------
    module_ : torch.nn.Module
        The trained classifier.
    classes_ : ndarray
        The labels of its outputs. Without ``y`` they are numbers from zero.
    offset_ : float
        The threshold on ``score_samples``.
    history_ : DataFrame
        The cross-entropy (``loss``) and the other terms (``penalty``) in each epoch.

    References
    ----------
    - Lee (2021). Maximal Correlation Feature Selection and Suppression With Applications, Algorithm 4.
    - Hendrycks, Mazeika and Dietterich (2019). Deep Anomaly Detection with Outlier Exposure.

    Examples
    --------
    >>> import numpy as np
    >>> from hgr_plugins.outliers import HGROutlierDetector
    >>> y = np.arange(400) % 2
    >>> X = np.random.default_rng(0).normal(size=(400, 2)) + 4 * y[:, None]
    >>> HGROutlierDetector(n_clusters=4, epochs=5).fit(X, y).predict([[0, 0], [4, 4], [-9, 9]]).tolist()
    [1, 1, -1]
    """

    module: nn.Module | None = None
    _: KW_ONLY
    score_type: str = "auto"
    false_alarm_rate: float = 0.05
    validation_fraction: float | None = None
    n_clusters: int = 50
    strength: float | None = None
    outlier_term: str = "exposure"
    exposure: float = 0.5
    hidden_layer_sizes: Sequence[int] = (128,)
    batch_size: int = 128
    lr: float = 1e-3

    def fit(
        self, X: Any, y: Any = None, outliers: Any = None, *, subjects: Any = None
    ) -> "HGROutlierDetector":
        """Fit on inliers ``X``, with their classes ``y`` and some known ``outliers`` if there are any.

        Without ``y``, the default network learns clusters of X, and your module keeps to its own predictions.
        The rows of one of the ``subjects`` are held out together, and so are copies.
        """
        self._check_scoring()
        own_module, seed, device = self._own_module(), self._seed(), self._module_device()
        sample = read_fit(X, y, subjects=subjects, needs_y=False, read_X=self._as_inputs)
        X, labels = sample.X, None if y is None else read_classes(sample.y)
        codes, classes = pd.factorize(np.zeros(len(X)) if labels is None else labels, sort=own_module)
        clean = CleanInputs.of(sample)
        rows, held_out = self._split(codes, clean.repeats.subjects, seed)
        encoder = InputEncoder(clean, np.bincount(rows, minlength=len(X)).astype(float), own_module)
        if encoder.scaler is not None:
            _uncentre_activations(encoder, clean.X)
        inputs = encoder(X)
        known_outliers = None if outliers is None else _encode_outliers(outliers, X, encoder, own_module)
        targets, clustered = torch.tensor(codes), rows[clean.repeats.is_original[rows]][:_CLUSTERED_ROWS]
        with self._seeded(seed, device):
            if own_module:
                module = self._new_module(inputs, len(classes)).eval()
                width = self._run(module, inputs, rows[:1]).logits.shape[1]
                if len(classes) < 2:
                    targets = self._run(module, inputs).logits.argmax(1)
                elif len(classes) != width:
                    raise ValueError(
                        f"module returns {width} values a row, but y has {len(classes)} classes."
                    )
            else:
                if len(classes) < 2:
                    targets = nearest(inputs, find_centres(inputs[clustered], _PSEUDO_CLASSES, seed))
                width = max(int(targets.max()) + 1, 2)
                module = self._new_module(inputs, width)
            history = self._train_classifier(module, inputs, targets, rows, known_outliers, seed)
        given = {"has_classes": own_module or len(classes) > 1, "has_outliers": known_outliers is not None}
        classes = np.arange(width) if len(classes) < 2 else classes
        if not own_module:
            # It was trained in order of appearance, so that the labels' spelling cannot change the fit. The
            # logits' mean is not trained at all, and would be noise in the energy.
            head, order = [*module.children()][-1], np.argsort(classes)
            head.load_state_dict({name: v[order] - v.mean(0) for name, v in head.state_dict().items()})
        self._set_fitted(sample, encoder, module, history)
        of_training, of_held_out = (self._run(module, inputs, some) for some in (clustered, held_out))
        self._scorer = Scorer(of_training, of_held_out, encoder.scaler, self.n_clusters, seed, **given)
        self._held_out, self.classes_ = self._scorer(of_held_out), np.sort(classes)
        return self

    def score_samples(self, X: Any) -> Floats:
        """Return each row's score. Lower is more outlying."""
        self._check_scoring()
        outputs = self._outputs_of(X)
        return -self._scorer(outputs)[self.score_type].to_numpy()

    def decision_function(self, X: Any) -> Floats:
        """Return ``score_samples`` less ``offset_``, which is negative for outliers."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> np.ndarray:
        """Return −1 for outliers and 1 for inliers."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def class_probabilities(self, X: Any) -> Floats:
        """Return the classifier's probability of each of ``classes_``."""
        return self._outputs_of(X).logits.softmax(1).numpy()

    def classify(self, X: Any) -> np.ndarray:
        """Return the classifier's label for each row."""
        best = self.class_probabilities(X).argmax(1)
        return self.classes_[best]

    @property
    def offset_(self) -> float:
        if not hasattr(self, "_held_out"):
            raise NotFittedError("offset_ is set by fit.")
        self._check_scoring()
        # A new inlier falls below the k-th lowest of m held-out scores with probability k / (m + 1).
        scores = np.sort(-self._held_out[self.score_type].to_numpy())
        rank = int(self.false_alarm_rate * (len(scores) + 1))
        if not rank:
            message = f"With {len(scores)} held-out rows, false_alarm_rate is at least 1/{len(scores) + 1}."
            warnings.warn(f"{message} Give more rows, or raise validation_fraction.", stacklevel=2)
        return float(scores[max(rank - 1, 0)])

    def _check_scoring(self) -> None:
        check_choice(self.score_type, "score_type", SCORES)
        check_share(self.false_alarm_rate, "false_alarm_rate")

    def _split(self, codes: np.ndarray, subjects: np.ndarray, seed: int) -> tuple[Tensor, Tensor]:
        """Return the training rows and the held-out ones, shuffled. Each class has a training row."""
        order = np.random.default_rng(seed).permutation(len(codes))
        must_train = subjects[order[~pd.Series(codes[order]).duplicated()]]
        eligible = order[~np.isin(subjects[order], must_train)]
        eligible = eligible[np.argsort(joint_codes(subjects[eligible]), kind="stable")]
        if not len(eligible):
            raise ValueError(f"X has {len(codes)} sample(s), and none to spare for the threshold.")
        size = min(len(codes) // 4, max(100, len(codes) // 10))
        if self.validation_fraction is not None:
            size = round(len(codes) * check_share(self.validation_fraction, "validation_fraction"))
        held_out = eligible[np.isin(subjects[eligible], subjects[eligible[: max(size, 1)]])]
        return torch.tensor(order[~np.isin(order, held_out)]), torch.tensor(held_out)

    def _train_classifier(
        self, module: nn.Module, inputs: Any, targets: Tensor, rows: Tensor, known_outliers: Any, seed: int
    ) -> pd.DataFrame:
        """Train on these ``rows``, each batch with as many known outliers, and return the history."""
        terms = {name: getattr(self, name) for name in ("n_clusters", "outlier_term", "exposure")}
        strength = float(self.outlier_term == "thesis") if self.strength is None else self.strength
        loss = ClusterLoss(**terms, strength=strength, recluster_rows=min(len(rows), 4096), random_state=seed)

        def objective(batch: Tensor) -> tuple[Tensor, Tensor]:
            x, n = take(inputs, rows[batch], module), len(batch)
            if known_outliers is not None:
                drawn = torch.randint(len(known_outliers), (n,), generator=generator())
                x = torch.cat([x, take(known_outliers, drawn, module)])
            features, logits = _forward(module, x)
            inlier = torch.arange(len(x)) < n
            fit = F.cross_entropy(logits[:n], targets[rows[batch]].to(x.device))
            return fit, loss._regulariser(logits, features, inlier)

        return self._train(module, objective, torch.ones(len(rows), dtype=torch.float64), 1)

    def _outputs_of(self, X: Any) -> NetworkOutputs:
        check_is_fitted(self, "_scorer")
        return self._run(self.module_, self._encoder(self._read(X)))

    @torch.no_grad()
    def _run(self, module: nn.Module, inputs: Any, rows: Tensor | None = None) -> NetworkOutputs:
        """Run the module on encoded rows, by default on all."""
        rows = torch.arange(len(inputs)) if rows is None else rows
        batches = (take(inputs, batch, module) for batch in rows.split(self.batch_size))
        outputs = [[part.cpu().double() for part in _forward(module, x)] for x in batches]
        features, logits = (torch.cat(parts) for parts in zip(*outputs, strict=True))
        if not logits.isfinite().all():
            raise FloatingPointError("The network's output is not finite: X is too large, or has NaN.")
        table = isinstance(inputs, Tensor) and inputs.ndim == 2 and inputs.is_floating_point()
        return NetworkOutputs(inputs[rows].cpu().double() if table else None, features, logits)


def _uncentre_activations(encoder: Any, X: pd.DataFrame) -> None:
    """Do not centre columns that look like activations, so that a row with few active gets small logits."""
    scaler = encoder.scaler
    never_negative = np.asarray(encoder.table.transform(X)).min(0) >= 0
    scaler.mean_[never_negative & (scaler.mean_ < 2 * scaler.scale_)] = 0


def _forward(module: nn.Module, x: Tensor) -> tuple[Tensor, Tensor]:
    """Return the features and the logits. A single logit is the log-odds of the second of two classes."""
    with last_linear(module) as last:
        logits = module(x)
    if not last or last[0].ndim != 2 or not isinstance(logits, Tensor):
        raise ValueError("module must return logits from a last nn.Linear, whose input is (rows, features).")
    logits = logits.reshape(len(x), -1)
    return last[0], torch.cat([-logits, logits], 1) / 2 if logits.shape[1] == 1 else logits


def _encode_outliers(outliers: Any, X: Any, encoder: InputEncoder, own_module: bool) -> Any:
    """Check that the known outliers have the columns of X, and encode them as X is."""
    try:
        if isinstance(X, pd.DataFrame):
            outliers = as_array(outliers)
        given = as_inputs(outliers, own_module)
        if hasattr(given, "shape") and hasattr(X, "shape") and given.shape[1:] != X.shape[1:]:
            raise ValueError(f"its shape is {tuple(given.shape)}, and that of X is {tuple(X.shape)}.")
        if isinstance(X, pd.DataFrame) and isinstance(outliers, pd.DataFrame):
            given = given if given.columns.equals(X.columns) else given[X.columns]
        return encoder(given)
    except (KeyError, ValueError) as error:
        raise ValueError(f"outliers must be rows like those of X: {error}") from error
