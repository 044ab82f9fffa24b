#include "formats/format.h"

#include <algorithm>

#include "codecs/json.h"
#include "core/checked.h"
#include "core/dtype.h"
#include "core/text.h"
#include "io/memory.h"
#include "io/source.h"
#include "model/layout.h"

namespace tenfold::formats {

InputFile::InputFile(const stores::StoredFile& file, const OpenOptions& options,
                     MemberReader read_member)
    : ReadContext(file.folder, file.source->name(), options, std::move(read_member)),
      source_(file.source),
      head_(io::fetch(*source_, 0, std::min<std::uint64_t>(source_->size(), 4096))),
      name_(file.name) {}

const Value* InputFile::json() const {
  if (!json_ && first_text(as_text(head())).starts_with('{'))
    json_ = codecs::parse_json(as_text(read_header(*source_, 0, source_->size()).bytes()),
                               limits().max_nesting);
  return json_ ? &*json_ : nullptr;
}

const codecs::zip::Reader* InputFile::zip() const {
  if (!zip_ && codecs::zip::has_magic(head())) zip_.emplace(source_, limits().max_header_bytes);
  return zip_ ? &*zip_ : nullptr;
}

Archive ReadContext::read_member(std::string_view name) const {
  return read_member_(folder_->open_in_folder(name), options_);
}

Buffer ReadContext::read_header(const ByteSource& source, std::uint64_t offset, std::uint64_t size,
                                std::size_t padding) const {
  if (!fits(offset, size, source.size()))
    reject_truncated(source.size(), checked_add(offset, size));
  if (size > limits().max_header_bytes) {
    fail(ErrorKind::limit, "the header has {} bytes; the limit is {}", size,
         limits().max_header_bytes);
  }
  if (padding == 0) return io::fetch(source, offset, size);
  const io::Block block = io::allocate(size + padding);
  source.read(offset, block.bytes().first(size));
  std::ranges::fill(block.bytes().last(padding), std::byte{0});
  return block.buffer();
}

void ReadContext::add(Archive& archive, std::string name, Tensor tensor) const {
  if (tensor.shape().size() > limits().max_rank) {
    throw Error(ErrorKind::limit, fmt::format("it has {} axes; the limit is {}",
                                              tensor.shape().size(), limits().max_rank))
        .in_tensor(name);
  }
  if (archive.size() >= limits().max_tensors) {
    fail(ErrorKind::limit, "there are more tensors than the limit of {}", limits().max_tensors);
  }
  archive.add(std::move(name), std::move(tensor));
}

void InputFile::require_holdable(std::uint64_t elements) const {
  // An element takes up to 64 bytes on the way. Real indices do not deflate to 16 elements a byte.
  if (elements / 16 > source_->size() && elements > limits().max_header_bytes / 64) {
    fail(ErrorKind::limit,
         "opening it would hold {} elements in memory, more than a header may; the limit is {}",
         elements, limits().max_header_bytes);
  }
}

void ReadContext::warn(std::string_view message) const {
  if (options_.strict) fail_strict(std::string(message));
  tenfold::warn(options_.execution,
                label_.empty() ? std::string(message) : fmt::format("{}: {}", label_, message));
}

void write_with_header(io::Sink& sink, io::Job& job, std::string_view header, const FillIn& fill_in,
                       const std::function<void()>& write_tensors) {
  fill_in ? sink.write_draft(header) : sink.write(header);
  write_tensors();
  if (!fill_in) return;
  std::string filled(header);
  fill_in(filled, job);
  sink.patch(filled);
}

std::uint64_t FilePlan::total_work() const {
  std::uint64_t total = work;
  for (const FilePlan& sidecar : sidecars) total += sidecar.work;
  return total;
}

Objection objection_to_type(const Tensor& tensor) {
  if (is_meta(tensor)) return {"a tensor from torch's meta device, which has no data"};
  Objection objection{is_dense(tensor) ? describe_type(tensor.parts()[0])
                                       : "the layout " + quote(tensor.layout())};
  if (is_sparse(tensor)) objection.remedy = {"densify", "true"};
  if (is_quantized(tensor)) objection.remedy = {"dequantize", "true"};
  if (is_dense(tensor) && is_floating(tensor.dtype())) objection.remedy = {"dtype", "float32"};
  return objection;
}

std::vector<std::pair<std::string, std::string>> metadata_as_text(
    const Attributes& metadata, std::vector<std::string>& losses) {
  std::vector<std::pair<std::string, std::string>> fields;
  std::vector<std::string> retyped;
  std::vector<std::string> dropped;
  for (const auto& [key, value] : metadata) {
    if (!is_utf8(key)) {
      dropped.push_back(key);
      continue;
    }
    const bool is_text = value.kind() == Value::Kind::string && is_utf8(value.as_string());
    if (!is_text) retyped.push_back(key);
    fields.emplace_back(key, is_text ? value.as_string() : to_json(value));
  }
  if (!retyped.empty())
    losses.push_back("the types of metadata, which becomes JSON text: " + quote_some(retyped));
  if (!dropped.empty())
    losses.push_back("metadata keys that are not UTF-8: " + quote_some(dropped));
  return fields;
}

}  // namespace tenfold::formats
