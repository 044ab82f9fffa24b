"""Each test runs on a GPU where there is one, and otherwise against the double of the driver."""

import ctypes
import gc
import random
import time
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.torch
import torch
from helpers import BUILD, TORCH_TYPES, assert_same, assert_same_torch, flip_bit, ramp

import tenfold
import tenfold.safetensors

HAS_GPU = torch.cuda.is_available()


class Real:
    def put(self, tensor):
        return tensor.cuda()

    def get(self, tensor):
        assert tensor.device == torch.device("cuda:0")
        return tensor.cpu()

    def fill_later(self, tensor, value):
        torch.cuda._sleep(50_000_000)
        tensor.fill_(value)

    def use_own_stream(self):
        torch.cuda.synchronize()
        torch.cuda.set_stream(torch.cuda.Stream())

    def finish(self):
        torch.cuda.synchronize()


class OnDevice(torch.Tensor):
    """Host memory that the double takes for the first device's."""

    is_cuda = True
    device = torch.device("cuda:0")

    def cpu(self):
        raise AssertionError("the whole tensor was copied to the host")

    def resolve_conj(self):
        return Double.current.put(super().resolve_conj()) if self.is_conj() else self


class Double:
    """Gives a torch without CUDA the few functions that Tenfold calls, over the driver's double."""

    def __init__(self, patch):
        Double.current = self
        # Tenfold asks for the driver by a name that this one has, and so finds it loaded.
        self.driver = driver = ctypes.CDLL(BUILD / "tests/cuda_double/libcuda.so.1")
        driver.double_count.restype = ctypes.c_size_t
        driver.double_misuse.restype = ctypes.c_char_p
        driver.double_reset()
        driver.cuInit(0)
        device, self.context = ctypes.c_int(), ctypes.c_void_p()
        driver.cuDeviceGet(ctypes.byref(device), 0)
        driver.cuDevicePrimaryCtxRetain(ctypes.byref(self.context), device)
        self.stream = ctypes.c_void_p()
        self.kept = []
        empty = torch.empty

        def allocate(*shape, device=None, **options):
            tensor = empty(*shape, **options)
            return self.put(tensor) if device == OnDevice.device else tensor

        def current_stream(device):
            return SimpleNamespace(device=OnDevice.device, cuda_stream=self.stream.value or 0)

        patch.setattr(torch.version, "cuda", "13.0")
        patch.setattr(torch.cuda, "device_count", lambda: 1)
        patch.setattr(torch.cuda, "current_stream", current_stream)
        patch.setattr(torch, "empty", allocate)

    def call(self, function, *arguments):
        self.driver.cuCtxPushCurrent_v2(self.context)
        assert getattr(self.driver, function)(*arguments) == 0
        self.driver.cuCtxPopCurrent_v2(ctypes.byref(ctypes.c_void_p()))

    def put(self, tensor):
        self.kept.append(storage := tensor.untyped_storage())
        if storage.nbytes():
            memory = ctypes.c_void_p(storage.data_ptr()), ctypes.c_size_t(storage.nbytes())
            self.driver.double_adopt(*memory, 0)
        return tensor.as_subclass(OnDevice)

    def get(self, tensor):
        assert isinstance(tensor, OnDevice)
        return tensor.as_subclass(torch.Tensor)

    def fill_later(self, tensor, value):
        memory, size = ctypes.c_void_p(tensor.data_ptr()), ctypes.c_size_t(tensor.nbytes)
        self.call("cuMemsetD8Async", memory, value, size, self.stream)

    def use_own_stream(self):
        self.call("cuStreamCreate", ctypes.byref(self.stream), 1)

    def finish(self):
        self.call("cuStreamSynchronize", self.stream)


@pytest.fixture
def double(monkeypatch):
    if HAS_GPU:
        pytest.skip("a process has one driver, and this one has the real one")
    yield (stand_in := Double(monkeypatch))
    assert stand_in.driver.double_misuse() == b""
    assert stand_in.driver.double_count(b"copies under way") == 0


@pytest.fixture(params=["double", "real"])
def gpu(request):
    if request.param == "double":
        yield request.getfixturevalue("double")
        return
    if not HAS_GPU:
        pytest.skip("there is no GPU")
    with torch.cuda.stream(torch.cuda.default_stream()):  # Puts it back afterwards.
        yield Real()


def every_dtype():
    bits = torch.arange(96, dtype=torch.uint8).reshape(3, 32)
    tensors = {
        name: (bits % 2 if name == "bool" else bits.clone()).view(getattr(torch, name))
        for name in [*TORCH_TYPES, "float4_e2m1fn_x2"]
    }
    return tensors | {"scalar": torch.tensor(2.5), "empty": torch.zeros(0, 3)}


def fetched(gpu, tensors):
    return {name: gpu.get(tensor) for name, tensor in tensors.items()}


