import subprocess
import sys

import pytest

from horse_pipeline.errors import UserError
from horse_pipeline.raceday.journal import Entry, Journal
from horse_pipeline_tests.raceday.support import DAY

WRITER = """
import itertools, sys
from horse_pipeline.home import Home
from horse_pipeline.raceday.journal import Entry, Journal

journal = Journal(Home.at(sys.argv[1]))
for n in itertools.count():
    journal.add(Entry("odds", None, n, "", {"padding": "x" * 20_000}, f"{n} {part}") for part in range(3))
    print(n, flush=True)
"""


def test_writers_killed_while_saving_lose_no_answered_save_and_leave_no_half_or_double(home):
    command = [sys.executable, "-c", WRITER, str(home.root)]
    writers = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    answered = 0
    for writer, saves in zip(writers, (10, 25), strict=True):
        lines = [writer.stdout.readline() for _ in range(saves)]
        writer.kill()
        answered = max(answered, *map(int, lines + writer.communicate()[0].split()))
    numbers = [entry.race_no for entry in Journal(home).of_kind("odds")]
    assert numbers[-1] >= answered
    assert numbers == [n for n in range(numbers[-1] + 1) for _ in range(3)]


def test_a_damaged_journal_is_named_and_left_alone(home):
    journal = Journal(home)
    journal.add([Entry("scratch", DAY, 1, "", {})])
    journal.path.write_bytes(damaged := b"not a database" * 100)
    with pytest.raises(UserError, match=r"journal\.sqlite cannot be used"):
        journal.add([Entry("scratch", DAY, 2, "", {})])
    assert journal.path.read_bytes() == damaged
