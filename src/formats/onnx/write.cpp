// A file is one of three things: a single TensorProto if its name ends in .pb, the model that the
// archive was read from with its tensors replaced (rewrite.cpp), or a new model with only weights
// (weights_only.cpp). Large tensors may go to a sidecar of external data, which is also the default
// once a model passes protobuf's limit of 2 GiB. The message holds the sidecar's name, which may be
// an interim one, so it is encoded once for the plan and again for each write.

#include <algorithm>
#include <map>

#include "core/fail.h"
#include "core/text.h"
#include "formats/onnx/onnx.h"
#include "formats/onnx/rewrite.h"
#include "formats/onnx/weights_only.h"
#include "io/stream.h"
#include "model/layout.h"

namespace tenfold::formats::onnx {
namespace {

constexpr std::uint64_t largest_protobuf = (std::uint64_t{1} << 31) - 1;

/// Writes the source of each piece or blob, after whatever `lead_in` writes for it.
template <class Item, class LeadIn>
void write_sources(std::span<const Item> items, const LeadIn& lead_in, io::Sink& sink,
                   io::Job& job) {
  std::vector<io::Input> inputs;
  inputs.reserve(items.size());
  for (const Item& item : items) {
    inputs.push_back({item.source});
    if (item.tensor != nullptr) inputs.back().tensor = *item.tensor;
  }
  io::stream(inputs, {.begin = [&](std::size_t i) { lead_in(items[i]); }, .sink = &sink}, job);
}

/// Writes the message. Its metadata comes before or after all the tensors, so `fill_in` is applied
/// only to the first and the last piece.
void write_message(const Message& message, const FillIn& fill_in, io::Sink& sink, io::Job& job) {
  const std::span pieces(message.pieces());
  const auto lead_in = [&](const auto& piece) {
    if (&piece != pieces.data()) sink.write(piece.bytes);
  };
  if (pieces.size() > 1) {
    write_with_header(sink, job, pieces[0].bytes, fill_in,
                      [&] { write_sources(pieces.first(pieces.size() - 1), lead_in, sink, job); });
  }
  std::string last = pieces.back().bytes;
  if (fill_in) fill_in(last, job);
  sink.write(last);
}

Message encode(const Archive& archive, bool as_tensor, TensorWriter& tensors,
               std::vector<std::string>& losses) {
  if (!as_tensor) {
    const auto* model = payload_as<Model>(archive);
    return model != nullptr && !model->is_weights_only ? rewrite(*model, archive, tensors, losses)
                                                       : weights_only(archive, tensors, losses);
  }
  if (archive.size() != 1 || !is_dense(archive.begin()->tensor) ||
      !type_code(archive.begin()->tensor.parts()[0])) {
    throw Error(ErrorKind::loss, "a .pb holds exactly one dense tensor")
        .suggest("; pick one with {}, or write .onnx", {{"include"}});
  }
  if (!archive.metadata().empty()) losses.emplace_back("metadata in a .pb");
  if (const auto* model = payload_as<Model>(archive);
      model != nullptr && !model->description.empty())
    losses.emplace_back("the graph in a .pb");
  const auto& [name, tensor] = *archive.begin();
  return tensors.dense(name, tensor, &name, true);
}

FilePlan plan_data(const TensorWriter& tensors, std::string name) {
  FilePlan data{
      .size = tensors.external_size(), .work = tensors.external_size(), .name = std::move(name)};
  data.write = [blobs = tensors.blobs()](io::Sink& sink, io::Job& job, FilePlan::Names) {
    write_sources(std::span(blobs), [&](const auto& blob) { sink.pad_to(blob.offset); }, sink, job);
  };
  return data;
}

/// Lists each tensor in the plan of the file that holds it. A tensor that is copied along with its
/// old proto gets no offset.
void place_tensors(const Archive& archive, const Message& message, const TensorWriter& tensors,
                   FilePlan& plan) {
  std::map<std::string_view, std::pair<FilePlan*, std::optional<std::uint64_t>>> places;
  std::uint64_t offset = 0;
  for (const auto& piece : message.pieces()) {
    offset += piece.bytes.size();
    if (piece.tensor != nullptr) places[*piece.tensor] = {&plan, offset};
    if (piece.source) offset += piece.source->size();
  }
  for (const auto& blob : tensors.blobs()) {
    if (blob.tensor != nullptr) places[*blob.tensor] = {plan.sidecars.data(), blob.offset};
  }
  for (const auto& entry : archive) {
    const auto [file, at] = places[entry.name];
    (file != nullptr ? *file : plan).tensors.push_back({&entry, at});
  }
}

bool wants_external_data(const Archive& archive, const OutputFile& file) {
  if (file.options.external_data) return *file.options.external_data;
  const auto* model = payload_as<Model>(archive);
  return !file.name.empty() &&
         (file.options.align != 0 ||
          (model != nullptr && std::ranges::any_of(model->sites, [](const Site& site) {
             return site.stored.is_external;
           })));
}

FilePlan plan_with(const Archive& archive, const OutputFile& file, bool external) {
  const bool as_tensor = lowercase(file.name.extension().native()) == ".pb";
  const std::uint64_t alignment = file.options.align != 0 ? file.options.align : 4096;
  const std::string location = external ? file.name.native() + ".data" : "";
  FilePlan plan;
  TensorWriter tensors(location, alignment);
  const Message message = encode(archive, as_tensor, tensors, plan.losses);
  plan.size = plan.work = message.size();
  if (!tensors.blobs().empty()) plan.sidecars.push_back(plan_data(tensors, location));
  place_tensors(archive, message, tensors, plan);
  plan.write = [&archive, as_tensor, alignment, fill_in = file.fill_in](
                   io::Sink& sink, io::Job& job, FilePlan::Names names) {
    TensorWriter again(names.empty() ? "" : names[0], alignment);
    std::vector<std::string> reported;
    write_message(encode(archive, as_tensor, again, reported), fill_in, sink, job);
  };
  return plan;
}

}  // namespace

std::optional<Objection> objection_to(std::string_view name, const Tensor& tensor) {
  if (name.empty() || !is_utf8(name)) return Objection{"names that are empty or not UTF-8"};
  if (!is_dense(tensor) && !is_sparse(tensor)) return objection_to_type(tensor);
  const Part& part = tensor.part(is_dense(tensor) ? "data" : "values");
  if (type_code(part) || (part.opaque && part.opaque->format == format_id)) return std::nullopt;
  return Objection{describe_type(part)};
}

FilePlan plan(const Archive& archive, const OutputFile& file) {
  FilePlan plan = plan_with(archive, file, wants_external_data(archive, file));
  if (plan.work > largest_protobuf && !file.options.external_data.has_value())
    plan = plan_with(archive, file, true);
  if (plan.work > largest_protobuf) {
    throw make_error(ErrorKind::loss, "the model would have {}, and a protobuf can have 2 GiB",
                     format_size(plan.work))
        .suggest("; pass {}", {{"external_data", "true"}});
  }
  std::vector<std::string> annotated;
  for (const auto& [name, tensor] : archive) {
    const Value* doc = tensor.attributes().find("doc_string");
    if (tensor.attributes().size() >
        (doc != nullptr && doc->kind() == Value::Kind::string ? 1U : 0U))
      annotated.push_back(name);
  }
  if (!annotated.empty())
    plan.losses.push_back("attributes other than doc_string, as in " + quote_some(annotated));
  return plan;
}

}  // namespace tenfold::formats::onnx
