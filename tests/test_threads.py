import threading

from threadpoolctl import ThreadpoolController

from mtreg.base import threads


def test_one_thread_is_used_if_the_environment_says_so_and_blas_cannot(monkeypatch):
    monkeypatch.setattr(threads, "_blas", lambda: ThreadpoolController().select(user_api="none"))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    with threads.using_threads(None):
        used = set(threads.parallel_map(lambda _: threading.get_ident(), range(8)))
    assert used == {threading.get_ident()}
