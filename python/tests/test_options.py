"""`python -m rocprof_guard`: its filters and labels, and how it runs a script."""

import signal
import sys

import pytest

CHAIN = """
    import helper
    def leaf(n): pass
    def middle(): helper.through(leaf)
    @profile
    def top(): middle()
    top()
"""


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", ["top 1", "  middle 1", "    through 1", "      leaf 1"]),
        ("-E ^mid", ["top 1"]),
        ("-E ^mid -I middle", ["top 1", "  middle 1", "    through 1", "      leaf 1"]),
        ("-R ^top$ leaf -E middle", ["top 1", "  leaf 1"]),
        ("-ME helper.py$", ["top 1", "  middle 1", "    leaf 1"]),
        ("-ME .py$ -MI helper.py$", ["through 1"]),
        ("-MR helper.py$ -I leaf", ["through 1", "  leaf 1"]),
        ("-R top leaf --label line", ["top:4 1", "  leaf:2 1"]),
        ("-R top leaf --label args", ["top() 1", "  leaf(n=5) 1"]),
        ("-R leaf --label file", ["[leaf][main.py] 1"]),
        ("-R leaf --label args file line", ["[leaf(n=5)][main.py:2] 1"]),
        ("-R leaf --label file -F", ["[leaf][FOLDER/main.py] 1"]),
        ("-R through abs --trace-c", ["through 1", "  abs 1"]),
        ("-R through abs --trace-c false", ["through 1"]),
    ],
)
def test_filters_and_labels(box, options, expected):
    box.write("helper.py", "def through(function): function(abs(-5))")
    tree = box.guard(CHAIN, f"-b {options}").exits(0).tree()
    assert tree == [line.replace("FOLDER", str(box.folder)) for line in expected]


def test_built_in_functions_nest_and_raise(box):
    source = """
        def key(n): return [].append(n)
        with profile:
            sorted([1], key=key)
            try: {}.pop(1)
            except KeyError: len("")
    """
    assert box.guard(source, "-b --trace-c").tree() == [
        "sorted 1",
        "  key 1",
        "    append 1",
        "pop 1",
        "len 1",
    ]


def test_argument_labels_run_none_of_the_programs_code(box):
    source = """
        class Tensor:
            def __repr__(self): raise SystemExit(9)
        def f(a, *rest, b, **more): pass
        f(Tensor(), b="x" * 99); f(10**9999, b=None)
    """
    assert box.guard(source, "-R ^f$ --label args").exits(0).tree() == [
        f"f(a=<Tensor>, b='{'x' * 40}'..., *rest=<tuple>, **more=<dict>) 1",
        "f(a=<int>, b=None, *rest=<tuple>, **more=<dict>) 1",
    ]


def test_argument_labels_are_bounded_and_lose_no_call(box):
    box.rules("[[contract]]\ncalls = { f = 20000 }")
    tree = box.guard("def f(n): pass\nfor n in range(20000): f(n)", "--label args").exits(0).tree()
    assert (len(tree), tree[-1]) == (16385, "f(...) 3616")


@pytest.mark.parametrize(
    "source",
    [
        "import sys; print(__name__, __file__, sys.argv, sys.path[0]); sys.exit(3)",
        "def f(): raise KeyError('lost')\nf()",
        "import sys; sys.exit('a message')",
        "def broken(:",
        "import pickle\nclass A: pass\nprint(type(pickle.loads(pickle.dumps(A()))))",
    ],
)
def test_a_script_ends_as_it_does_alone(box, source):
    script = box.write("alone.py", source)
    alone, guarded = box.run(sys.executable, script, "-b", "--"), box.guard(script, "-b", "-b", "--")
    assert (guarded.status, guarded.stdout, guarded.stderr) == (alone.status, alone.stdout, alone.stderr)


def test_an_interrupt_still_ends_the_process_by_its_signal(box):
    box.guard("raise KeyboardInterrupt").exits(-signal.SIGINT)


def test_a_module_can_be_run_and_the_tree_printed(box):
    box.write("job.py", "import sys\ndef work(): print(__name__, sys.argv[1:])\nwork()")
    ran = box.run(sys.executable, "-m", "rocprof_guard", "--tree", "--", "-m", "job", "x").exits(0)
    assert ran.stdout == "__main__ ['x']\n"
    assert ran.stderr.splitlines()[1].split() == ["1", "0", "0", "0", "0", "work"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-E ( -- main.py", "'(' is not a regular expression"),
        ("--label colour -- main.py", "invalid choice"),
        ("--lable file -- main.py", "unknown option --lable"),
        ("-b main.py", "name a script after --"),
        ("-- absent.py", "cannot read absent.py"),
        ("-- -m absent", "no module absent"),
        ("--export timemory -- main.py", "needs `output`"),
        ("--rules guard.toml -- main.py", "max_launches"),
    ],
)
def test_bad_usage_stops_before_the_script(box, words, message):
    box.write("main.py", "print('ran')")
    box.write("guard.toml", "[[contract]]\nmax_lanches = 1")
    ran = box.run(sys.executable, "-m", "rocprof_guard", *words.split()).exits(2)
    assert message in ran.stderr and not ran.stdout
