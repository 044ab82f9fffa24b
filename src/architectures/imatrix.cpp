#include "architectures/imatrix.h"

#include <algorithm>
#include <utility>

#include "core/cursor.h"
#include "core/fail.h"
#include "io/source.h"

namespace tenfold::architectures {

Imatrix imatrix_of_gguf(const Archive& file) {
  constexpr std::string_view suffix = ".in_sum2";
  Imatrix result;
  for (const auto& [name, sums] : file) {
    if (!name.ends_with(suffix)) continue;
    const std::string weight = name.substr(0, name.size() - suffix.size());
    const Tensor* counts = file.find(weight + ".counts");
    if (counts == nullptr || counts->size() == 0 || sums.size() % counts->size() != 0)
      reject("{} has no counts that fit it", quote(name));
    result.weights[weight] = {sums.astype(DType::float32).parts()[0].source,
                              counts->to_vector<float>()};
  }
  if (result.weights.empty())
    reject("it is no importance matrix, since no tensor's name ends in {}", suffix);
  if (const Value* names = file.metadata().find("imatrix.datasets");
      names != nullptr && !names->as_array().empty())
    result.dataset = names->as_array()[0].as_string();
  if (const Value* chunks = file.metadata().find("imatrix.chunk_count"))
    result.chunks = static_cast<std::uint32_t>(chunks->as_uint());
  return result;
}

Imatrix imatrix_of_dat(const SourcePtr& file) {
  std::uint64_t at = 0;
  const auto skip = [&](std::uint64_t size) {
    if (size > file->size() - at) reject("it is no importance matrix, or is cut short");
    return std::exchange(at, at + size);
  };
  const auto number = [&] {
    return Cursor(io::fetch(*file, skip(4), 4).bytes(), "").read<std::uint32_t>();
  };
  const auto text = [&] {
    const std::uint32_t size = number();
    if (size > 4096) reject("it is no importance matrix, since it has a name of {} bytes", size);
    return std::string(as_text(io::fetch(*file, skip(size), size).bytes()));
  };
  Imatrix result;
  const std::uint32_t entries = number();
  if (entries == 0 || entries > 1'000'000)
    reject("it is no importance matrix, since it has {} entries", entries);
  for (std::uint32_t i = 0; i < entries; ++i) {
    Importance& entry = result.weights[text()];
    entry.counts = {static_cast<float>(std::max(1U, number()))};
    const std::uint64_t size = std::uint64_t{number()} * sizeof(float);
    entry.sums = io::subrange(file, skip(size), size);
  }
  if (at != file->size()) result.chunks = number();
  if (at != file->size()) result.dataset = text();
  return result;
}

}  // namespace tenfold::architectures
