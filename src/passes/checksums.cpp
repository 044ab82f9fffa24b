#include "passes/checksums.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <random>

#include "codecs/digest.h"
#include "codecs/digest_recorder.h"
#include "codecs/json.h"
#include "core/dtype.h"
#include "core/fail.h"
#include "core/text.h"
#include "io/source.h"
#include "model/layout.h"
#include "model/payload.h"
#include "passes/pass.h"

namespace tenfold::passes {
namespace {

constexpr std::string_view label = "xxh3:";

/// Whether every format gives back the bytes that it was given.
bool takes_digest(const Tensor& tensor) {
  return layout_of(tensor).blocks != nullptr || (is_dense(tensor) && is_numeric(tensor.dtype()));
}

std::string type_and_shape(const Tensor& tensor) {
  return fmt::format("{}[{}]", is_dense(tensor) ? to_string(tensor.dtype()) : tensor.block_type(),
                     fmt::join(tensor.shape(), ", "));
}

/// For each tensor whose type or shape is not the recorded one, words that say so.
std::map<std::string, std::string> changed_shapes(const Archive& archive) {
  std::map<std::string, std::string> changes;
  const Value* text = archive.metadata().find(shapes_key);
  if (text == nullptr) return changes;
  const Value shapes = codecs::parse_json(text->as_string(), 1);
  for (const auto& [name, recorded] : shapes.as_map()) {
    const Tensor* tensor = archive.find(name.as_string());
    if (tensor != nullptr && type_and_shape(*tensor) != recorded.as_string())
      changes[name.as_string()] = fmt::format("it is {}, but the metadata records {}",
                                              type_and_shape(*tensor), quote(recorded.as_string()));
  }
  return changes;
}

Tensor with_source(const Tensor& tensor, SourcePtr source) {
  Part part = tensor.parts()[0];
  part.source = std::move(source);
  return {tensor.shape(), tensor.layout(), {std::move(part)}, tensor.attributes()};
}

/// Marks a source whose checksum came from the metadata.
class Recorded final : public io::Adapter {
 public:
  /// Unless `fault` is empty, the check fails with it whatever the bytes are.
  Recorded(const SourcePtr& stored, std::string digest, std::string fault)
      : Adapter(codecs::with_checksum(stored, codecs::Algorithm::xxh3, std::move(digest),
                                      "the metadata records")),
        stored_(stored),
        fault_(std::move(fault)) {}

  const SourcePtr& stored() const { return stored_; }

  void check() const override {
    stored_->check();
    try {
      if (!fault_.empty()) reject("{}", fault_);
      inner()->check();
    } catch (Error& error) {
      if (error.kind() == ErrorKind::invalid_file)
        error.suggest("; if the edit was yours, convert it with {}",
                      {{"meta", fmt::format("{}=", checksums_key)}});
      throw;
    }
  }

 private:
  /// Scattered reads are those of a slice. They add nothing to the digest, and stay one batch.
  void do_read_batch(std::span<const Request> requests) const override {
    (requests.size() > 1 ? stored_ : inner())->read(requests);
  }

  SourcePtr stored_;
  std::string fault_;
};

/// Digests that are not known until their tensors have been written. Each has a placeholder of its
/// own length: a random start, which no other text in a header will have, and then its number.
class PendingDigests {
 public:
  using Recorder = std::shared_ptr<codecs::DigestRecorder>;

  /// Returns the placeholder.
  std::string add(std::string tensor, Recorder recorder) {
    digests_.emplace_back(std::move(tensor), std::move(recorder));
    return fmt::format("{}{:0{}x}", start_, digests_.size() - 1, number_digits);
  }

  const Recorder& recorder(std::size_t number) const { return digests_[number].second; }

  void fill_in(std::string& header, io::Job& job) const {
    std::vector<char*> places;
    for (auto at = header.find(start_); at != std::string::npos; at = header.find(start_, at + 1))
      places.push_back(&header[at]);
    job.for_each(places.size(), [&](std::size_t i) {
      const std::string number(places[i] + start_.size(), number_digits);
      const auto& digest = digests_.at(std::stoul(number, nullptr, 16));
      std::ranges::copy(in_tensor(digest.first, [&] { return digest.second->finish(); }),
                        places[i] + label.size());
    });
  }

