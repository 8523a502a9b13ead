import json
from fractions import Fraction

import pytest
from support import SHARED, needs_shared

from packbench import InputError, InputWarning, Instance, NodeType, read
from packbench.formats.json_instance import to_json

TABLE = "name,cpu,count\ncafé,1.5,2\ndb,3,1\n"


def values(instance):
    return [size * instance.units[0].step for size in instance.sizes[:, 0].tolist()]


@pytest.mark.parametrize(
    "content",
    [
        TABLE,
        TABLE.encode("utf-8-sig"),
        TABLE.encode("utf-16"),
        TABLE.encode("utf-16-be"),
        TABLE.encode("cp1252"),
        TABLE.replace("\n", "\r\n"),
        TABLE.replace("\n", "\r"),
        TABLE.replace(",", "\t"),
        TABLE.replace(",", " , "),
        TABLE.replace(",", ";").replace(".", ","),
        "sep=;\n" + TABLE.replace(",", ";"),
        "Pods by size, March\n\n" + TABLE,
        TABLE.replace("\n", ",,\n,,,\n\n"),
        TABLE.replace("name,cpu,count", "NAME,Size,Replicas"),
        TABLE.replace("1.5", "1500m"),
        TABLE.replace("1.5", '"1,5"'),
        TABLE.replace("3,1", "3,"),
        "name  cpu  count\ncafé  1.5  2\ndb    3    1",
    ],
)
def test_a_table_as_people_save_it(saved, content):
    (instance,) = read(saved(content, "pods.csv"), 4)
    assert values(instance) == [1.5, 1.5, 3]
    assert [instance.pod_name(pod) for pod in range(3)] == ["café", "café", "db"]


@pytest.mark.parametrize(
    ("content", "capacity"),
    [
        ("3\r\n10\r\n6\r\n6\r\n2\r\n", None),
        ("2\n10\n6\t2\n2\t1\n", None),
        ("1\n u_00 \n 10 3 99\n6\n6\n2", None),
        ('{"capacity": 10, "sizes": [6, 6.0, "2"]}', None),
        ('{"Capacity": 10, "Sizes": [6, 2], "counts": [2, 1]}', None),
        ('{"one": {"capacity": 10, "items": [6, 6, 2]}}', None),
        ('{"capacity": 99, "sizes": [6, 6, 2]}', 10),
        ("[6, 6, 2]", 10),
        ("6 6 2", 10),
        ("6,6,2", 10),
        ("6, 6, 2,\n", 10),
        ("# requests\n6\n\n6\n2\n", 10),
        ("6,0; 6; 2", 10),
        ("size\n6\n6\n2\n", 10),
        ("service,millicores\nweb,6\napi,6\ndb,2\n", 10),
        ('name,size,note\na,6,"two, \nlines"\nb,6\ntotal-db,2\n', 10),
    ],
)
def test_each_format_is_detected(saved, content, capacity):
    (instance,) = read(saved(content), capacity)
    assert (values(instance), instance.capacity * instance.units[0].step) == ([6, 6, 2], 10)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("name;size\na;1.234,5\nb;2.000\n", [1234.5, 2000]),
        ('name,size\na,"1,234.5"\nb,"2,000"\n', [1234.5, 2000]),
        ("name;size\na;1 234\nb;0,125\n", [1234, 0.125]),
    ],
)
def test_separators_are_judged_by_column(saved, content, expected):
    assert values(read(saved(content), 9999)[0]) == expected


