"""Units and prices, where people put them."""

import re
import warnings
from fractions import Fraction

import pytest

from packbench import InputError, InputWarning, plan, read


def share(saved, title, cell, capacity):
    """Return the share of a node that one pod takes."""
    (instance,) = read(
        saved(f'name,"{title}"\na,"{cell.replace(chr(34), chr(34) * 2)}"\n'), capacity
    )
    return Fraction(int(instance.sizes[0, 0]), int(instance.capacities[0, 0]))


@pytest.mark.parametrize(
    ("title", "cell", "capacity"),
    [
        ("Memory (GiB)", "2", "memory=8Gi"),
        ("memory [MiB]", "2,048.0", "memory=8Gi"),
        ("memory_mb", "2000", "memory=8G"),
        ("MemoryInMiB", "2048", "ram=8 GiB"),
        ("RAM", "2 GiB", "memory_gib=8"),
        ("Memory (GiB)", "2048Mi", "memory=8Gi"),
        ("Memory (GiB)", "2", "8"),
        ("memory", "3GB", "memory=12GB"),
        ("vCPUs", "1 vCPU", "cpu=4"),
        ("cpu (m)", "500", "cpu=2"),
        ("millicores", "500", "cpu=2"),
        ("CPU Requests", "500m (12%)", "cpu=2"),
        ("Length (mm)", "1500", "6m"),
        ("Length (m)", "1.5", "6000 mm"),
        ("length", "150 cm", "6 m"),
        ("Length (in)", "24 1/4", "97"),
        ("length", "2' 6\"", "10ft"),
        ("length", "2'-0 1/4\"", "97 in"),
        ("weight", "250 g", "1kg"),
        ("weight", "250M", "1G"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*was read as 1,000,000")
def test_a_quarter_of_a_node(saved, title, cell, capacity):
    assert share(saved, title, cell, capacity) == Fraction(1, 4)


def test_feet_and_inches_in_a_list_are_one_size(saved):
    with pytest.warns(InputWarning, match="one size, and not as two"):
        assert read(saved("2' 6\"\n4ft 1in\n"), "8ft")[0].sizes.tolist() == [[30], [49]]


@pytest.mark.parametrize(
    ("title", "cell", "capacity", "note"),
    [
        ("memory", "512", "memory=4Gi", "read as 512 bytes, which is implausible.*512Mi"),
        ("memory", "4 GB", "memory=4Gi", "1 GB was read as 1,000,000,000 bytes"),
        ("memory", "512m", "memory=4Gi", "read as thousandths"),
        ("weight", "3 kg", "6000 m", "For metres, write metres"),
        ("length", "2400", "6M", "read as millions"),
        ("length", "2", "6000 mm", "read as 2 mm, which is implausible"),
    ],
)
def test_a_doubtful_unit_gets_a_note(saved, title, cell, capacity, note):
    with pytest.warns(InputWarning) as notes:
        share(saved, title, cell, capacity)
    assert any(re.search(note, str(one.message)) for one in notes)


@pytest.mark.parametrize(
    ("table", "capacity", "cause"),
    [
        (
            "length\n3 kg\n2 cm\n",
            "600",
            "measures length, but the rest of this resource measures mass",
        ),
        ("Length (mm)\n3\n", "6 kg", "nodes are measured in mass, and the pods in length"),
        ("length\n3 m\n20 cm\n5\n", "6 m", 'line 4: "5" could be in m or in cm'),
        ("cpu (m)\n400\n", "4", "read as 4 millicores, so no pod fits"),
        ("memory\n4Gi\n", "memory=16", "read as 16 bytes, so no pod fits"),
    ],
)
def test_units_that_do_not_agree(saved, table, capacity, cause):
    with pytest.raises(InputError, match=cause):
        read(saved(table), capacity)


@pytest.fixture
def planned(saved):
    """Return the type and the hourly cost of the cheapest node for 1 CPU and 3 GiB."""
    pod = saved(
        "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: "
        "[{name: a, resources: {requests: {cpu: 1, memory: 3Gi}}}]}}",
        "pod.yaml",
    )

    def cheapest(catalog):
        with warnings.catch_warnings(action="ignore"):
            best = plan(pod, "exact", nodes=saved(catalog, "nodes.csv")).best
        return *best["node_types"], pytest.approx(best["cost"])

    return cheapest


@pytest.mark.parametrize(
    ("title", "cell"),
    [
        ("cost", "$0.10"),
        ("price", "0.10 USD"),
        ("cost per month", "73"),
        ("Monthly", "€73"),
        ("$/day", "2.4"),
        ("rate per day", "2.4"),
        ("price_per_year", "876"),
        ("cost", "$73/mo"),
        ("cost per month", "$0.10 hourly"),
        ("Price (USD)", "$0.10 / 1 hour"),
    ],
)
def test_ten_cents_an_hour(planned, title, cell):
    assert planned(f"name,cpu,memory,{title}\nm,2,4Gi,{cell}\n") == ("m", 0.1)


# The columns are those of each site. The rows are made up.
PRICE_LISTS = {
    "ec2instances.info": (
        '"Name","API Name","Instance Memory","vCPUs","Instance Storage","On Demand",'
        '"Linux Spot Minimum cost","Windows On Demand cost"\n'
        '"M","m","4.0 GiB","2 vCPUs   for a   1h 12m   burst","EBS only","$0.1 hourly",'
        '"$0.01 hourly","unavailable"\n'
        '"U","u","4.0 GiB","2 vCPUs","75 GB NVMe SSD","unavailable","$0.01 hourly","$1 hourly"\n'
    ),
    "AWS page": (
        "Instance name\tOn-Demand hourly rate\tvCPU\tMemory\tStorage\n"
        "s\t$0.01\t2\t0.5 GiB\tEBS Only\nm\t$0.10\t2\t8 GiB\t1 x 75 NVMe SSD\n"
    ),
    "AWS offer file": (
        '"FormatVersion","v1.0"\n"OfferCode","AmazonEC2"\n'
        "SKU,TermType,EffectiveDate,Unit,PricePerUnit,Currency,Instance Type,vCPU,Memory,"
        "Operating System,MarketOption\n"
        "A,OnDemand,2026-01-01,Hrs,0.1000000000,USD,m,2,8 GiB,Linux,OnDemand\n"
        "B,Reserved,2026-01-01,Hrs,0.0500000000,USD,m,2,8 GiB,Linux,OnDemand\n"
        "C,OnDemand,2026-01-01,Hrs,0.0000000000,USD,m,2,8 GiB,Linux,CapacityBlock\n"
        "D,OnDemand,2026-01-01,GB-Mo,0.08,USD,,,,,\n"
    ),
    "SkyPilot": (
        "InstanceType,AcceleratorName,AcceleratorCount,vCPUs,MemoryGiB,Price,Region,SpotPrice\n"
        "m,,,2,8.0,0.12,north,0.01\nm,,,2,8.0,0.1,south,\ng,H100,1,20,240.0,6.74,north,\n"
    ),
    "Azure page": (
        "Instance\tvCPU(s)\tRAM\tPay as you go\t1 year savings plan\tSpot\n"
        "m\t2\t8 GiB\t$73.0000/month\t$48.0194/month\t$7.5336/month\n"
    ),
    "Google page": "Machine type,Virtual CPUs,Memory,Price (USD),Spot price\nm,2,8GB,$0.1,$0.02\n",
    "decimal commas": "Name;vCPU;RAM;Price per hour;Price per month\nm;2;4 GB;€ 0,10;€ 59,90\n",
}


@pytest.mark.parametrize("catalog", PRICE_LISTS.values(), ids=PRICE_LISTS)
def test_a_price_list_works_unchanged(planned, catalog):
    assert planned(catalog) == ("m", 0.1)


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ("cost\na,2,4Gi,$1\nb,2,4Gi,€2", "line 3: this price is in €, and others are in \\$"),
        ("cost (EUR)\na,2,4Gi,$1", "line 2: this price is in \\$, and others are in EUR"),
        ("cost,currency\na,2,4Gi,1,USD\nb,2,4Gi,1,CAD", "line 3: this price is in CAD"),
        ("cost\na,2,4Gi,1/hr\nb,2,4Gi,9/mo\nc,2,4Gi,5", "line 4: this price could be for one hour"),
        ("east price,west price\na,2,4Gi,1,2", "could each be the price"),
        ("cost\na,2,4Gi,1\nb,2,4Gi,", "line 3, cost: it is empty"),
    ],
)
def test_prices_that_cannot_be_compared(planned, columns, cause):
    with pytest.raises(InputError, match=cause):
        planned(f"name,cpu,memory,{columns}\n")


def test_a_rate_with_no_period_is_a_resource(saved):
    catalog = saved("name,cpu,rate\na,4,100\n", "nodes.csv")
    assert read(saved("cpu,rate\n1,60\n"), nodes=catalog)[0].capacities.tolist() == [[4, 100]]


def test_pack_keeps_the_period_of_a_price(saved):
    catalog = saved("name,size,monthly cost\na,4,73\nb,8,$0.2 hourly\n", "nodes.csv")
    with pytest.warns(InputWarning, match="are for one month"):
        assert read(saved("3\n"), nodes=catalog)[0].costs.tolist() == [73, 146]


def test_a_price_of_zero_in_a_price_list_gets_a_note(saved):
    catalog = saved("name,size,price,spot price\na,4,0,1\n", "nodes.csv")
    with pytest.warns(InputWarning) as notes:
        read(saved("3\n"), nodes=catalog)
    assert "line 2: a price of 0 was read as free" in str(notes[-2].message)


def test_manifests_keep_the_grammar_of_kubernetes(saved):
    pod = (
        "{kind: Pod, apiVersion: v1, spec: {containers: [{resources: {requests: {memory: 3GB}}}]}}"
    )
    with pytest.raises(InputError, match="3GB"):
        plan(saved(pod, "pod.yaml"), capacity="cpu=4,memory=8Gi")
