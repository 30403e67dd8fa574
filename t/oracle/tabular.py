"""Checks a table's run from outside, through `stoker predict`: with ONNX Runtime, or with scikit-learn.

usage: tabular.py onnx DATA RUN...      the file RUN.onnx predicts the same
       tabular.py scores DATA RUN       on the run's validation file, its metrics, threshold and importance
"""

import csv
import datetime
import io
import json
import re
import subprocess
import sys
from typing import Any

import numpy

Rows = list[dict[str, str]]
MASK = (1 << 64) - 1


def stoker(*words: str, given: str | None = None) -> str:
    return subprocess.run(["stoker", *words], input=given, check=True, capture_output=True, text=True).stdout


def predict(run: str, rows: Rows) -> Rows:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    return list(csv.DictReader(io.StringIO(stoker("predict", run, given=text.getvalue()))))


def hashed(text: str) -> int:
    crc = 0xFFFFFFFF
    for byte in text.encode():
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    x = (crc ^ 0xFFFFFFFF) + 0x9E3779B97F4A7C15 & MASK
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 & MASK
    x = (x ^ x >> 27) * 0x94D049BB133111EB & MASK
    return x ^ x >> 31


def as_number(cell: str, meaning: str) -> float:
    """Turns a cell into a number, as the ONNX input's own description says to."""
    if cell in ("", "?"):
        return numpy.nan
    if "days since 1970" in meaning:
        return datetime.datetime.fromisoformat(cell).replace(tzinfo=datetime.UTC).timestamp() / 86400
    if "number of seconds" in meaning:
        return sum(int(part) * 60**place for place, part in enumerate(reversed(cell.split(":"))))
    if modulus := re.search(r"SplitMix64 .* CRC-32C .* modulo (\d+)", meaning):
        return hashed(cell) % int(modulus[1])
    return float(cell.split()[0])


def check_onnx(rows: Rows, run: str) -> None:
    import onnx
    import onnxruntime

    model = onnx.load(f"{run}.onnx")
    onnx.checker.check_model(model, full_check=True)
    feed: dict[str, Any] = {}
    for port in model.graph.input:
        assert f"Input {port.name}: {port.doc_string}" in model.doc_string
        if port.type.tensor_type.elem_type == onnx.TensorProto.STRING:
            feed[port.name] = numpy.array([[row[port.name]] for row in rows], dtype=object)
        else:
            feed[port.name] = numpy.array([[as_number(row[port.name], port.doc_string)] for row in rows], dtype=float)
    session = onnxruntime.InferenceSession(f"{run}.onnx")
    got = dict(zip((port.name for port in session.get_outputs()), session.run(None, feed), strict=True))
    wanted = predict(run, rows)
    assert not any(cell.lstrip("-") == "nan" for row in wanted for cell in row.values()), run
    if got["prediction"].dtype == object:
        assert list(got["prediction"][:, 0]) == [row["prediction"] for row in wanted], run
        probabilities = [[float(row[name]) for name in row if name != "prediction"] for row in wanted]
        numpy.testing.assert_allclose(got["probabilities"], probabilities, 0, 1e-5, err_msg=run)
    else:
        values = numpy.array([float(row["prediction"]) for row in wanted])
        numpy.testing.assert_allclose(got["prediction"][:, 0], values, 0, 1e-5 * abs(values).max(), err_msg=run)


def check_scores(rows: Rows, path: str, run: str) -> None:
    from sklearn import metrics

    report = json.loads(stoker("eval", run, path, "--importance", "--json"))
    truth, predicted = [int(row["fraud"]) for row in rows], predict(run, rows)
    chances, classes = [float(row["p_1"]) for row in predicted], [int(row["prediction"]) for row in predicted]
    precision, recall, _ = metrics.precision_recall_curve(truth, chances)
    assert classes == [int(chance > report["metrics"]["threshold"]) for chance in chances]
    for name, value in [
        ("average_precision", metrics.average_precision_score(truth, chances)),
        ("f1", metrics.f1_score(truth, classes)),
        ("f1", max(2 * precision * recall / numpy.maximum(precision + recall, 1e-12))),
        ("accuracy", metrics.accuracy_score(truth, classes)),
    ]:
        numpy.testing.assert_allclose(report["metrics"][name], value, 1e-6, err_msg=name)

    random = numpy.random.default_rng(0)
    for item in report["importance"]:
        name = item["column"]
        shuffled = [
            row | {name: rows[i][name]}
            for _ in range(10)
            for row, i in zip(rows, random.permutation(len(rows)), strict=True)
        ]
        loss = metrics.log_loss(truth * 10, [float(row["p_1"]) for row in predict(run, shuffled)])
        numpy.testing.assert_allclose(
            item["importance"], loss - metrics.log_loss(truth, chances), 0.15, 3e-3, err_msg=name
        )
    assert report["importance"][0]["column"] == "amount"


def main() -> None:
    check, path, *runs = sys.argv[1:]
    with open(path, encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    for run in runs:
        if check == "onnx":
            check_onnx(rows, run)
        else:
            check_scores(rows, path, run)


if __name__ == "__main__":
    main()
