"""The labels, counts and depths that rocprofiler-systems' tests expect, in each format."""

import json
import re
import sqlite3
from collections import Counter, defaultdict
from contextlib import closing

import pytest
from harness import PROGRAMS, line_of

WORKLOAD = PROGRAMS / "workload.py"
ALL_FORMATS = "--export timemory perfetto rocpd"
ANNOTATIONS = ["file", "line", "lasti", "argcount", "nlocals", "stacksize"]


def label(function):
    return f"[{function}][workload.py:{line_of(WORKLOAD, f'def {function}(')}]"


def levels(name, counts, first_depth):
    return [(name, count, depth) for depth, count in enumerate(counts, first_depth)]


BUILTIN = [
    (label("run"), 5, 0),
    *levels(label("fib"), [5, 10, 20, 40, 80, 160, 260, 220, 80, 10], 1),
    (label("inefficient"), 5, 1),
]
SOURCE = [
    ("main_loop", 5, 0),
    ("run", 3, 1),
    *levels("fib", [3, 6, 12, 18, 6], 2),
    ("inefficient", 3, 2),
    ("_sum", 3, 3),
]


def builtin(box, options=""):
    return box.guard(WORKLOAD, f"-b --label file line {ALL_FORMATS} {options}", "builtin", "10").exits(0)


def source(box):
    box.env["ROCPROF_GUARD_EXPORT"] = "timemory,perfetto,rocpd"
    return box.python(WORKLOAD, "source", "5").exits(0)


def query(ran, sql):
    with closing(sqlite3.connect(ran.output(".db"))) as database:
        return database.execute(sql).fetchall()


def slices(ran):
    """Each slice's name, depth, category and argument names."""
    protos = pytest.importorskip("perfetto.protos.perfetto.trace.perfetto_trace_pb2")
    depths, found = defaultdict(int), []
    for packet in protos.Trace.FromString(ran.output(".pftrace").read_bytes()).packet:
        event = packet.track_event
        if event.type == event.TYPE_SLICE_BEGIN:
            arguments = [annotation.name for annotation in event.debug_annotations]
            found.append((event.name, depths[event.track_uuid], event.categories[0], arguments))
        depths[event.track_uuid] += {event.TYPE_SLICE_BEGIN: 1, event.TYPE_SLICE_END: -1}.get(event.type, 0)
    assert not any(depths.values())
    return found


EXAMPLES = pytest.mark.parametrize(("example", "expected"), [(builtin, BUILTIN), (source, SOURCE)])


@EXAMPLES
def test_timemory(box, example, expected):
    trip_count = json.loads(example(box).output("trip_count.json").read_text())["timemory"]["trip_count"]
    graph = trip_count["ranks"][0]["graph"]
    name = re.compile(r"\|0>>> (?: *\|_)?(.*)")
    assert [
        (name.match(node["prefix"])[1], node["entry"]["laps"], node["depth"]) for node in graph
    ] == expected


@EXAMPLES
def test_perfetto(box, example, expected):
    found = slices(example(box))
    counts = Counter((name, depth) for name, depth, *_ in found)
    assert [(name, count, depth) for (name, depth), count in counts.items()] == expected
    assert all(category == ("user" if name == "main_loop" else "python") for name, _, category, _ in found)


@EXAMPLES
def test_rocpd(box, example, expected):
    ran, totals = example(box), Counter()
    for name, count, _ in expected:
        totals[name] += count
    assert dict(query(ran, "SELECT name, total_calls FROM top")) == totals
    assert dict(query(ran, "SELECT name, COUNT(*) FROM regions GROUP BY name")) == totals
    assert query(ran, "SELECT ROUND(SUM(percentage), 1) FROM top") == [(100.0,)]


@pytest.mark.parametrize(("option", "expected"), [("-a", dict.fromkeys(ANNOTATIONS, 895)), ("", {})])
def test_annotations(box, option, expected):
    ran = builtin(box, option)
    assert dict(query(ran, "SELECT name, COUNT(*) FROM region_args GROUP BY name")) == expected
    if expected:
        values = "SELECT DISTINCT type, value FROM region_args WHERE name = "
        assert query(ran, values + "'file'") == [("string", str(WORKLOAD))]
        lines = {str(line_of(WORKLOAD, f"def {name}(")) for name in ["run", "fib", "inefficient"]}
        assert {line for _, line in query(ran, values + "'line'")} == lines
        assert query(ran, values + "'argcount'") == [("int", "1")]
    assert Counter(name for *_, arguments in slices(ran) for name in arguments) == expected


def table(box, options, *arguments):
    ran = box.guard(WORKLOAD, f"--export timemory {options}", *arguments).exits(0)
    return ran.output("trip_count.txt").read_text()


def test_a_whole_script_is_recorded_with_its_libraries(box):
    rows = [
        "[compile]",
        "| |0>>> [run][workload.py]",
        "| |0>>> |_[fib][workload.py]",
        "|_[inefficient][workload.py]",
    ]
    assert re.search(".*".join(map(re.escape, rows)), table(box, "--label file", "external", "10"), re.DOTALL)


def test_an_excluded_function_is_absent(box):
    text = table(box, "-E ^inefficient$", "external", "10")
    assert "|_fib" in text and "inefficient" not in text


def test_noprofile_hides_its_functions(box):
    assert re.findall(r"\[(\w+)\]\[workload", table(box, "-b --label file", "noprofile", "15")) == ["run"]
