import multiprocessing
import threading

import pytest

from photonbayes.threads import parallel_map, thread_count, use_threads


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_results_come_in_order_and_items_start_no_threads_of_their_own(threads):
    with use_threads(threads):
        assert parallel_map(lambda n: (n * n, thread_count()), range(56)) == [(n * n, 1) for n in range(56)]


def test_all_threads_work_at_once():
    meeting = threading.Barrier(3)
    with use_threads(3):
        assert sorted(parallel_map(lambda _: meeting.wait(60), range(3))) == [0, 1, 2]


def test_an_error_in_a_helper_reaches_the_caller():
    meeting, caller = threading.Barrier(2), threading.current_thread()

    def work(_):
        meeting.wait(60)
        return 1 / (threading.current_thread() is caller)

    with use_threads(2), pytest.raises(ZeroDivisionError):
        parallel_map(work, range(2))


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_has_helpers_too():
    test_all_threads_work_at_once()
    child = multiprocessing.get_context("fork").Process(target=test_all_threads_work_at_once)
    child.start()
    child.join()
    assert child.exitcode == 0


def test_threads_are_shared_out_among_few_items():
    together = threading.Barrier(8, timeout=30)
    with use_threads(8):
        assert parallel_map(lambda _: thread_count(), range(2)) == [4, 4]
        assert parallel_map(lambda _: thread_count(), range(1)) == [8]
        assert sorted(parallel_map(lambda _: together.wait(), range(8))) == list(range(8))


def test_an_error_stops_nested_work():
    started, steps = threading.Event(), []

    def step(_):
        started.set()
        steps.append(threading.Event().wait(0.005))

    def job(number):
        if number == 0:
            started.wait(30)
            raise KeyError
        parallel_map(step, range(5000))

    with use_threads(2), pytest.raises(KeyError):
        parallel_map(job, range(2))
    assert len(steps) < 5000
