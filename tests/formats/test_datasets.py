"""Nested JSON, NumPy's files and pickles, in the shapes that published harnesses use."""

import io
import json
import pickle
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pytest

from packbench import InputError, InputWarning, read

A, B = [60, 50, 40], [70, 30, 20]


def instance(items, capacity=100):
    return {"capacity": capacity, "num_items": len(items), "items": items}


def shown(instances):
    return [(one.name, one.sizes[:, 0].tolist(), one.capacity) for one in instances]


def families(cli, *arguments):
    printed = cli("run", *arguments, "-s", "ffd", "--format", "json")
    assert printed.code == 0, printed.err
    return [(row["family"], row["instance"]) for row in printed.json]


def npy_header(shape, descr="<i8"):
    file = io.BytesIO()
    header = {"descr": descr, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    return file.getvalue()


@pytest.fixture(autouse=True)
def _no_unexpected_notes():
    with warnings.catch_warnings(action="error", category=InputWarning):
        yield


def test_funsearch_datasets_are_families(saved, cli):
    document = {"OR3": {"u500_00": instance(A, 150)}, "Weibull 5k": {"test_0": instance(B)}}
    path = saved(json.dumps(document), "sets.json")
    assert shown(read(path)) == [("u500_00", A, 150), ("test_0", B, 100)]
    assert families(cli, path) == [("OR3", "u500_00"), ("Weibull 5k", "test_0")]
    assert cli("pack", path, "--instance", "test_0", "--format", "json").json["nodes"] == 2


def test_names_that_repeat_get_their_dataset(saved):
    document = {"5k": {"test_0": instance(A)}, "10k": {"test_0": instance(B)}}
    assert [one.name for one in read(saved(json.dumps(document)))] == ["5k/test_0", "10k/test_0"]


@pytest.mark.parametrize(
    ("document", "capacity", "names"),
    [
        ({"a": instance(A), "b": instance(B)}, None, ["a", "b"]),
        ({"3": [A, B]}, 100, ["set-0", "set-1"]),
        ({"3": [A], "4": [B]}, 100, ["set/3-0", "set/4-0"]),
        ([A, B], 100, ["set-0", "set-1"]),
        ({"a": A, "b": B}, 100, ["a", "b"]),
        ({"capacity": 100, "instances": [{"items": A}, {"items": B}]}, None, ["set-0", "set-1"]),
        ({"data": {"x": [instance(A)], "y": [instance(B)]}}, None, ["x-0", "y-0"]),
        ([[instance(A)], [instance(B)]], None, ["set/0-0", "set/1-0"]),
    ],
)
def test_shapes_of_json(saved, document, capacity, names):
    found = read(saved(json.dumps(document), "set.json"), capacity)
    assert shown(found) == [(names[0], A, 100), (names[1], B, 100)]


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"x": {"a": instance([1, -2])}}, r"x\.a\.items\[1\]: .* negative"),
        ({"x": [[1, 2], [3, "no"]]}, r"x\[1\]\[1\]: "),
        ({"x": {"a": instance(A), "b": {"capacity": 4}}}, r"x\.b: sizes is missing"),
        ({"weights": A, "counts": [1, 2, 3]}, '"counts" belongs to one instance'),
        ({"weights": A, "demands": [1, 2, 3]}, '"demands" belongs to one instance'),
        ({"max_pods": 2, "a": instance(A)}, '"max_pods" belongs to one instance'),
        ({"capacity": 4}, "sizes is missing"),
        ({}, "sizes is missing"),
        ([instance(A), 3], r"\[1\]: sizes is missing"),
        (json.loads('{"a": ' * 50 + "[1]" + "}" * 50), "nested too deeply"),
    ],
)
def test_bad_json_names_its_place(saved, document, message):
    with pytest.raises(InputError, match=message):
        read(saved(json.dumps(document)), 100)


def test_what_is_not_read_gets_a_note(saved):
    with pytest.warns(InputWarning, match='"optima" was not read'):
        assert len(read(saved(json.dumps({"a": instance(A), "optima": [2]})))) == 1
    with pytest.warns(InputWarning, match="num_items is 9, but 3 are listed"):
        read(saved(json.dumps(instance(A) | {"num_items": 9})))


@pytest.mark.parametrize("dtype", ["<i8", ">i4", "u1", "f4", "f8"])
def test_npy(dtype):
    np.save("one.npy", np.array(A, dtype))
    np.save("rows.npy", np.asfortranarray(np.array([A, B], dtype)))
    assert shown(read("one.npy", 100)) == [("one", A, 100)]
    assert shown(read("rows.npy", 100)) == [("rows-0", A, 100), ("rows-1", B, 100)]


