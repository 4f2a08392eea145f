import cProfile
import heapq

from finazsm.regression.profile import charged


def test_a_function_pays_for_its_libraries_and_a_callback_for_itself():
    now = [0]

    def key(value):
        now[0] += 100
        return value

    def caller():
        now[0] += 7
        heapq.nsmallest(2, [1, 2, 3], key=key)
        sum(now.__setitem__(0, now[0] + 1) or 0 for _ in range(3))

    profiler = cProfile.Profile(lambda: now[0], 1)
    profiler.runcall(caller)
    found = {name.rpartition(".")[2]: time for name, time in charged(profiler.getstats(), __file__).items()}
    assert found == {"key": 300, "caller": 10}
