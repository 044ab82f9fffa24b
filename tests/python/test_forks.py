"""Forked children, other threads, and the interpreter's exit."""

import contextlib
import gzip
import io
import os
import signal
import threading
import time

import numpy as np
import pytest
import safetensors.numpy
from helpers import assert_same, python, ramp

import tenfold

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")


def start_child(succeeds):
    """Returns a function that waits for the child, and says whether it succeeded."""
    if not (child := os.fork()):
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(20)
        status = 1
        try:
            status = int(not succeeds())
        finally:
            os._exit(status)
    return lambda: os.waitpid(child, 0)[1] == 0


def raises(words, action):
    with pytest.raises(tenfold.Error, match=words):
        action()
    return True


@contextlib.contextmanager
def repeating(action):
    stop = threading.Event()
    thread = threading.Thread(
        target=lambda: all(action() is not None for _ in iter(stop.is_set, True))
    )
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@pytest.mark.parametrize("name", ["m.npz", "m.zt", "m.h5", "m.carton"])
def test_a_child_that_is_forked_during_a_read_can_read(name):
    values = ramp(1500, 1000)
    tenfold.save({"a": values}, name, compress=True)
    tensor = tenfold.open(name)["a"]
    with repeating(lambda: tensor.numpy(copy=True)):
        for _ in range(10):
            time.sleep(0.003)
            assert start_child(lambda: np.array_equal(tensor.numpy(copy=True), values))()


@pytest.mark.parametrize("kind", ["buffered", "unbuffered", "memory"])
def test_workers_do_not_share_a_file_objects_position(kind):
    tenfold.save(
        {"rows": np.arange(2000, dtype="f4").repeat(5000).reshape(2000, -1)}, "m.safetensors"
    )
    with open("m.safetensors", "rb", buffering=0 if kind == "unbuffered" else -1) as file:
        rows = tenfold.open(io.BytesIO(file.read()) if kind == "memory" else file)["rows"]

        def work(first):
            return all((rows[n].numpy(copy=True) == n).all() for n in range(first, 2000, 4))

        children = [start_child(lambda first=first: work(first)) for first in range(4)]
        assert [finished() for finished in children] == [True] * 4


def test_a_child_refuses_a_file_object_that_may_share_its_position():
    with gzip.open("m.gz", "wb") as file:
        tenfold.save({"w": ramp(4)}, file)
    with gzip.open("m.gz") as file:
        tensor = tenfold.open(file)["w"]
        assert start_child(lambda: raises("before the process forked", tensor.numpy))()
        assert_same(tensor.numpy(), ramp(4))


def test_a_file_object_whose_file_is_rewritten():
    np.save("m.npy", ramp(4))
    with open("m.npy", "rb") as file:
        tensor = tenfold.open(file)["array"]
        np.save("m.npy", ramp(4, dtype="f8"))
        assert raises("changed after it was opened", tensor.numpy)


def test_a_file_object_that_would_block_is_an_error():
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with open(reader, "rb"), open(writer, "wb", buffering=0) as file:
        assert raises("would block", lambda: tenfold.save({"a": np.ones(100_000)}, file))


def test_a_child_can_neither_use_nor_harm_its_parents_writer():
    with tenfold.Writer("m.safetensors") as writer:
        writer.add("a", ramp(100_000))
        for action in (lambda: writer.add("b", -ramp(100_000)), writer.commit):
            assert start_child(lambda action=action: raises("forked from", action))()
        assert start_child(lambda: writer.__exit__(None) is None)()
        assert os.listdir() == []
        writer.add("b", ramp(3))
    assert_same(safetensors.numpy.load_file("m.safetensors"), {"a": ramp(100_000), "b": ramp(3)})


@pytest.mark.heavy
@pytest.mark.parametrize(
    "work",
    ["tenfold.load('m.npz')", "tenfold.load(open('m.npz', 'rb'))", "tenfold.save(arrays, 'o.zt')"],
)
def test_a_daemon_thread_does_not_abort_the_exit(work):
    tenfold.save({"w": np.ones(1_000_000, "f4")}, "m.npz", compress=True)
    program = f"""
import tenfold, threading, time
arrays = tenfold.load('m.npz')
def work():
    while True: {work}
threading.Thread(target=work, daemon=True).start()
time.sleep(0.1)
print('done')
"""
    assert [python(program) for _ in range(5)] == ["done\n"] * 5
