"""Writes metrics.json: scikit-learn's metrics of some predictions.

usage: python t/oracle/metrics.py > t/oracle/metrics.json
"""

import json
import math
import warnings
from typing import Any

import numpy
import sklearn
from scipy import special, stats
from sklearn import metrics

Array = numpy.typing.NDArray[Any]


def classified(name: str, logits: Array, targets: Array) -> dict[str, Any]:
    full = logits if logits.shape[1] > 1 else numpy.hstack([0 * logits, logits])
    classes, predicted = full.shape[1], full.argmax(1)
    probabilities = special.softmax(full, 1)
    average = "binary" if classes == 2 else "macro"
    logloss = metrics.log_loss(targets, probabilities.clip(1e-7, 1 - 1e-7), labels=range(classes))
    values = {
        "accuracy": metrics.accuracy_score(targets, predicted),
        "precision": metrics.precision_score(targets, predicted, average=average),
        "recall": metrics.recall_score(targets, predicted, average=average),
        "f1": metrics.f1_score(targets, predicted, average=average),
        "macro_f1": metrics.f1_score(targets, predicted, average="macro"),
        "mcc": metrics.matthews_corrcoef(targets, predicted),
        "logloss": logloss,
        "perplexity": math.exp(logloss),
    }
    if classes == 2:
        scores = full[:, 1] - full[:, 0]
        values["auc"] = metrics.roc_auc_score(targets, scores)
        values["average_precision"] = metrics.average_precision_score(targets, scores) if targets.any() else math.nan
    return case(name, classes, logits, targets, values)


def regressed(name: str, outputs: Array, targets: Array) -> dict[str, Any]:
    predicted, actual = 1000 + 50 * outputs[:, 0], 1000 + 50 * targets
    values = {
        "mae": metrics.mean_absolute_error(actual, predicted),
        "rmse": metrics.root_mean_squared_error(actual, predicted),
        "r2": metrics.r2_score(actual, predicted, force_finite=False),
        "pearson": stats.pearsonr(actual, predicted).statistic,
    }
    return case(name, 0, outputs, targets, values)


def case(name: str, classes: int, outputs: Array, targets: Array, values: dict[str, float]) -> dict[str, Any]:
    return {
        "name": name,
        "classes": classes,
        "outputs": outputs.flatten().tolist(),
        "targets": targets.tolist(),
        "metrics": {key: float(value) if math.isfinite(value) else None for key, value in values.items()},
    }


def main() -> None:
    warnings.simplefilter("ignore")
    random = numpy.random.default_rng(1)
    two, four = random.integers(0, 2, 40), random.integers(0, 4, 40)
    # Thirty-seconds are exact in single precision, so ties are the same ties on both sides.
    noise, values = (32 * random.normal(size=(40, 5))).round() / 32, (32 * random.normal(size=40)).round() / 32
    cases = [
        classified("two classes", noise[:, :1] + two[:, None], two),
        classified("two classes from two logits", noise[:, :2], two),
        classified("tied scores", (noise[:, :1] + two[:, None]).round(), two),
        classified("all scores tied", 0 * noise[:, :1], two),
        classified("sure and wrong", 40 * noise[:, :1], two),
        classified("only positives", noise[:, :1], 0 * two + 1),
        classified("only negatives, all right", 0 * noise[:, :1] - 1, 0 * two),
        classified("five classes, one absent", noise + 2 * numpy.eye(5)[four], four),
        classified("five classes, one unseen", noise - 9 * numpy.eye(5)[4], four),
        regressed("numbers", values[:, None] + noise[:, :1] / 2, values),
        regressed("a constant target", noise[:, :1], 0 * values + 0.5),
    ]
    lines = ",\n".join(json.dumps(each) for each in cases)
    print(f'{{"sklearn": "{sklearn.__version__}", "cases": [\n{lines}\n]}}')


if __name__ == "__main__":
    main()
