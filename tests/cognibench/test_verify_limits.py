"""Time, memory, threads, processes, and text that must never be run."""

import subprocess
import sys
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaldf.cognibench.verify import Verification, check_answer, process, verify_answer
from evaldf.errors import EvaldfWarning, InputError

TOWER = "9^9^9^9"


def run_script(tmp_path, body):
    """Start a script that has no `__main__` guard."""
    script = tmp_path / "script.py"
    script.write_text("from evaldf.cognibench.verify import *\n" + textwrap.dedent(body))
    return subprocess.Popen([sys.executable, "-u", script], stdout=subprocess.PIPE, text=True)


def workers():
    return {p for p in psutil.Process().children() if "verify.worker" in " ".join(p.cmdline())}


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_ended(worker):
    try:
        return worker.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("blank", [None, "", " \n", float("nan"), r"\boxed{}", "$ $", r"\boxed{1"])
def test_a_blank_on_either_side_gives_no_verdict(blank):
    assert check_answer(blank, "1") == Verification(None, "The answer is blank.")
    assert check_answer("1", blank) == Verification(None, "The gold answer is blank.")
    assert verify_answer(blank, blank) is None


def test_numbers_need_not_be_text():
    assert verify_answer(0, "0") is True
    assert verify_answer("1/100000000", 1e-8) is True


@pytest.mark.parametrize("timeout", [0, -1, float("nan"), float("inf")])
def test_a_timeout_that_is_no_limit_is_refused(timeout):
    with pytest.raises(InputError, match="timeout"):
        verify_answer("1", "1", timeout=timeout)


def test_an_overrun_in_a_worker_thread_gives_no_verdict_and_harms_no_other():
    with ThreadPoolExecutor(8) as pool:
        overrun = pool.submit(check_answer, TOWER, "1", timeout=0.5)
        others = list(pool.map(lambda n: verify_answer(f"{n}/4", "0.5", timeout=60), range(40)))

    assert overrun.result().verified is None
    assert "timed out" in overrun.result().message
    assert others == [n == 2 for n in range(40)]
    assert len(workers()) <= process.MAX_WORKERS


def test_the_process_is_reused_and_replaced_if_it_dies():
    verify_answer("1", "2")
    before = workers()
    verify_answer("1", "2")
    assert workers() == before != set()

    for worker in before:
        worker.kill()
    wait_until(lambda: all(map(has_ended, before)))

    assert verify_answer("2/4", "0.5", timeout=60) is True


@pytest.mark.skipif(sys.platform != "linux", reason="the limit is on address space")
def test_a_comparison_past_the_memory_limit_gives_no_verdict():
    verify_answer("1", "2")
    for worker in workers():
        used, (limit, _) = worker.memory_info().vms, worker.rlimit(psutil.RLIMIT_AS)
        assert 0 < limit - used < 1.1 * 2**30
        # Filling a gigabyte takes long, so the limit is brought closer.
        worker.rlimit(psutil.RLIMIT_AS, (used + 2**24, used + 2**24))

    result = check_answer("2^{2^{40}}", "1", timeout=120)

    assert result == Verification(None, "The comparison ran out of memory.")
    for worker in workers():
        worker.kill()
        wait_until(lambda worker=worker: has_ended(worker))
    assert verify_answer("2/4", "0.5", timeout=60) is True


@pytest.mark.parametrize(
    "template",
    [
        "{}",
        r"\boxed{{{}}}",
        "${}$",
        r"\text{{{}}}",
        "x = {}",
        "1 + {}",
        r"\variable{{{}}}",
        "x_{{{}}}",
    ],
)
def test_an_answer_is_never_run_as_code(tmp_path, template):
    marker = tmp_path / "ran"
    for code in (f"open('{marker}','w')", f"__import__('os').mkdir('{marker}')"):
        assert verify_answer(template.format(code), "1", timeout=60) is False
        assert verify_answer("1", template.format(code), timeout=60) is False
    assert not marker.exists()


