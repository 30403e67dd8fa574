"""Writes this folder's samples with the libraries that users have, each beside that library's own CSV.

It needs pandas, pyarrow, polars, openpyxl, xlsxwriter, datasets, and pyspark with Java.
"""

import datetime as dt
import os
import shutil
from decimal import Decimal
from pathlib import Path

import datasets
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import xlsxwriter
from pyspark.sql import SparkSession

ROWS = 60


def table() -> pd.DataFrame:
    random = np.random.default_rng(1)
    x = random.normal(size=ROWS)
    return pd.DataFrame(
        {
            "x": np.where(np.arange(ROWS) % 11 == 5, np.nan, x.round(6)),
            "count": pd.array([None if i % 13 == 4 else i % 7 * 3 for i in range(ROWS)], dtype="Int64"),
            "city": random.choice(["New York", "São Paulo", 'a/b, "c"', None], ROWS),
            "flag": random.random(ROWS) < 0.5,
            "when": pd.Timestamp("2024-02-27") + pd.to_timedelta(random.integers(0, 9000000, ROWS), unit="s"),
            "label": np.where(x > 0, "yes", "no"),
        }
    )


def write_pandas() -> None:
    random = np.random.default_rng(2)
    frame = table()
    frame["city"] = frame["city"].astype("category")
    frame["X"] = random.normal(size=ROWS).astype("float32")
    frame["zoned"] = frame["when"].dt.tz_localize("UTC").dt.tz_convert("Europe/Paris") + pd.Timedelta(hours=5)
    frame["day"] = frame["when"].dt.date
    frame["wait"] = pd.to_timedelta(random.integers(-3, 40, ROWS), unit="D")
    frame["price"] = [Decimal(int(cents)) / 100 for cents in random.integers(100, 9000, ROWS)]
    frame = frame.sample(frac=1, random_state=3)  # so that the index is stored
    frame.to_parquet("pandas.parquet", row_group_size=40)
    frame.to_csv("pandas.csv")


def write_wide_decimal() -> None:
    pq.write_table(pa.table({"sum": pa.array([Decimal("1.25")], pa.decimal256(50, 2))}), "decimal.parquet")


def write_polars() -> None:
    frame = pl.from_pandas(table()).with_columns(pl.col("city").cast(pl.Categorical))
    frame.write_parquet("polars.parquet")
    frame.write_csv("polars.csv")


def write_spark() -> None:
    spark = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false")
    spark = spark.config("spark.driver.host", "127.0.0.1").config("spark.sql.session.timeZone", "UTC").getOrCreate()
    frame = table()
    shutil.rmtree("spark", ignore_errors=True)
    spark.createDataFrame(frame).coalesce(1).write.partitionBy("city").parquet("spark")
    parts = sorted(map(str, Path("spark").glob("*/*.parquet")))
    ordered = [spark.read.option("basePath", "spark").parquet(part).toPandas() for part in parts]
    pd.concat(ordered).astype({"count": "Int64"}).to_csv("spark.csv", index=False)


def write_hugging_face() -> None:
    words = [("cat", "Katze"), ("dog", "Hund"), ("bird", "Vogel")]
    rows = [
        {
            "translation": {"de": f"{de} {i % 5}, ja", "en": f"the {en} {i % 5}, yes"},
            "tags": [en, "pet"][: 1 + i % 2],
            "text": f"the film was {['good', 'bad'][i % 2]}.\nthe book was dull.",
            "label": i % 2,
        }
        for i, (en, de) in enumerate(words * (ROWS // 3))
    ]
    data = datasets.Dataset.from_list(rows)
    data.to_parquet("hub.parquet")
    data.to_json("hub.jsonl")
    flat = data.flatten().to_pandas()
    flat["tags"] = [pd.Series(tags).to_json(orient="values") for tags in flat["tags"]]
    flat.to_csv("hub.csv", index=False)


def write_long() -> None:
    """A click log of several pieces, whose rows the tests make again with awk."""
    i = np.arange(150_000)
    frame = pl.DataFrame({"click": (i % 4 + i % 5) % 2, "user": i % 4, "item": i % 5})
    frame.write_parquet("long.parquet")


def write_workbooks() -> None:
    frame = table()
    frame.to_csv("table.csv", index=False)
    frame.to_excel("openpyxl.xlsx", index=False, engine="openpyxl")
    with pd.ExcelWriter("report.xlsx", engine="xlsxwriter", engine_kwargs={"options": {"date_1904": True}}) as writer:
        writer.book.add_worksheet("Empty")
        pd.DataFrame({"label": ["secret"]}).to_excel(writer, sheet_name="Hidden")
        writer.sheets["Hidden"].hide()
        frame.to_excel(writer, sheet_name="Data", index=False, startrow=3, startcol=1)
        writer.sheets["Data"].write("B1", "Visits in 2024")
        frame.head(20).to_excel(writer, sheet_name="Few", index=False)

    for name, inline in [("shared.xlsx", False), ("inline.xlsx", True)]:
        with xlsxwriter.Workbook(name, {"constant_memory": inline}) as book:
            write_kinds(book)

    book = openpyxl.Workbook()
    book.active.append(["a", "b"])
    book.active.append([1, "=A2*2"])
    book.save("unworked.xlsx")


def write_kinds(book: xlsxwriter.Workbook) -> None:
    """A row for each kind of value."""
    sheet = book.add_worksheet()
    styled = [
        ("date", dt.date(2024, 3, 1), 14),
        ("moment", dt.datetime(1999, 12, 31, 23, 59, 59, 500000), '[$-409]d "of" mmm yy h:mm AM/PM'),
        ("early", dt.date(1900, 2, 28), "yyyy-mm-dd"),
        ("time", dt.time(8, 30), "hh:mm"),
        ("duration", 1.25, "[h]:mm"),
        ("share", 0.125, "0%"),
        ("length", 1.1, '[Red]0.0 "yds"\\m'),
        ("flag", True, 0),
        ("lines", " a\r\nb_x0041_ <&> ", 0),
    ]
    sheet.write_row(0, 0, ["kind", "value"])
    for row, (kind, value, style) in enumerate(styled, 1):
        sheet.write(row, 0, kind)
        sheet.write(row, 1, value, book.add_format({"num_format": style}))
    for row, result in enumerate([6, "six", "#N/A"], len(styled) + 2):
        sheet.write(row, 0, "formula")
        sheet.write_formula(row, 1, "=2*3", None, result)
    sheet.write_rich_string(len(styled) + 5, 0, "two ", book.add_format({"bold": True}), "fonts")


if __name__ == "__main__":
    os.chdir(Path(__file__).parent)
    write_pandas()
    write_wide_decimal()
    write_polars()
    write_hugging_face()
    write_long()
    write_workbooks()
    write_spark()
