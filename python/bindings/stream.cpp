// Streams. Their threads may need the GIL, to read a file object, so they are stopped without it.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <bit>

#include "bindings.h"
#include "handle.h"

namespace tenfold::python {
namespace {

template <class Native>
class Stoppable {
 public:
  explicit Stoppable(Native native) : native_(std::move(native)) {}
  Stoppable(const Stoppable&) = delete;
  Stoppable& operator=(const Stoppable&) = delete;
  ~Stoppable() { close(); }

  auto next() {
    // Another thread may close it meanwhile, as the interpreter's exit does.
    auto held = std::exchange(native_, std::nullopt);
    auto item = released([&] { return held ? held->next() : std::nullopt; });
    native_ = std::move(held);
    if (is_closed_) close();
    return item;
  }

  void close() {
    is_closed_ = true;
    auto held = std::exchange(native_, std::nullopt);
    const WithoutGil release;
    held.reset();
  }

 private:
  std::optional<Native> native_;
  bool is_closed_ = false;
};

using HostStream = Stoppable<ArrayStream>;
using DeviceStream = Stoppable<cuda::Uploader>;

Archive numbers_in(Archive archive) {
  archive.remove_if([](const Archive::Entry& entry) { return !is_plain_numbers(entry.tensor); });
  return archive;
}

void make_host_stream(HostStream* self, const Archive& archive, Memory memory,
                      const nb::dict& given) {
  LoadOptions options = load_options_from(given);
  options.memory = memory;
  std::construct_at(self, released([&] { return ArrayStream(numbers_in(archive), options); }));
}

nb::object next_array(HostStream& self, const nb::callable& dtype_of) {
  auto item = self.next();
  if (!item) throw Error(ErrorKind::invalid_argument, "the stream is closed");
  const nb::object dtype = dtype_of(to_string(item->array.dtype));
  return to_numpy(std::move(item->array), dtype);
}

/// `place(tensor)` gives the address for each.
void make_device_stream(DeviceStream* self, const Archive& archive, const nb::callable& place,
                        std::uintptr_t stream, const nb::dict& given) {
  const LoadOptions options = load_options_from(given);
  const auto placement = [place = nb::handle(place), kept = share(place)](
                             const Archive::Entry& entry, std::optional<std::size_t> /*tied_to*/) {
    const WithGil gil;
    const auto address = nb::cast<std::uintptr_t>(place(Handle{entry.tensor, entry.name}));
    return std::span(std::bit_cast<std::byte*>(address), entry.tensor.nbytes());
  };
  std::construct_at(self, released([&] {
                      return cuda::Uploader(numbers_in(archive), placement,
                                            std::bit_cast<cuda::Stream>(stream), options);
                    }));
}

void next_upload(DeviceStream& self) {
  if (!self.next()) throw Error(ErrorKind::invalid_argument, "the stream is closed");
}

}  // namespace

void bind_streams(nb::module_& module) {
  nb::class_<HostStream>(module, "HostStream")
      .def("__init__", make_host_stream)
      .def("next", next_array)
      .def("close", &HostStream::close);
  nb::class_<DeviceStream>(module, "DeviceStream")
      .def("__init__", make_device_stream)
      .def("next", next_upload)
      .def("close", &DeviceStream::close);
  module.def("names_of_others", [](const Archive& archive) {
    nb::list names;
    for (const auto& [name, tensor] : archive) {
      if (!is_plain_numbers(tensor)) names.append(to_name(name));
    }
    return names;
  });
}

}  // namespace tenfold::python