def test_within_the_worker_even_sympify_runs_nothing(tmp_path):
    script = run_script(
        tmp_path,
        """
        import sys, sympy
        from evaldf.cognibench.verify.worker import _load
        compare = _load()
        compiled = []
        sys.addaudithook(lambda event, given: event == "compile" and compiled.append(str(given[0])))
        compare(r"\\sqrt{8675309} + 1.8675309 \\sin(x_{8675309})", "8675309 y")
        try:
            sympy.sympify("print(8675309)")
        except ValueError:
            print("refused", sum("8675309" in source for source in compiled))
        """,
    )

    assert script.communicate()[0] == "refused 0\n"


def test_a_script_without_a_guard_runs_once_and_its_forks_get_their_own_verdicts(tmp_path):
    script = run_script(
        tmp_path,
        """
        import os
        print(verify_answer("2/4", "0.5", timeout=60))
        child = os.fork()
        verdicts = {verify_answer("1/2", "0.5" if child else "2", timeout=60) for _ in range(200)}
        if child:
            os.waitpid(child, 0)
        print(verdicts)
        """,
    )

    assert script.communicate()[0] == "True\n{False}\n{True}\n"


@pytest.mark.parametrize("then", [f"verify_answer({TOWER!r}, '1', timeout=600)", "time.sleep(600)"])
def test_no_worker_outlives_a_killed_parent(tmp_path, then):
    body = f"import time\nprint(verify_answer('1', '2', timeout=60))\n{then}"
    with run_script(tmp_path, body) as script:
        try:
            assert script.stdout.readline() == "False\n"
            [worker] = psutil.Process(script.pid).children()
            if TOWER in then:
                idle = worker.cpu_times().user
                wait_until(lambda: worker.cpu_times().user > idle + 0.3)
        finally:
            script.kill()

    wait_until(lambda: has_ended(worker))


def test_it_works_in_a_notebook(tmp_path):
    import nbclient
    import nbformat

    source = (
        "from evaldf.cognibench.verify import verify_answer\n"
        f"verify_answer('2/4', '0.5', timeout=60), verify_answer({TOWER!r}, '1', timeout=0.2)"
    )
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)])

    nbclient.NotebookClient(notebook, timeout=300, startup_timeout=300).execute(cwd=tmp_path)

    assert notebook.cells[0].outputs[-1]["data"]["text/plain"] == "(True, None)"


@pytest.mark.parametrize(
    ("answer", "gold", "expected"),
    [(r"So \boxed{x + 1}.", "x+1", True), ("2/4", "0.5", False), ("X", "x", False)],
)
def test_without_the_extra_strings_are_compared_and_it_says_so(monkeypatch, answer, gold, expected):
    monkeypatch.setitem(sys.modules, "math_verify", None)

    with pytest.warns(EvaldfWarning, match="`math` extra"):
        result = check_answer(answer, gold)

    assert result.verified is expected
    assert "Compared as strings" in result.message


@settings(max_examples=150)
@given(st.fractions(), st.integers(1, 10**6), st.integers(1, 400))
def test_fractions_are_compared_as_python_compares_them(value, factor, places):
    def latex(fraction, factor=1):
        return rf"\frac{{{fraction.numerator * factor}}}{{{fraction.denominator * factor}}}"

    assert verify_answer(latex(value, factor), str(value), timeout=60) is True
    assert verify_answer(latex(value + Fraction(1, 10**places)), str(value), timeout=60) is False


PIECES = [
    *"12x.,()[]{}=<+-/|%$_: ",
    r"\frac",
    r"\sqrt",
    r"\{",
    r"\}",
    r"\pm ",
    r"\cup ",
    " or ",
    r"\text{",
]


@settings(max_examples=400)
@given(
    st.lists(st.sampled_from(PIECES), max_size=12).map("".join),
    st.sampled_from(["7", "(7, 8]", "y = 7"]),
)
def test_garbled_text_is_a_mismatch_or_blank_and_never_a_fault(answer, gold):
    result = check_answer(answer, gold, timeout=60)

    assert result.verified is False or "blank" in result.message, result.message
