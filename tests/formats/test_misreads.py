"""Files that the first release misread, and others of the same kinds."""

from pathlib import Path

import pytest

from packbench import InputError, InputWarning, read

FAULTS = Path(__file__).parent / "faults"


@pytest.fixture
def run(cli):
    def with_files(line):
        words = [FAULTS / word if (FAULTS / word).is_file() else word for word in line.split()]
        return cli(*words, "--format", "json")

    return with_files


@pytest.mark.parametrize(
    ("arguments", "field", "value", "note"),
    [
        ("pieces.csv --nodes bars.csv", "cost", 13600, ""),
        ("pieces.csv --nodes bars.csv --resources X", "cost", 13600, ""),
        ("pods.csv --nodes max-column.csv", "status", "infeasible", '"hourly"'),
        ("mixed-fractions.txt --capacity 288", "nodes", 4, "not as 161 and 1/4"),
        ("parts.csv --nodes stock.csv", "nodes", 3, ""),
        ("sections.csv --capacity 96", "nodes", 4, 'this column was not used: "W x H"'),
        ("bare-memory.csv --capacity cpu=4,memory=4Gi", "nodes", 1, "read as 3000 bytes"),
        ("gigabytes.csv --capacity cpu=4,memory=6G", "nodes", 2, ""),
        ("gigabytes.csv --capacity cpu=4,memory=5.9G", "nodes", 3, ""),
        ("0.5 0.5000000000000001 --capacity 1", "nodes", 1, "rounding of a float"),
        ("fenced.csv --capacity cpu=4,memory=4Gi", "assignment", [0, 1], ""),
    ],
)
def test_pack(run, arguments, field, value, note):
    printed = run(f"pack {arguments}")
    assert printed.json[field] == value
    assert note in printed.err if note else "Note" not in printed.err


@pytest.mark.parametrize(
    ("catalog", "types", "monthly"),
    [
        ("monthly.csv", {"small": 20}, 730),
        ("dollar.csv", {"small": 20}, 730),
        ("vcpu.csv", {"small": 20}, 730),
        ("mem-title.csv", {"small": 20}, 730),
        ("price-list.csv", {"x1.xlarge": 10}, 1401.6),
    ],
)
def test_plan(run, catalog, types, monthly):
    (row,) = run(f"plan web.json --nodes {catalog} -s exact").json
    assert (row["node_types"], row["cost"] * 730) == (types, pytest.approx(monthly))


def test_nodes_of_four_bytes_need_a_unit(run):
    printed = run("plan web.json --nodes mem-bare.csv")
    assert (printed.code, "Write the unit in the cell, as in 32Gi" in printed.err) == (2, True)


def test_a_key_that_is_no_instance_is_noted():
    with pytest.warns(InputWarning, match='"l1_bound" was not read'):
        assert [one.name for one in read(FAULTS / "extra-key.json")] == ["first"]
    assert [one.name for one in read(FAULTS / "nested.json")] == ["first", "second"]


@pytest.mark.parametrize(
    "command",
    ["pack pods.csv", "run pods.csv", "plan web.json", "simulate web.json", "simulate t.csv"],
)
def test_a_catalog_that_lacks_a_resource_is_an_error_in_every_command(run, saved, command):
    saved("name,cpu,memory,start,end\na,1,1Gi,0,9\n", "t.csv")
    catalog = saved("name,cpu,cost\nsmall,8,1\n", "nodes.csv")
    printed = run(f"{command} --nodes {catalog}")
    assert (printed.code, '"memory", which no node has' in printed.err) == (2, True)


def test_a_description_is_the_name():
    with pytest.warns(InputWarning, match="W x H"):
        assert read(FAULTS / "sections.csv", 96)[0].pod_name(0) == "rail"


@pytest.mark.parametrize("title", ["COPIES", "Qty", "In stock", "max", "Max nodes", "on hand"])
def test_titles_of_the_stock(saved, title):
    catalog = saved(f"name,size,{title}\nbar,10,2\nrod,5,unlimited\nrail,4,1\n", "nodes.csv")
    (instance,) = read(saved("size\n3\n"), nodes=catalog)
    assert (instance.resources, instance.stock) == (("size",), (2, None, 1))


@pytest.mark.parametrize(
    ("table", "unused"),
    [
        ("name,size,qty,count\na,3,1,2\n", r'"qty" \(counts come from "count"\)'),
        ("name,size,colour,ref\na,3,red,x\n", 'these columns were not used: "colour", "ref"'),
        ("name,,size\na,7,3\n", r"column 2 \(it has no title\)"),
        ("id,length,amount\n1,3,2\n", r'"amount" \(sizes come from "length"\)'),
        ("name,size,value\na,3,9\n", '"value" .it counts only with'),
    ],
)
def test_unused_columns_are_named_in_one_note(saved, table, unused):
    with pytest.warns(InputWarning, match=unused) as notes:
        read(saved(table), 10)
    assert len(notes) == 1


def test_traces_and_events_name_their_unused_columns(cli, saved):
    trace = saved("Pod,vCPUs,Start time,End (min),owner\na,3,0,60,me\n", "t.csv")
    events = saved("Time,Action,Node,why\n10,cordon,none,test\n", "e.csv")
    printed = cli("simulate", trace, "--capacity", "cpu=4", "--events", events, "--format", "json")
    assert 't.csv: this column was not used: "owner"' in printed.err
    assert 'e.csv: this column was not used: "why"' in printed.err
    assert printed.json[0]["hours"] == 1


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("name,size\na,3\nb,4\n(2 rows)\n", "has no amounts, so it was not read"),
        ("name,size\na,3\nb,4\n\nExported on Monday,\n", "has no amounts, so it was not read"),
        ("1. 3\n2. 4\n", "read as numbering"),
    ],
)
def test_a_stray_line_is_no_pod(saved, text, note):
    with pytest.warns(InputWarning, match=note):
        assert read(saved(text), 10)[0].sizes.tolist() == [[3], [4]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,size\na,3\nb,4\nAverage,3.5\n", 'line 4: "Average" could sum up'),
        ("name,size\na,3\nb,4\n,7\n", "line 4: this row has no name"),
        ("|name|size|\n|-|-|\n|a|3|\n|**Total**|3|\n", "line 4: .* could sum up"),
        ("name,size\nKitchen\na,3\n", 'line 2: "Kitchen" has no amounts, so it could be a heading'),
        ("5 1/4 3 1/2\n", "could be one size, or the two sizes 5 and 1/4"),
        ("name,size,size\na,1,2\n", 'two columns are named "size"'),
    ],
)
def test_what_reads_two_ways_is_refused(saved, text, cause):
    with pytest.raises(InputError, match=cause):
        read(saved(text), 10)


def test_a_list_in_columns_gets_a_note(saved):
    with pytest.warns(InputWarning, match="add a header such as size,count"):
        assert read(saved("5 2\n3 4\n"), 10)[0].pods == 4