@pytest.mark.parametrize("device", ["cuda:0", "cuda", 0, torch.device("cuda", 0)])
def test_every_dtype_loads(gpu, device):
    torch.save(want := every_dtype(), "m.pt")
    got = tenfold.load("m.pt", "torch", device=device)
    assert list(got) == list(want)
    assert_same_torch(fetched(gpu, got), want)
    one_by_one = {name: tensor.torch(device) for name, tensor in tenfold.open("m.pt").items()}
    assert_same_torch(fetched(gpu, one_by_one), want)


def test_dtype_casts_floats_and_ties_stay(gpu):
    weight = torch.randn(700, 3000)
    torch.save({"a": weight, "steps": torch.arange(3), "b": weight, "t": weight.T}, "m.pt")
    got = tenfold.load("m.pt", "torch", dtype=torch.bfloat16, device="cuda:0")
    half = weight.bfloat16()
    want = {"a": half, "steps": torch.arange(3), "b": half, "t": half.T}
    assert_same_torch(fetched(gpu, got), want)
    assert got["a"] is got["b"]


def test_tensors_that_are_equal_by_chance_are_not_tied(gpu):
    tenfold.save({"a": np.zeros(4, "f4"), "b": np.zeros(4, "f4")}, "m.zt")
    got = tenfold.load("m.zt", "torch", device=0)
    assert got["a"].data_ptr() != got["b"].data_ptr()


def test_a_tree_keeps_its_numpy_arrays_on_the_host(gpu):
    state = {"model": {"w": torch.nn.Parameter(torch.ones(2))}, "seed": ramp(3), "step": 7}
    torch.save(state, "m.pt")
    got = tenfold.load("m.pt", "torch", device=0, tree=True)
    assert isinstance(got["model"]["w"], torch.nn.Parameter)
    assert gpu.get(got["model"]["w"].detach()).tolist() == [1, 1]
    assert_same(got["seed"], ramp(3))
    assert got["step"] == 7


def test_a_nested_tensor_loads_as_a_list(gpu):
    tenfold.save({"ragged": [ramp(1), ramp(2)]}, "m.zt")
    got = tenfold.load("m.zt", "torch", dtype="float64", device=0)["ragged"]
    assert [(gpu.get(child).tolist(), child.dtype) for child in got] == [
        ([1], torch.float64),
        ([1, 2], torch.float64),
    ]


def test_the_safetensors_interface(gpu):
    want = {"w": torch.randn(6, 4), "n": torch.arange(3)}
    safetensors.torch.save_file(want, "m")
    got = tenfold.safetensors.torch.load_file("m", device="cuda:0")
    assert_same_torch(fetched(gpu, got), want)
    assert tenfold.safetensors.torch.save(got) == safetensors.torch.save(want)
    with tenfold.safetensors.safe_open("m", "pt", device=0) as file:
        assert torch.equal(gpu.get(file.get_tensor("w")), want["w"])
        assert torch.equal(gpu.get(file.get_slice("w")[1:, ::2]), want["w"][1:, ::2])


@pytest.mark.parametrize("dtype", ["int4", "float6_e2m3fn", "float4_e2m1fn"])
def test_what_torch_cannot_hold_is_named(gpu, dtype):
    tenfold.save({"odd": ramp(3, dtype=dtype)}, "m.zt")
    with pytest.raises(tenfold.Error, match=f"'odd': torch has no tensor of {dtype}"):
        tenfold.load("m.zt", "torch", device=0)


def test_damage_and_overflow_are_errors(gpu):
    tenfold.save({"w": ramp(1000) * 100}, "m.zt")
    with pytest.raises(tenfold.CastError, match='"w": element 655 '):
        tenfold.load("m.zt", "torch", dtype="float16", device=0)
    flip_bit("m.zt", tenfold.open("m.zt")["w"].location.offset)
    with pytest.raises(tenfold.InvalidFileError, match='"w": the data is damaged'):
        tenfold.open("m.zt")["w"].torch(0)


def test_saving_gives_what_torch_reads_back(gpu):
    def views(tensors):
        big = tensors["big"]
        return tensors | {
            "tied": big,
            "transposed": big.T,
            "stepped": big[3:, 5::7],
            "column": big[:, 2],
            "element": big[4, 4],
            "expanded": big[1].expand(3, -1),
            "conjugate": tensors["complex64"].conj(),
        }

    host = every_dtype() | {"big": torch.randn(900, 1500)}
    tenfold.save(views({name: gpu.put(tensor) for name, tensor in host.items()}), "m.pt")
    got = torch.load("m.pt")
    assert_same_torch(got, {name: tensor.resolve_conj() for name, tensor in views(host).items()})
    assert got["tied"].data_ptr() == got["big"].data_ptr()


def test_saving_waits_for_the_current_stream_and_a_writer_takes_the_values_at_once(gpu):
    tensor = gpu.put(torch.zeros(5, dtype=torch.uint8))
    gpu.use_own_stream()
    with tenfold.Writer("m.safetensors") as writer:
        for value in (1, 2):
            gpu.fill_later(tensor, value)
            writer.add(str(value), tensor)
    assert_same(tenfold.load("m.safetensors"), {str(v): np.full(5, v, "u1") for v in (1, 2)})