def test_columns_are_resources_where_the_nodes_have_as_many():
    np.save("pods.npy", [A, B])
    np.save("sets.npy", [[A, B], [B, B]])
    np.savez("named.npz", cpu=A, memory=B)
    assert [one.sizes.tolist() for one in read("pods.npy", [99] * 3)] == [[A, B]]
    assert [one.sizes.tolist() for one in read("sets.npy", [99] * 3)] == [[A, B], [B, B]]
    assert read("named.npz", "cpu=99,memory=99")[0].sizes.T.tolist() == [A, B]
    np.save("narrow.npy", [[1, 2]] * 9)
    with pytest.warns(InputWarning, match="read as 9 instances"):
        read("narrow.npy", 4)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize(
    ("arrays", "capacity", "expected"),
    [
        ({"demands": [A, B]}, 150, [("set-0", A, 150), ("set-1", B, 150)]),
        ({"items": A, "capacity": 100}, None, [("set", A, 100)]),
        ({"arr_0": A}, 100, [("set", A, 100)]),
        ({"items": [A, B], "capacity": 100}, None, [("set-0", A, 100), ("set-1", B, 100)]),
        ({"items": [A, B], "capacity": [90, 80]}, None, [("set-0", A, 90), ("set-1", B, 80)]),
        ({"items": [A, B], "capacity": [90, 80]}, 99, [("set-0", A, 99), ("set-1", B, 99)]),
        ({"a": A, "b": B[:2], "capacity": 100}, None, [("a", A, 100), ("b", B[:2], 100)]),
        ({"sizes": [3, 1], "counts": [2, 1], "capacity": 4}, None, [("set", [3, 3, 1], 4)]),
    ],
)
def test_npz(save, arrays, capacity, expected):
    save("set.npz", **arrays)
    assert shown(read("set.npz", capacity)) == expected


def test_a_folder_of_arrays(cli):
    Path("data").mkdir()
    np.savez("data/val.npz", demands=[A, B])
    np.savez("data/two.npz", small=[A], large=[B])
    np.save("data/one.npy", A)
    assert families(cli, "data", "--capacity", 150) == [
        ("data", "one"),
        ("small", "small-0"),
        ("large", "large-0"),
        ("val", "val-0"),
        ("val", "val-1"),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (npy_header((10**12,)), "more than the limit of 100,000,000"),
        (npy_header((10**18, 0)), "more than the limit of 100,000,000"),
        (npy_header((10**6, 0)), "more than the limit of 100,000\\."),
        (npy_header((0, 3)), "holds no instance"),
        (npy_header((10**7,)), "cut short"),
        (npy_header((-1,)), "damaged|limit"),
        (npy_header((1,), "<c16") + bytes(16), "holds complex128"),
        (npy_header((1,))[:20], "damaged"),
        (npy_header((2,), "<f8") + np.array([1, np.nan]).tobytes(), r"sizes\[1\]"),
    ],
    ids=range(9),
)
def test_bad_arrays(saved, content, message):
    with zipfile.ZipFile("bad.npz", "w") as archive:
        archive.writestr("sizes.npy", content)
    for path in (saved(content, "bad.npy"), "bad.npz"):
        with pytest.raises(InputError, match=message):
            read(path, 4)


def test_a_large_archive_is_refused_before_it_is_unpacked(monkeypatch):
    np.savez_compressed("large.npz", sizes=np.zeros(10**5))
    monkeypatch.setattr("packbench.formats.numpy_file.MAX_FILE_BYTES", 10**5)
    monkeypatch.setattr(zipfile.ZipFile, "open", lambda *_: pytest.fail("it was unpacked"))
    with pytest.raises(InputError, match="unpacked, the file is larger"):
        read("large.npz", 4)


def test_a_damaged_archive_is_one_error(saved):
    np.savez_compressed("good.npz", demands=[A, B])
    raw = Path("good.npz").read_bytes()
    damaged = [raw[:length] for length in range(50, len(raw), 7)]
    damaged += [raw[:at] + bytes([raw[at] ^ 0x55]) + raw[at + 1 :] for at in range(len(raw))]
    for content in damaged:
        try:
            found = read(saved(content, "bad.npz"), 100)
        except InputError:
            continue
        assert [sizes for _, sizes, _ in shown(found)] == [A, B]


class Touches:
    def __reduce__(self):
        return Path.touch, (Path("loaded"),)


def save_pickle(protocol):
    return lambda value: (Path("it's.pkl").write_bytes(pickle.dumps(value, protocol)), "it's.pkl")


SAVERS = {
    **{f"protocol {protocol}": save_pickle(protocol) for protocol in (0, 1, 2, 5)},
    "npy": lambda value: (np.save("it's.npy", value), "it's.npy"),
    "npz": lambda value: (np.savez("it's.npz", value), "it's.npz"),
}


@pytest.mark.parametrize("save", SAVERS.values(), ids=SAVERS)
def test_a_pickle_is_not_loaded(save):
    _, path = save({"a": Touches()})
    with pytest.raises(InputError, match="pickle"):
        read(path)
    assert not Path("loaded").exists()


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("save", SAVERS.values(), ids=SAVERS)
def test_the_two_lines_convert_a_pickle(save, cli):
    items = [np.array(A), list(np.array(B, np.int32))]
    _, path = save({"a": instance(items[0]), "b": instance(items[1]), "l1_bound": np.float64(2)})
    printed = cli("pack", path)
    _, *code = printed.err.splitlines()
    assert (printed.code, len(code)) == (2, 2)
    exec("\n".join(code), {})
    with pytest.warns(InputWarning, match='"l1_bound" was not read'):
        assert shown(read("it's.json")) == [("a", A, 100), ("b", B, 100)]


def test_pickles_in_a_folder_or_a_suite(saved, cli):
    saved(pickle.dumps({"a": instance(A)}), "data/set.pickle")
    suite = saved('[[instances]]\nfiles = "data"\n', "suite.toml")
    for target in ("data", suite):
        assert cli("run", target).err.splitlines()[-2] == "import json, pickle"
    saved(json.dumps(instance(A)), "data/other.json")
    assert "Not read: set.pickle." in cli("run", "data", "-s", "ffd").err
