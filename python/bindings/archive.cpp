#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <set>

#include "bindings.h"
#include "handle.h"

namespace tenfold::python {
namespace {

/// Reads through `read(offset, size) -> bytes`, from any thread.
class CallbackSource final : public ByteSource {
 public:
  CallbackSource(nb::callable read, std::uint64_t size) : read_(std::move(read)), size_(size) {}
  ~CallbackSource() override {
    const WithGil gil;
    read_.reset();
  }

  std::uint64_t size() const override { return size_; }
  Access access() const override { return {.sequential = true}; }

 private:
  void do_read(std::uint64_t offset, std::span<std::byte> out) const override {
    const WithGil gil;
    while (!out.empty()) {
      const auto bytes = nb::cast<nb::bytes>(read_(offset, out.size()));
      if (bytes.size() == 0 || bytes.size() > out.size())
        throw Error(ErrorKind::io, "the file object changed size after it was opened", offset);
      std::memcpy(out.data(), bytes.data(), bytes.size());
      offset += bytes.size();
      out = out.subspan(bytes.size());
    }
  }

  nb::callable read_;
  std::uint64_t size_;
};

/// A dict with an array for each tensor of plain numbers, and None for the rest; and their names.
/// Tied tensors have one array.
nb::tuple load_numbers(const Archive& archive, const LoadOptions& options,
                       const nb::callable& dtype_of) {
  const auto is_other = [](const Archive::Entry& entry) { return !is_plain_numbers(entry.tensor); };
  const bool has_others = std::ranges::any_of(archive, is_other);
  std::vector<Array> arrays = released([&] {
    if (!has_others) return load(archive, options);
    Archive numbers = archive;
    numbers.remove_if(is_other);
    return load(numbers, options);
  });
  nb::dict result;
  nb::list others;
  std::map<DType, nb::object> dtypes;
  std::vector<nb::handle> made;
  made.reserve(arrays.size());
  nb::object base;
  std::vector<std::pair<nb::object, nb::object>> items;
  items.reserve(archive.size());
  for (const auto& entry : archive) {
    if (has_others && is_other(entry)) {
      others.append(items.emplace_back(to_name(entry.name), nb::none()).first);
      continue;
    }
    Array& array = arrays[made.size()];
    nb::object& dtype = dtypes[array.dtype];
    if (!dtype.is_valid()) dtype = dtype_of(to_string(array.dtype));
    const auto& [name, value] = items.emplace_back(
        to_name(entry.name),
        array.tied_to ? nb::borrow(made[*array.tied_to]) : to_numpy(std::move(array), dtype, base));
    nb::hash(name);
    made.push_back(value);
  }
  // Each insertion waits for memory. With the hashes known, those of a tight loop wait together.
  for (const auto& [name, value] : items) result[name] = value;
  return nb::make_tuple(result, others);
}

/// Reads tensors that `distributed.Reader` has cast. Its keyword for the casting is `cast`.
nb::tuple load_for_reader(const Archive& archive, unsigned threads,
                          const nb::callable& dtype_of) try {
  return load_numbers(archive, {.memory = Memory::owned, .execution = python_execution(threads)},
                      dtype_of);
} catch (CastError& error) {
  raise_in_python(error.reword(
      [](const Remedy& remedy) { return as_keyword({"cast", remedy.value}) + " to the Reader"; }));
  throw nb::python_error();
}

/// Takes pairs of a name and a value. `to_handle` is for the values that are not plain arrays.
void add_all(Archive& archive, nb::handle pairs, const nb::callable& to_handle) {
  for (const nb::handle pair : pairs) {
    const nb::object name = pair[0];
    const nb::object value = pair[1];
    auto tensor = plain_tensor_of(value);
    archive.add(from_name(name), tensor ? *std::move(tensor)
                                        : nb::cast<const Handle&>(to_handle(value, name)).tensor);
  }
}

/// Python's numbers have no width. GGUF's readers expect 32 bits, so those that fit get that.
Value narrowed(const Value& value) {
  if (value.dtype() && value.dtype() != DType::int64 && value.dtype() != DType::float64)
    return value;
  const bool is_array = value.kind() == Value::Kind::array;
  if (is_array && (value.dtype() || value.as_array().empty())) return value;
  if (auto whole = value.with_type(is_array ? DType::int32 : DType::uint32))
    return *std::move(whole);
  const bool is_whole = value.with_type(DType::int64) || value.with_type(DType::uint64);
  return value.with_type(is_whole ? DType::int32 : DType::float32).value_or(value);
}

/// A value keeps the type that it has in `typed`, if it still fits that.
/// Python's numbers have no width. A value takes that of the `old` one, if it can.
Value with_width(const std::string& key, const Value& value, const Value* old, bool narrows) {
  const bool is_plain =
      !value.dtype() || value.dtype() == DType::int64 || value.dtype() == DType::float64;
  if (old != nullptr && is_plain) {
    if (old->kind() == Value::Kind::array && to_dict({{key, *old}}).equal(to_dict({{key, value}})))
      return *old;
    if (const auto dtype = old->dtype()) return value.with_type(*dtype).value_or(value);
  }
  return narrows ? narrowed(value) : value;
}

/// Sets the given keys. None removes one that is there. `typed` has the values' widths.
void update_metadata(Archive& archive, const nb::dict& given, const Archive* typed, bool narrows) {
  std::vector<Attributes::Entry> entries(archive.metadata().begin(), archive.metadata().end());
  std::map<std::string, std::size_t> positions;
  for (const auto& [key, value] : entries) positions.emplace(key, positions.size());
  std::set<std::string> removed;
  for (const auto& [key, value] : from_dict(given)) {
    if (value.kind() == Value::Kind::null && positions.contains(key)) removed.insert(key);
    const Value* old = (typed != nullptr ? *typed : archive).metadata().find(key);
    const auto [position, is_new] = positions.try_emplace(key, entries.size());
    if (is_new) entries.emplace_back(key, Value());
    entries[position->second].second =
        with_width(key, value, old, narrows && !nb::hasattr(given[to_name(key)], "dtype"));
  }
  std::erase_if(entries, [&](const auto& entry) { return removed.contains(entry.first); });
  archive.metadata() = Attributes(std::move(entries));
}

nb::tuple to_python(const Verification& result) {
  nb::list problems;
  for (const auto& [tensor, message] : result.problems) {
    problems.append(nb::make_tuple(tensor ? nb::object(to_name(*tensor)) : nb::none(), message));
  }
  return nb::make_tuple(result.checked, result.unchecked, problems);
}

template <class Source>
Archive open_released(const Source& source, const nb::dict& given) {
  OpenOptions options{.strict = nb::cast<bool>(given["strict"]),
                      .execution = python_execution(0, nb::cast<bool>(given["quiet"]))};
  const auto take = [&]<class T>(const char* name, T& field) {
    if (given.contains(name)) field = nb::cast<T>(given[name]);
  };
  take("max_rank", options.limits.max_rank);
  take("max_nesting", options.limits.max_nesting);
  take("max_tensors", options.limits.max_tensors);
  take("max_header_bytes", options.limits.max_header_bytes);
  if (given.contains("formats")) options.limits.formats = names_from(nb::list(given["formats"]));
  return released([&] { return open(source, options); });
}

}  // namespace

void bind_archive(nb::module_& module) {
  nb::class_<Archive>(module, "Archive")
      .def(nb::init<>())
      .def_static("open_path", open_released<std::filesystem::path>)
      .def_static("open_buffer",
                  [](nb::handle data, const nb::dict& options) {
                    return open_released(buffer_of(data), options);
                  })
      .def_static("open_callback",
                  [](nb::callable read, std::uint64_t size, const nb::dict& options) {
                    return open_released(
                        SourcePtr(std::make_shared<CallbackSource>(std::move(read), size)),
                        options);
                  })
      .def_prop_ro("format", &Archive::format)
      .def_prop_ro("version", [](const Archive& self) { return to_name(self.version()); })
      .def_prop_ro("metadata",
                   [](const Archive& self) { return to_dict(metadata_with_tree(self)); })
      .def("update_metadata", update_metadata, nb::arg(), nb::arg().none(), nb::arg())
      .def("add_all", add_all)
      .def("emptied",
           [](Archive self) {
             self.remove_if([](const Archive::Entry&) { return true; });
             return self;
           })
      .def("without_tensors",
           [](const Archive& self) {
             Archive holder;
             holder.metadata() = self.metadata();
             return holder;
           })
      .def(
          "set_tree", [](Archive& self, nb::handle tree) { set_tree(self, tree_from(tree)); },
          nb::arg().none())
      .def("tree", [](const Archive& self) { return to_json(tree_of(self, python_execution())); })
      .def_prop_ro("aliases", [](const Archive& self) { return to_dict(self.aliases()); })
      .def("hash",
           [](const Archive& self, std::string_view algorithm, unsigned threads) {
             const Execution execution = python_execution(threads);
             return released([&] { return hash(self, algorithm, execution); });
           })
      .def("replace", [](Archive& self, nb::handle name,
                         const Handle& handle) { self.replace(from_name(name), handle.tensor); })
      .def("__len__", &Archive::size)
      .def("names",
           [](const Archive& self) {
             nb::list names;
             for (const auto& entry : self) names.append(to_name(entry.name));
             return names;
           })
      .def("contains",
           [](const Archive& self, nb::handle name) { return self.contains(from_name(name)); })
      .def("at",
           [](const Archive& self, nb::handle name) {
             std::string key = from_name(name);
             return Handle{self.at(key), std::move(key)};
           })
      .def("add", [](Archive& self, nb::handle name,
                     const Handle& handle) { self.add(from_name(name), handle.tensor); })
      .def("reopen",
           [](const Archive& self, const nb::list& include, const nb::list& exclude,
              nb::handle branch, bool quiet) {
             return open(self, {.include = names_from(include),
                                .exclude = names_from(exclude),
                                .execution = python_execution(0, quiet),
                                .select = from_name(branch)});
           })
      .def("renamed",
           [](const Archive& self, const nb::list& rules) {
             return open(self, {.execution = python_execution(), .rename = renames_from(rules)});
           })
      .def("dequantized",
           [](const Archive& self) {
             return released([&] { return open(self, {.dequantize = true}); });
           })
      .def("copy", [](const Archive& self) { return self; })
      .def(
          "load",
          [](const Archive& self, Memory memory, const std::optional<std::string>& dtype,
             std::string_view casting, unsigned threads, const nb::callable& dtype_of) {
            return load_numbers(self,
                                {memory, parse_optional_dtype(dtype), parse_casting(casting),
                                 python_execution(threads)},
                                dtype_of);
          },
          nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg())
      .def("load_for_reader", load_for_reader)
      .def("verify", [](const Archive& self, unsigned threads) {
        const Execution execution = python_execution(threads);
        return to_python(released([&] { return verify(self, execution); }));
      });

  module.def("verify_path", [](const std::filesystem::path& path, const nb::list& include,
                               const nb::list& exclude, nb::handle branch, unsigned threads) {
    const OpenOptions options{.include = names_from(include),
                              .exclude = names_from(exclude),
                              .execution = python_execution(threads),
                              .select = from_name(branch)};
    return to_python(released([&] { return verify(path, options); }));
  });
}

}  // namespace tenfold::python
