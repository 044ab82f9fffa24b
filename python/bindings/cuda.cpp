// Device memory, which Python allocates and passes by its address.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <bit>
#include <set>

#include "bindings.h"
#include "handle.h"

namespace tenfold::python {
namespace {

std::span<std::byte> memory_at(std::uintptr_t address, std::size_t size) {
  return {std::bit_cast<std::byte*>(address), size};
}

cuda::Stream stream_at(std::uintptr_t address) { return std::bit_cast<cuda::Stream>(address); }

void read_to_cuda(const Handle& self, std::uintptr_t address, std::uintptr_t stream) {
  const Execution execution = python_execution();
  self.use([&](const Tensor& tensor) {
    cuda::read_into(tensor, memory_at(address, tensor.nbytes()), stream_at(stream), execution);
  });
}

/// Loads the tensors of plain numbers that are not `left_out`. For each, `place(tensor, tied_to)`
/// gives an address, or None if `tied_to` is the name of one that serves for both.
void load_to_cuda(const Archive& archive, const nb::list& left_out, const nb::callable& place,
                  std::uintptr_t stream, const nb::dict& given) {
  const LoadOptions options = load_options_from(given);
  const std::vector<std::string> names = names_from(left_out);
  const std::set unwanted(names.begin(), names.end());
  Archive numbers = archive;
  numbers.remove_if([&](const Archive::Entry& entry) {
    return !is_plain_numbers(entry.tensor) || unwanted.contains(entry.name);
  });
  const std::span entries(numbers.begin(), numbers.size());

  // The GIL is taken once for all the tensors, since each time may mean waiting for a turn.
  std::optional<WithoutGil> release(std::in_place);
  const auto placement = [&](const Archive::Entry& entry, std::optional<std::size_t> tied_to) {
    release.reset();
    const auto address = nb::cast<std::optional<std::uintptr_t>>(
        place(Handle{entry.tensor, entry.name},
              tied_to ? nb::object(to_name(entries[*tied_to].name)) : nb::none()));
    if (entry.name == entries.back().name) release.emplace();
    return address ? memory_at(*address, entry.tensor.nbytes()) : std::span<std::byte>();
  };
  cuda::load(numbers, placement, stream_at(stream), options);
}

/// `owner` keeps the `size` bytes at `address` allocated.
Handle from_cuda(nb::handle owner, std::uintptr_t address, std::size_t size, std::string_view dtype,
                 const Shape& shape, const Strides& strides, std::uintptr_t stream) {
  const Buffer data(memory_at(address, size), share(owner));
  return {released([&] {
    return cuda::make_tensor(parse_dtype(dtype), shape, data, strides, stream_at(stream));
  })};
}

}  // namespace

LoadOptions load_options_from(const nb::dict& given) {
  return {.dtype = parse_optional_dtype(field<std::optional<std::string>>(given, "dtype")),
          .cast = parse_casting(field<std::string>(given, "cast")),
          .execution = python_execution(field<unsigned>(given, "threads"))};
}

void bind_cuda(nb::module_& module) {
  module.def("read_to_cuda", read_to_cuda);
  module.def("load_to_cuda", load_to_cuda);
  module.def("from_cuda", from_cuda);
}

}  // namespace tenfold::python
