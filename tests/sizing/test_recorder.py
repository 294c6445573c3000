"""Readings that wait to be recorded are never missed by anyone who looks."""

from hypothesis import given
from hypothesis import strategies as st

from boxwright.controller.usage.recorder import Recorder
from boxwright.sizing.history import UseHistory
from boxwright.sizing.timeline import Timeline
from boxwright_backends.sizes import GI, Part
from boxwright_backends.use import Use

START = 1_800_000_000
SIZES = [{}, {Part.CORES: 1000, Part.MEMORY: GI}, {Part.CORES: 2000, Part.MEMORY: 4 * GI}]
USES = st.builds(
    Use,
    is_running=st.booleans(),
    cores=st.integers(0, 1000),
    memory=st.integers(0, GI),
    oom_kills=st.sampled_from([None, 0, 0, 0, 1, 3]),
)
LOOKS = st.sampled_from([None, None, None, "history", "timeline"])


@given(st.lists(st.tuples(USES, st.sampled_from(SIZES), LOOKS), min_size=5, max_size=30))
def test_it_shows_what_recording_each_reading_at_once_would_and_tells_of_a_kill_at_once(readings):
    recorder, history, timeline = Recorder(UseHistory(), Timeline()), UseHistory(), Timeline()
    for number, (use, size, look) in enumerate(readings):
        now = START + 15 * number
        kills = history.add(now, use, size)
        timeline.add(now, history.cores.use, history.memory.use, size, kills)
        assert recorder.add(now, use, size) == kills
        if look:
            expected = {"history": history, "timeline": timeline}[look]
            assert getattr(recorder, look).to_bytes() == expected.to_bytes()


def test_readings_do_not_pile_up_while_nobody_looks():
    recorder = Recorder(history := UseHistory(), Timeline())
    for number in range(100):
        recorder.add(START + number, Use(memory=GI), SIZES[1])
        assert number < 3 or history.time > START + number - 4
