"""Under default settings, whatever happens behind turnout's back, every answer and every refusal
is one that StarRocks could have given between the statement's arrival and its reply."""

import os

import pytest

from integration.exactness.oracle import DENIED, Answer, Change, Timeline, wrong_answers
from integration.exactness.scenario import Scenario
from integration.exactness.star import STEPS, Kind

ANSWERS = int(os.environ.get("TURNOUT_TEST_ANSWERS", "4000"))
SEED = os.environ.get("TURNOUT_TEST_SEED", "1")
ONLY_STEPS = os.environ.get("TURNOUT_TEST_STEPS", "").split()

KINDS = [
    Kind("outer", "LEFT"),
    Kind("strict", "INNER"),
    Kind("derived", "LEFT", derives=True),
    Kind("whole", "LEFT", partitioned=False),
]
UNVERSIONED = Kind("external", "LEFT", versioned=False)


@pytest.mark.live
@pytest.mark.timeout(300 + ANSWERS // 5)
def test_every_answer_is_one_that_starrocks_could_have_given(sandbox, pytestconfig, capsys):
    kinds, steps = KINDS, ONLY_STEPS or STEPS
    if pytestconfig.getoption("--live"):  # there, every build takes the snapshots
        steps = [step for step in steps if step != "take_snapshot"]
    else:
        kinds = [*KINDS, UNVERSIONED]
        # Time for segments to change between a query's rows and its signature.
        sandbox.kylin.set_fault("late_signature", seconds=0.01)
    report = Scenario(sandbox, kinds, steps, ANSWERS, SEED).run()
    with capsys.disabled():
        print(f"\nseed {SEED}\n{report}")
    if report.wrong:
        pytest.fail("\n\n".join(report.wrong[:10]), pytrace=False)
    if ONLY_STEPS:
        pytest.skip("these steps found no wrong answer; they are too few for the shares")
    # In a short run, the time after the restarts weighs more.
    assert report.accelerated >= ANSWERS / (2 if ANSWERS >= 10_000 else 3)
    assert all(report.ways[way] for way in ("kylin", "cached", "split", "refused"))
    assert report.coalesced
    assert report.steps.keys() == set(steps)


@pytest.mark.parametrize(
    ("user", "states", "outcome", "is_right"),
    [
        ("guest", range(2, 3), (("1",),), True),
        ("guest", range(2, 4), (("1",),), True),
        ("guest", range(2, 4), (("2",),), True),
        ("guest", range(3, 4), (("1",),), False),
        ("guest", range(2, 3), (("2",),), False),
        ("guest", range(2, 4), DENIED, False),
        ("guest", range(3, 5), DENIED, True),
        ("guest", range(4, 5), (("2",),), False),
        ("staff", range(4, 5), (("2",),), True),
        ("staff", range(4, 5), DENIED, False),
    ],
)
def test_the_oracle_allows_only_the_states_of_a_statements_time(user, states, outcome, is_right):
    writes = "CREATE TABLE t (v INT)", "INSERT INTO t VALUES (1)", "UPDATE t SET v = 2"
    timeline = Timeline([*(Change(sql, None) for sql in writes), Change("SELECT 1", "guest")])
    answer = Answer("SELECT v FROM t", user, states, outcome, "kylin", "covered", "")
    assert len(list(wrong_answers(timeline, [answer]))) == (not is_right)
