// Writes the zip layout of torch.save: data.pkl, the byte order, a version, and one aligned,
// uncompressed member for each storage. The pickle is built in memory from a tree: the archive's
// own if it has one, else the flat dict that it was read from if that still has every name, else a
// new flat dict. The storages are streamed when the plan is written.

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "codecs/zip_writer.h"
#include "core/checked.h"
#include "core/dtype.h"
#include "core/text.h"
#include "formats/torch/tensor_writer.h"
#include "formats/torch/torch.h"
#include "model/layout.h"
#include "model/records.h"

namespace tenfold::formats::torch {
namespace {

/// Pickles a tree. Whatever the tree holds, the pickle names only globals that `torch.load` allows
/// with `weights_only`.
class TreeWriter {
 public:
  TreeWriter(const Archive& archive, bool keeps_strides) : tensors_(out_, keeps_strides) {
    for (const auto& entry : archive) entries_.emplace(entry.name, Placed{&entry});
  }

  std::string pickle(const Node& tree) {
    write(tree);
    return out_.finish();
  }

  const std::vector<io::Input>& storages() const { return tensors_.storages(); }
  std::optional<std::size_t> storage_of(std::string_view name) const {
    return entries_.at(name).storage;
  }

 private:
  using Op = codecs::pickle::Op;
  using Kind = Node::Kind;

  struct Placed {
    const Archive::Entry* entry;
    std::optional<std::size_t> storage{};
  };

  void write(const Node& node) {
    const auto items = [&] {
      for (const Node& item : node.items) write(item);
    };
    const auto fill = [&](Op adding) {
      if (node.items.empty()) return;
      out_.op(Op::mark);
      items();
      out_.op(adding);
    };
    const auto as = [&](Op empty, Op adding) {
      out_.op(empty);
      fill(adding);
    };
    switch (node.kind) {
      case Kind::list:
        return as(Op::empty_list, Op::appends);
      case Kind::dict:
        return as(Op::empty_dict, Op::setitems);
      case Kind::tuple:
        return out_.tuple(items);
      case Kind::set:
        return out_.call("__builtin__ set", [&] { as(Op::empty_list, Op::appends); });
      case Kind::size:
        return out_.call("torch Size", [&] { out_.tuple(items); });
      case Kind::complex:
        return out_.call("__builtin__ complex", items);
      case Kind::counter:
        return out_.call("collections Counter", [&] { as(Op::empty_dict, Op::setitems); });
      case Kind::device:
        return out_.call("torch device", items);
      case Kind::ordered:
        out_.call("collections OrderedDict", [] {});
        return fill(Op::setitems);
      case Kind::state:
        items();
        return out_.op(Op::build);
      case Kind::object:
        return write(node.items[1]);
      case Kind::integer:
        return out_.long_integer(from_hex(node.text()).value_or(Value::Bytes()));
      case Kind::dtype:
        return type_named(node.text()) != nullptr ? out_.global("torch " + node.text()) : items();
      default:
        return node.is_tensor() ? tensor(node) : out_.scalar(node.scalar());
    }
  }

  void tensor(const Node& node) {
    Placed& placed = entries_.at(node.text());
    const auto& [name, tensor] = *placed.entry;
    const auto data = [&] {
      in_tensor(name, [&] { tensors_.write(name, tensor); });
      placed.storage = tensors_.last_storage();
    };
    if (node.kind != Kind::parameter && node.kind != Kind::frozen) return data();
    out_.call("torch._utils _rebuild_parameter", [&] {
      data();
      out_.scalar(node.kind == Kind::parameter && !is_quantized(tensor) &&
                  is_floating(component_type(tensor.dtype())));
      out_.call("collections OrderedDict", [] {});
    });
  }

  codecs::pickle::Writer out_;
  TensorWriter tensors_;
  std::unordered_map<std::string_view, Placed> entries_;
};

/// Throws if a tensor's name differs from its path in the tree. A pickle stores only the path, so a
/// tree that was edited by hand would otherwise rename the tensor.
void require_names_as_places(const Node& node, const std::string& prefix) {
  if (node.is_tensor() && !prefix.empty() && node.text() + '.' != prefix) {
    reject_tree(fmt::format("it has {} in the place of {}", quote(node.text()),
                            quote(std::string_view(prefix).substr(0, prefix.size() - 1))));
  }
  const bool is_wrapper = node.kind == Node::Kind::state || node.kind == Node::Kind::object;
  for (std::size_t i = node.is_dict() ? 1 : 0; i < node.items.size();
       i += node.is_dict() ? 2U : 1U) {
    // Only string and integer keys are checked. Others, such as floats, have several spellings.
    const Value::Kind kind = node.is_dict() ? node.items[i - 1].value.kind() : Value::Kind::integer;
    if (node.items[i].items.empty() ||
        (kind != Value::Kind::string && kind != Value::Kind::integer))
      continue;
    const std::string key = node.is_dict() ? name_of_key(node.items[i - 1]) : std::to_string(i);
    require_names_as_places(node.items[i], is_wrapper ? prefix : prefix + key + '.');
  }
}

bool has_every_name(const Node& tree, const Archive& archive) {
  const auto is_kept = [&](const Node* leaf) { return archive.contains(leaf->text()); };
  return std::cmp_equal(
      std::ranges::count_if(find_nodes(tree, [](const Node& node) { return node.is_tensor(); }),
                            is_kept),
      archive.size());
}

}  // namespace

FilePlan plan(const Archive& archive, const OutputFile& file) {
  const auto* source = payload_as<Checkpoint>(archive);
  std::optional<Node> tree = fitted_tree(archive);
  if (tree) require_names_as_places(*tree, "");
  if (!tree && source != nullptr && source->flat && has_every_name(*source->flat, archive))
    tree = fit_tree(*source->flat, archive);
  if (!tree) tree = flat_tree(archive);

  FilePlan plan;
  std::vector<std::string> classes =
      source != nullptr ? std::vector<std::string>() : classes_in(*tree);
  if (!find_nodes(*tree, [](const Node& node) { return node.kind == Node::Kind::array; }).empty())
    classes.emplace_back("numpy.ndarray");
  if (!classes.empty()) plan.losses.push_back(describe_objects(classes));

  TreeWriter writer(archive, source != nullptr);
  const SourcePtr nothing = make_source({});
  std::vector<codecs::zip::Member> members{{"archive/data.pkl", writer.pickle(*tree), {nothing}},
                                           {"archive/byteorder", "little", {nothing}},
                                           {"archive/version", "3\n", {nothing}}};
  const std::size_t first_storage = members.size();
  for (const io::Input& storage : writer.storages()) {
    members.push_back(
        {fmt::format("archive/data/{}", members.size() - first_storage), "", storage});
    plan.work = checked_add(plan.work, storage.source->size());
  }
  constexpr std::uint64_t usual_alignment = 64;
  codecs::zip::Writer zip(std::move(members), codecs::zip::Method::stored,
                          std::max(file.options.align, usual_alignment));
  plan.size = zip.size();
  for (const auto& entry : archive) {
    const auto storage = writer.storage_of(entry.name);
    plan.tensors.push_back(
        {&entry, storage ? zip.body_offset(first_storage + *storage) : std::nullopt});
  }
  plan.write = [zip = std::move(zip)](io::Sink& sink, io::Job& job, FilePlan::Names) {
    zip.write(sink, job);
  };
  return plan;
}

}  // namespace tenfold::formats::torch
