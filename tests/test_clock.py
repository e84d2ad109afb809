"""The time that counts against a hole, with a mock clock and mock CPU counters."""

from types import SimpleNamespace

import pytest

from prover.lean.starvation import Starvation
from prover.solver.clock import Clock
from tests.clocks import MockClock


class MockMachine:
    def __init__(self, monkeypatch):
        self.clock = MockClock(monkeypatch, "prover.solver.clock", "prover.lean.starvation", is_paused=True)
        self.lean_seconds = self.own_seconds = self.idle_seconds = 0
        self.clock.process_time = lambda: self.own_seconds
        monkeypatch.setattr("psutil.cpu_times", lambda: SimpleNamespace(idle=self.idle_seconds))
        self.starvation = Starvation(SimpleNamespace(cpu_times=lambda: (self.lean_seconds, 0)))
        self.starvation.sample()

    def run_interval(self, seconds, lean_cores=0, own_cores=0, idle_cores=0):
        self.clock.sleep(seconds)
        self.lean_seconds += lean_cores * seconds
        self.own_seconds += own_cores * seconds
        self.idle_seconds += idle_cores * seconds
        self.starvation.sample()


@pytest.fixture
def machine(monkeypatch):
    return MockMachine(monkeypatch)


@pytest.mark.parametrize(
    ("interval", "expected_times", "is_starving"),
    [
        pytest.param({}, (0.4, 0.04, 0), True, id="no core"),
        pytest.param({"lean_cores": 0.5}, (0.4, 0.22, 0.2), False, id="half a core"),
        pytest.param({"lean_cores": 2}, (0.4, 0.4, 0.4), False, id="two cores"),
        pytest.param({"idle_cores": 1}, (0.4, 0.4, 0.4), False, id="an idle core"),
        pytest.param({"own_cores": 1}, (0.4, 0.4, 0.4), False, id="waiting for Python"),
        pytest.param({"seconds": 3}, (3, 3, 3), False, id="no request in flight"),
    ],
)
def test_only_time_in_which_other_programs_fill_the_cores_is_excluded(machine, interval, expected_times, is_starving):
    clock = Clock()
    with clock.measure_time(lambda: 0, machine.starvation):
        machine.run_interval(**{"seconds": 0.4} | interval)
    assert clock.read() == pytest.approx(expected_times, abs=1e-6) and machine.starvation.is_starving == is_starving


def test_a_sample_that_begins_before_a_run_does_not_turn_its_clock_back(machine):
    clock = Clock()
    with clock.measure_time(lambda: 0, machine.starvation):
        machine.run_interval(0.4, lean_cores=1)
    machine.clock.sleep(0.3)
    with clock.measure_time(lambda: 0, machine.starvation):
        machine.run_interval(0.1)
    assert clock.read() == pytest.approx((0.5, 0.41, 0.4), abs=1e-6)


def test_concurrent_one_time_work_does_not_turn_the_clock_back(machine):
    clock = Clock()
    with clock.measure_time(lambda: 2 * machine.clock.monotonic(), None):
        machine.clock.sleep(5)
    assert clock.read() == pytest.approx((5, 0, 5), abs=1e-6)
