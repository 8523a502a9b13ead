"""Seeded damage to valid input, for the property tests of the parsers."""

import copy
import json
import re

import yaml

PIECES = [
    *",;\t|\"'\n\r #=:/-+.*%$€[]{}()&!<>\\\0\x1b\ufeff½²٣é",
    *["", "0", "-1", "1/0", "0/0", "1e400", "1e-400", "1e99999999", "9" * 30, "9" * 5000, "0.5"],
    *["1,5", "1,234", "1 1/4", "2' 6\"", "nan", "inf", "null", "true", "0x10", "1_0", "<none>"],
    *["m", "Gi", " GB", " vCPUs", " mm", "(GiB)", "(in)", " hourly", "/mo", "USD", "unavailable"],
    *["name", "size", "cpu", "memory", "count", "cost", "pods", "max_pods", "Total", "conflicts"],
    *["```", "\n\n", "---\n", "&a ", "*a", "!!", "2026-02-30T25:00:00Z", "(" * 2000, "a" * 2000],
]
VALUES = [
    None,
    True,
    0,
    -1,
    0.5,
    10**30,
    1e300,
    "",
    "x",
    "1/0",
    "5%",
    [],
    {},
    [[]],
    [None],
    {"": 1},
]
_TOKEN = re.compile(r"[\w.]+|.", re.DOTALL)


def damaged_text(text, rng):
    """Insert, replace, drop, repeat or move a few words or lines."""
    for _ in range(rng.choice([1, 1, 2, 4])):
        by_line = rng.random() < 0.2
        parts = (text.splitlines(keepends=True) if by_line else _TOKEN.findall(text)) or [""]
        at, piece = rng.randrange(len(parts)), rng.choice(PIECES)
        if rng.random() < 0.03:
            del parts[at:]
        else:
            old = parts[at]
            parts[at] = rng.choice([piece, piece, old + piece, "", old * 2, rng.choice(parts)])
        text = "".join(parts)
    return text


def damaged_document(text, rng):
    """Give one or two fields of a JSON or YAML file another value, and keep it well formed."""
    documents = list(yaml.load_all(text, yaml.CSafeLoader))
    for _ in range(rng.choice([1, 2])):
        if not (places := [place for one in documents for place in _places(one)]):
            break
        holder, key = rng.choice(places)
        other_holder, other_key = rng.choice(places)
        choices = [rng.choice(VALUES), rng.choice(VALUES), other_holder[other_key]]
        if isinstance(holder[key], str):
            choices.append(damaged_text(holder[key], rng))
        holder[key] = copy.deepcopy(rng.choice(choices))
        if rng.random() < 0.15:
            del holder[key]
    return "\n---\n".join(json.dumps(one, default=str) for one in documents)


def _places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])


def damaged_bytes(raw, rng):
    """Change a few bytes, and sometimes cut the end off."""
    changed = bytearray(raw)
    for _ in range(rng.choice([1, 1, 3, 10])):
        changed[rng.randrange(len(changed))] = rng.choice([0, 255, rng.randrange(256)])
    return bytes(changed[: rng.randrange(len(changed))] if rng.random() < 0.1 else changed)