def test_loading_follows_work_on_memory_that_the_allocator_hands_out_again(gpu, monkeypatch):
    tenfold.save({"w": ramp(100, dtype="uint8")}, "m.npz")
    gpu.use_own_stream()
    empty = torch.empty

    def still_in_use(*shape, **options):
        gpu.fill_later(tensor := empty(*shape, **options), 255)
        return tensor

    monkeypatch.setattr(torch, "empty", still_in_use)
    got = [tenfold.load("m.npz", "torch", device=0)["w"], tenfold.open("m.npz")["w"].torch(0)]
    gpu.finish()
    assert [gpu.get(tensor).tolist() for tensor in got] == [list(range(1, 101))] * 2


def test_an_archive_keeps_the_memory_of_a_tensor_that_was_put_in_it(double):
    tensor = double.put(torch.ones(3))
    storage = weakref.ref(double.kept.pop())
    archive = tenfold.open(tenfold.save({"w": ramp(3)}, None)).replace({"w": tensor})
    del tensor
    gc.collect()
    assert archive["w"].numpy().tolist() == [1, 1, 1]
    assert storage() is not None
    del archive
    assert storage() is None


def test_a_failure_of_the_driver_is_an_error(double):
    tenfold.save({"w": ramp(3)}, "m.npz")
    double.driver.double_fail(b"cuMemHostAlloc", ctypes.c_size_t(0), ctypes.c_size_t(1), 2)
    with pytest.raises(tenfold.Error, match="could not allocate pinned memory: out of memory"):
        tenfold.load("m.npz", "torch", device=0)


def test_a_device_past_the_last_is_an_error(gpu):
    with pytest.raises(tenfold.Error, match=r"no device 'cuda:99': torch finds \d+ CUDA device"):
        tenfold.load(tenfold.save({}, None), "torch", device=99)


@pytest.mark.parametrize("device", ["cuda:99", 99, torch.device("cuda", 99)])
def test_an_absent_device_is_an_error_from_every_call(device):
    tenfold.save({"w": ramp(3)}, "m.safetensors")
    for call in (
        lambda: tenfold.load("m.safetensors", "torch", device=device),
        lambda: tenfold.open("m.safetensors")["w"].torch(device),
        lambda: tenfold.safetensors.safe_open("m.safetensors", "pt", device),
    ):
        with pytest.raises(tenfold.Error, match="there is no device 'cuda:99'") as caught:
            call()
        assert caught.value.kind == "unsupported"


def test_other_devices_are_left_to_torch():
    data = tenfold.save({"w": ramp(3)}, None)
    assert tenfold.load(data, "torch", device="meta")["w"].is_meta
    with pytest.raises(tenfold.Error, match="'gpu' is not a device"):
        tenfold.load(data, "torch", device="gpu")


def test_a_stream_gives_tensors_that_are_on_the_device(gpu):
    tensors = every_dtype() | {"large": torch.rand(3 << 20)}
    torch.save(tensors, "m.pt")
    gpu.use_own_stream()
    got = {
        name: gpu.get(tensor).clone()
        for name, tensor in tenfold.stream("m.pt", "torch", device=0, threads=16)
    }
    assert list(got) == list(tenfold.open("m.pt"))
    assert_same_torch(got, tensors)


def layers(count):
    tensors = {f"layers.{i}.w": torch.full((1000,), float(i)) for i in range(count)}
    safetensors.torch.save_file(tensors, "m.safetensors")
    return tensors


def wait_for_copies(double, count):
    deadline = time.monotonic() + 30  # It only ends a test that has failed.
    while double.driver.double_count(b"cuMemcpyHtoDAsync_v2") < count:
        assert time.monotonic() < deadline
        time.sleep(0.001)


def test_a_stream_uploads_across_shards_while_the_caller_works(double):
    tenfold.save(layers(20), "set/", max_shard_size=9000)
    for _ in tenfold.stream("set", "torch", device=0):
        wait_for_copies(double, 20)
        break


@pytest.mark.parametrize("order", [list, sorted])
def test_one_tensor_at_a_time_is_uploaded_ahead(double, order):
    tensors = layers(30)
    with tenfold.safetensors.safe_open("m.safetensors", "pt", "cuda:0") as file:
        for i, name in enumerate(order(tensors)):
            assert torch.equal(double.get(file.get_slice(name)[...]), tensors[name])
            if i == 2:
                wait_for_copies(double, 30)


def test_tensors_in_any_order_or_twice_are_right_and_their_own(double):
    tensors = layers(30)
    names = [*list(tensors)[:6], *random.Random(0).choices(list(tensors), k=60)]
    with tenfold.safetensors.safe_open("m.safetensors", "pt", "cuda:0") as file:
        for name in names:
            tensor = double.get(file.get_tensor(name))
            assert torch.equal(tensor, tensors[name])
            tensor.fill_(-1)
