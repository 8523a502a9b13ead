"""Workbooks, gzip and Parquet files, and the encodings of text."""

import datetime
import gzip
import sys

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from packbench import InputError, InputWarning, read, simulate
from packbench.formats import text

ROWS = [("name", "size", "count"), ("café", 1.5, 2), ("db", 0.1 + 0.2, 1)]
CSV = "name,size,count\ncafé,1.5,2\ndb,0.3,1\n"


def workbook(path="book.xlsx", **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def parquet(rows, path="pods.parquet"):
    columns = {title: cells for title, *cells in zip(*rows, strict=True)}
    pyarrow.parquet.write_table(pyarrow.table(columns), path)
    return path


@pytest.mark.parametrize(
    "write",
    [
        lambda saved: workbook(Pods=ROWS),
        lambda saved: workbook(Empty=[], Pods=[("Our pods",), (), *[(None, *r) for r in ROWS]]),
        lambda saved: parquet(ROWS),
        lambda saved: saved(gzip.compress(CSV.encode("utf-16")), "pods.csv.gz"),
    ],
)
def test_the_same_instance_as_from_a_csv_file(saved, write):
    (plain,), (packed,) = read(saved(CSV), 4), read(write(saved), 4)
    assert (packed.fingerprint, packed.pod_name(0)) == (plain.fingerprint, "café")


def test_pods_and_nodes_from_two_sheets(cli):
    workbook(Pods=ROWS, Nodes=[("name", "size", "cost"), ("small", 2, 1), ("large", 4, 3)])
    printed = cli("pack", "book.xlsx:pods", "--nodes", "book.xlsx:Nodes", "--format", "json")
    assert (printed.json["cost"], printed.err) == (2, "")
    with pytest.warns(InputWarning, match='"Pods" was read, and not "Nodes"'):
        read("book.xlsx", 4)
    with pytest.raises(InputError, match=r'no sheet "Bins". There are: "Pods", "Nodes"'):
        read("book.xlsx:Bins", 4)


def test_a_number_format_shows_a_unit_or_a_currency(saved):
    book = openpyxl.load_workbook(workbook(Nodes=[("memory", "cost"), (4, 1), (8, 2)]))
    for cell, shown in {"A2": '0 "GiB"', "A3": '0 "GiB"', "B2": "[$€-407]0.00"}.items():
        book.active[cell].number_format = shown
    book.save("nodes.xlsx")
    (instance,) = read(saved("memory\n2Gi\n"), nodes="nodes.xlsx")
    assert (instance.capacities[:, 0] / instance.sizes[0, 0]).tolist() == [2, 4]
    book.active["B3"].number_format = '"$"0.00'
    book.save("nodes.xlsx")
    with pytest.raises(InputError, match=r"row 3: this price is in \$"):
        read(saved("memory\n2Gi\n"), nodes="nodes.xlsx")


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("=1+1", "cell B3: the file has a formula, but not its value"),
        (datetime.date(2026, 1, 4), 'row 3: "2026-01-04'),
        ("#REF!", 'row 3: "#REF!" is not a number'),
    ],
)
def test_a_cell_that_holds_no_size(cell, cause):
    with pytest.raises(InputError, match=cause):
        read(workbook(Pods=[("name", "size"), ("a", 1), ("b", cell), ("c", 1)]), 4)


@pytest.mark.parametrize("write", [lambda rows: workbook(Trace=rows), parquet])
def test_a_trace_with_typed_times(write):
    start = datetime.datetime(2026, 1, 31, 9)
    rows = [("name", "cpu", "start", "end"), ("a", 1, start, start + datetime.timedelta(hours=2))]
    assert simulate(write(rows), "best-fit", capacity="cpu=4").rows[0]["hours"] == 2


def test_a_folder_and_manifests_in_gzip(cli, saved):
    saved(gzip.compress(b"2\n10\n6\n6\n"), "set/a.txt.gz")
    assert cli("run", "set", "-s", "ffd", "--format", "json").json[0]["nodes"] == 2
    pod = b"{apiVersion: v1, kind: Pod, spec: {containers: [{resources: {requests: {cpu: 1}}}]}}"
    path = saved(gzip.compress(pod), "app/pod.yaml.gz")
    for given in (path, path.parent):
        rows = cli("plan", given, "--capacity", "cpu=4", "--format", "json").json
        assert rows[0]["nodes"] == 1


@pytest.mark.parametrize(
    "write",
    [
        lambda saved: saved(gzip.compress(b"1\n" * 50_000)),
        lambda saved: workbook(Pods=[("size", "name"), *[(1, "x" * 99)] * 1000]),
        lambda saved: parquet([("size", "name"), *[(1, "x" * 99)] * 1000]),
    ],
)
def test_the_limit_holds_after_unpacking(saved, monkeypatch, write):
    monkeypatch.setattr(text, "MAX_FILE_BYTES", 50_000)
    with pytest.raises(InputError, match="unpacked, the file is larger than the limit"):
        read(write(saved), 4)


@pytest.mark.parametrize(
    ("raw", "cause"),
    [
        (gzip.compress(CSV.encode())[:-9], "damaged, or cut short"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "an .xls file, or a workbook with a password"),
        (b"PK\x03\x04rest", "no .xlsx workbook that can be read"),
        (b"PAR1\0\0PAR1", "this Parquet file is damaged"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\r", "not a text file"),
    ],
    ids=["gzip", "xls", "zip", "parquet", "png"],
)
def test_a_file_that_cannot_be_unpacked(saved, raw, cause):
    with pytest.raises(InputError, match=cause):
        read(saved(raw), 4)


def test_parquet_without_its_library(monkeypatch):
    path = parquet(ROWS)
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(InputError, match=r"packbench\[parquet\]"):
        read(path, 4)


@pytest.mark.parametrize("name", ["€5", "é", "Größe", "a’s", "½"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252"]
)
def test_a_short_file_keeps_its_letters(saved, name, encoding):
    assert text.load(saved(f"name,size\n{name},1\n".encode(encoding))).lines[1][1] == f"{name},1"