@pytest.mark.parametrize(
    ("content", "capacity", "message"),
    [
        ("name,size\na,1\nb,1,5\n", 4, r'line 3: "1,5" could be 1\.5 or two values'),
        ("size\n1,5\n", 4, r'line 2: "1,5" could be 1\.5 or two values'),
        ("2\n1,5\n", 4, r'line 2: "1,5" could be 1\.5 or two values'),
        ('name,size\na,"1,234"\n', 4, r'line 2: "1,234" could be 1\.234 or 1234'),
        ("3\n3\n2\n2\n1\n", 4, "a list of 5 sizes, or a BPPLIB file of 3 pods"),
        ("name,size\n\na,-1\n", 4, 'line 3: "-1" is negative'),
        ("name,size\na,big\n", 4, 'line 2: "big" is not a number'),
        ("name,size\na,\n", 4, "line 2: size is empty"),
        ("size,count\n1,2.5\n", 4, "line 2, count: .* not a whole number"),
        ("size,count\n1,1000000000000001\n", 4, "limit of 1,000,000,000,000,000"),
        ("name,size\na,1\nTotal,1\n", 4, "line 3: .* could sum up"),
        ("name,size\na,1\nSubtotal (web),1\nb,2\n", 4, "line 3: .* could sum up"),
        ("name,size\na,1\nb,2\n,3\n", 4, "line 4: .* could sum up"),
        ('size,name\n1,"a\n2,b\n3,c\n', 4, "line 2: a quote is left open"),
        ('size,name\n1,"a\n2,"b"\n3,c\n', 4, "line 2: a quote is left open"),
        ("0,5, 0,25\n", 4, r'line 1: "0,5" could be 0\.5'),
        ("1,200,000\n2,500\n", 4, "line 1: .* could be 1200000"),
        ("a,b\n1,2\n3,4\n", 4, "several resources"),
        ("cpu,gpu\n1,n/a\n1,n/a\n1,1\n", "cpu=4", 'line 2.*"n/a" is not a number'),
        ("name,size,size\na,1,2\n", 4, 'line 1: two columns are named "size"'),
        ("name,size\na,1\n", None, "Add `capacity=`"),
        ("5\n10\n1\n2\n", None, "line 1: .* announces 5 lines of sizes, but 2 follow"),
        ("1\nu\n10 3 1\n1\n2\n", None, "line 3: 3 sizes are announced, but 2 follow"),
        ('{"capacity": 4,\n"sizes": [1,,]}', None, "line 2: this is not valid JSON"),
        ('{"capacity": 4, "sizes": [1], "counts": 2}', None, 'counts must be a list, not "2"'),
        ('{"a": {"sizes": [1], "nodes": [{"cost": 1}]}}', None, "capacity is missing"),
        ('{"sizes": [1], "nodes": [4]}', None, 'must be a mapping, not "4"'),
        ('{"capacity": 4, "sizes": [1, NaN]}', None, r"sizes\[1\]: .* not a finite"),
        ('{"capacity": 0, "sizes": [1]}', None, "capacity must be above 0"),
        ("[" * 100_000, 4, "nested too deeply"),
        ("", 4, "empty"),
        (b"PK\x03\x04", 4, "Save it as CSV"),
        (bytes(range(256)), 4, "not a text file"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_file_gets_one_clear_error(saved, content, capacity, message):
    with pytest.raises(InputError, match=rf"pods\.txt.*{message}"):
        read(saved(content), capacity)


def test_the_format_can_be_named(saved):
    path = saved("3\n3\n2\n2\n1\n")
    assert values(read(path, 4, input_format="list")[0]) == [3, 3, 2, 2, 1]
    assert values(read(path, 4, input_format="bpplib")[0]) == [2, 2, 1]


def test_a_doubtful_reading_is_said(saved):
    with pytest.warns(InputWarning, match=r"read as 1\.250"):
        assert values(read(saved("name;size\na;1,250\n"), 4)[0]) == [1.25]


@pytest.mark.parametrize(
    ("content", "capacity", "note"),
    [
        ("sizes: 3 3\n2 2\n", 4, "line 1: .* was taken for a title"),
        ('{"capacity": 4, "sizes": [1], "count": [3]}', None, '"count" was not read'),
        ('{"nodes": [{"capacity": 4, "price": 2}], "sizes": [1]}', None, '"price" was not read'),
    ],
)
def test_what_is_not_read_is_said(saved, content, capacity, note):
    with pytest.warns(InputWarning, match=note):
        read(saved(content), capacity)


def test_placeholders_do_not_hide_a_resource(saved):
    file = saved("cpu,gpu\n1,<none>\n1,-\n1,3\n")
    (instance,) = read(file, "cpu=4,gpu=4")
    assert instance.sizes.tolist() == [[1, 0], [1, 0], [1, 3]]
    with pytest.raises(InputError, match='"gpu", which no node has'):
        read(file, "cpu=4")


def test_a_catalog_in_other_words(saved):
    catalog = saved("name,cpu,Cost per hour,Quantity\nm,4,3,2\n", "nodes.csv")
    with pytest.warns(InputWarning, match="prices come from"):
        (instance,) = read(saved("cpu\n1\n"), nodes=catalog)
    assert (instance.costs.tolist(), instance.stock) == ([3], (2,))


@pytest.mark.parametrize(
    "instance",
    [
        Instance([Fraction(1, 3), 0.25], 1, pod_names=["a", "b"]),
        Instance([[1, "2Gi"]], nodes=[NodeType("n", [4, "8Gi"], "0.1", 3)], resources=["a", "b"]),
    ],
)
def test_json_round_trip(saved, instance):
    assert read(saved(json.dumps(to_json(instance))))[0].fingerprint == instance.fingerprint


@needs_shared
def test_both_bpplib_formats_agree():
    paths = list((SHARED / "bpplib_csp").glob("*.txt"))
    assert len(paths) == 12
    for path in paths:
        (twin,) = (SHARED / "bpplib").glob(f"*/{path.name}")
        assert read(path)[0].fingerprint == read(twin)[0].fingerprint