 private:
  static constexpr std::size_t number_digits = 8;

  std::string start_ = fmt::format("{}{:08x}", label, std::random_device()());
  std::vector<std::pair<std::string, Recorder>> digests_;
};

}  // namespace

Archive attach_checksums(Archive archive, const formats::InputFile& file) {
  const Value* text = archive.metadata().find(checksums_key);
  if (text == nullptr) return archive;
  std::vector<std::string> absent;
  try {
    const Value digests = codecs::parse_json(text->as_string(), 1);
    auto changes = changed_shapes(archive);
    for (const auto& [key, digest] : digests.as_map()) {
      const Tensor* tensor = archive.find(key.as_string());
      if (tensor == nullptr || !takes_digest(*tensor)) {
        absent.push_back(key.as_string());
      } else if (digest.as_string().starts_with(label)) {
        const std::string hex = printable(digest.as_string().substr(label.size(), 64));
        archive.replace(key.as_string(), with_source(*tensor, std::make_shared<Recorded>(
                                                                  tensor->parts()[0].source, hex,
                                                                  changes.contains(key.as_string())
                                                                      ? changes[key.as_string()]
                                                                      : "")));
      }
    }
  } catch (const Error& error) {
    reject("the metadata {} is damaged: {}", checksums_key, error.message());
  }
  if (!absent.empty()) {
    const std::string fault =
        "there are checksums for tensors that the file does not have: " + quote_some(absent);
    file.warn(fault);
    Payload::edit(archive).add_fault(fault);
  }
  archive.metadata().erase(checksums_key);
  archive.metadata().erase(shapes_key);
  Payload::edit(archive).had_checksums = true;
  return archive;
}

Archive forget_checksums(Archive archive) {
  return change_each_tensor(std::move(archive), [](const Archive::Entry& entry) {
    const Tensor& tensor = entry.tensor;
    const auto* recorded = takes_digest(tensor)
                               ? dynamic_cast<const Recorded*>(tensor.parts()[0].source.get())
                               : nullptr;
    return recorded != nullptr ? with_source(tensor, recorded->stored()) : tensor;
  });
}

void check_shared_checksums(const Archive& archive, const Execution& execution) {
  if (!archive.payload()) return;
  const auto is_saved = [&](const std::string& name) { return archive.contains(name); };
  std::vector<const Payload::Check*> checks;
  for (const Payload::Check& check : archive.payload()->checks) {
    if (!check.tensors.empty() && !check.covers_more &&
        std::ranges::all_of(check.tensors, is_saved))
      checks.push_back(&check);
  }
  const Execution quiet{.threads = execution.threads, .cancelled = execution.cancelled};
  io::Job(quiet, 0).for_each(checks.size(), [&](std::size_t i) {
    in_tensor(checks[i]->tensors[0], [&] { checks[i]->open()->check(); });
  });
}

Archive record_checksums(Archive archive, formats::FillIn& fill_in) {
  std::vector<io::Input> inputs;
  for (const auto& [name, tensor] : archive) {
    if (takes_digest(tensor) && is_utf8(name)) inputs.push_back({tensor.parts()[0].source, name});
  }
  // A format may write tensors of one storage only once, so they share a recorder.
  const auto first = io::first_of_same_storage(inputs);
  const auto pending = std::make_shared<PendingDigests>();
  Value::Map placeholders;
  Value::Map shapes;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const std::string name(inputs[i].tensor.value_or(""));
    const auto recorder = first[i] == i ? std::make_shared<codecs::DigestRecorder>(
                                              inputs[i].source, codecs::Algorithm::xxh3)
                                        : pending->recorder(first[i]);
    placeholders.emplace_back(name, pending->add(name, recorder));
    shapes.emplace_back(name, type_and_shape(archive.at(name)));
    if (inputs[i].source->size() != 0)
      archive.replace(name, with_source(archive.at(name), recorder->watch(inputs[i].source)));
  }
  archive.metadata().set(std::string(checksums_key), to_json(std::move(placeholders)));
  archive.metadata().set(std::string(shapes_key), to_json(std::move(shapes)));
  fill_in = [pending](std::string& header, io::Job& job) { pending->fill_in(header, job); };
  return archive;
}

}  // namespace tenfold::passes
