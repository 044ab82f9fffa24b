#include "formats/onnx/rewrite.h"

#include <algorithm>

#include "core/fail.h"
#include "io/source.h"
#include "model/layout.h"

namespace tenfold::formats::onnx {
namespace {

void add_initializer(Message& graph, const Archive::Entry& entry, TensorWriter& tensors) {
  in_tensor(entry.name, [&] {
    if (is_sparse(entry.tensor)) {
      graph.message(graph::sparse_initializer,
                    tensors.sparse(entry.name, entry.tensor, &entry.name));
    } else if (!type_code(entry.tensor.parts()[0])) {
      fail(ErrorKind::loss, "{} can only stay where it was in its model; pass --exclude",
           describe_type(entry.tensor.parts()[0]));
    } else {
      graph.message(graph::initializer, tensors.dense(entry.name, entry.tensor, &entry.name, true));
    }
  });
}

/// ONNX Runtime does not load a graph that has no outputs.
void add_output(Message& graph, const Archive::Entry& entry) {
  Message shape;
  for (const std::uint64_t length : entry.tensor.shape())
    shape.message(type_proto::dim, Message().varint(type_proto::dim_value, length));
  Message type;
  type.varint(type_proto::elem_type, type_code(entry.tensor.parts()[0]).value_or(0))
      .message(type_proto::shape, shape);
  graph.message(graph::output,
                Message()
                    .text(value_info::name, entry.name)
                    .message(value_info::type, Message().message(type_proto::tensor_type, type)));
}

void add_metadata(Message& proto, const Archive& archive, std::vector<std::string>& losses) {
  for (const auto& [key, text] : metadata_as_text(archive.metadata(), losses))
    proto.message(model::metadata_props, entry_of(key, text));
}

class Rewriter {
 public:
  Rewriter(const Model& model, const Archive& archive, TensorWriter& tensors)
      : model_(model), archive_(archive), tensors_(tensors), wire_(model.source) {
    for (const Site& site : model.sites) {
      if (current(site) != nullptr && site.name) placed_.insert(*site.name);
    }
  }

  Message whole(std::vector<std::string>& losses) {
    const bool same_metadata = archive_.metadata() == model_.metadata;
    Message proto;
    auto child = model_.root.children.begin();
    wire_.for_each(wire_.whole(), [&](const Field& field) {
      if (child != model_.root.children.end() && child->field.begin == field.begin) {
        Message content = content_of(*child++);
        if (field.number == model::graph) add_new_tensors(content);
        proto.message(field.number, content);
      } else if (same_metadata || field.number != model::metadata_props) {
        copy(proto, field.begin, field.end);
      }
    });
    if (!same_metadata) add_metadata(proto, archive_, losses);
    return proto;
  }

 private:
  /// The tensor for a site; null if an unused initializer is gone, or has changed too much to stay.
  const Tensor* current(const Site& site) const {
    const Tensor& old = site.stored.tensor;
    if (!site.name) return &old;
    const Tensor* now = archive_.find(*site.name);
    if (now != nullptr && now->dtype() == old.dtype() && now->shape() == old.shape()) return now;
    if (site.is_initializer && !model_.used.contains(site.stored.name)) return nullptr;
    const std::string fault = now == nullptr ? "be dropped or renamed"
                                             : fmt::format("become {}{}", to_string(now->dtype()),
                                                           to_string(now->shape()));
    throw Error(
        ErrorKind::loss,
        fmt::format(
            "the ONNX graph uses it as {}{}, so it cannot {}; write another format to change it",
            to_string(old.dtype()), to_string(old.shape()), fault))
        .in_tensor(*site.name);
  }

  void copy(Message& out, std::uint64_t begin, std::uint64_t end) const {
    if (begin != end) out.splice(io::subrange(model_.source, begin, end - begin));
  }

  Message content_of(const Branch& branch) {
    Message content;
    std::uint64_t at = branch.field.content;
    for (const Branch& child : branch.children) {
      copy(content, std::exchange(at, child.field.end), child.field.begin);
      if (child.site) {
        add_site(content, child.field, model_.sites[*child.site]);
      } else {
        content.message(child.field.number, content_of(child));
      }
    }
    copy(content, at, branch.field.end);
    return content;
  }

  void add_site(Message& parent, const Field& field, const Site& site) {
    const Tensor* now = current(site);
    if (now == nullptr) return;
    const std::string* label = site.name ? &*site.name : nullptr;
    const bool may_move_out =
        site.kind == Site::Kind::dense && (site.is_initializer || site.scope.empty());
    const bool is_same = now->parts().data() == site.stored.tensor.parts().data();
    if (is_same && !site.stored.is_external && !(may_move_out && tensors_.moves_out(*now))) {
      copy(parent, field.begin, field.end);
    } else if (site.kind == Site::Kind::sparse) {
      if (!is_sparse(*now))
        throw Error(ErrorKind::loss,
                    "the ONNX model has it as a sparse tensor, so it must stay one")
            .in_tensor(site.name.value_or(""));
      parent.message(field.number, tensors_.sparse(site.stored.name, *now, label));
    } else if (site.kind == Site::Kind::attribute) {
      constexpr std::uint64_t tensor_type = 4;
      parent.message(field.number,
                     Message()
                         .text(attribute::name, "value")
                         .message(attribute::t, tensors_.dense("", now->densify(), label, false))
                         .varint(attribute::type, tensor_type));
    } else {
      parent.message(field.number, with_new_data(field, now->densify(), label, may_move_out));
    }
  }

  Message with_new_data(const Field& proto, const Tensor& tensor, const std::string* label,
                        bool may_move_out) {
    Message content;
    wire_.for_each(proto, [&](const Field& field) {
      if (!is_data_field(field.number)) copy(content, field.begin, field.end);
    });
    tensors_.add_data(content, tensor, label, may_move_out);
    return content;
  }

  void add_new_tensors(Message& graph) {
    for (const auto& entry : archive_) {
      if (!placed_.insert(entry.name).second) continue;
      if (model_.produced.contains(entry.name))
        throw Error(ErrorKind::loss, "a node of the ONNX graph has an output of this name")
            .in_tensor(entry.name);
      add_initializer(graph, entry, tensors_);
    }
  }

  const Model& model_;
  const Archive& archive_;
  TensorWriter& tensors_;
  WireReader wire_;
  std::set<std::string> placed_;
};

}  // namespace

Message rewrite(const Model& model, const Archive& archive, TensorWriter& tensors,
                std::vector<std::string>& losses) {
  return Rewriter(model, archive, tensors).whole(losses);
}

Message weights_only(const Archive& archive, TensorWriter& tensors,
                     std::vector<std::string>& losses) {
  Message graph;
  graph.text(graph::name, "weights");
  std::uint64_t ir_version = element_types[0].ir_version;
  for (const auto& entry : archive) {
    add_initializer(graph, entry, tensors);
    if (is_dense(entry.tensor)) add_output(graph, entry);
    const auto* type = std::ranges::find(element_types, entry.tensor.dtype(), &ElementType::dtype);
    if (type != element_types.end()) ir_version = std::max(ir_version, type->ir_version);
  }
  constexpr std::uint64_t opset_of_ir_8 = 17;
  Message proto;
  proto.varint(model::ir_version, ir_version)
      .text(model::producer_name, our_producer_name)
      .message(model::opset_import, Message().varint(opset::version, opset_of_ir_8));
  add_metadata(proto, archive, losses);
  // With the graph last, no truncation of the file is a model.
  return proto.message(model::graph, graph);
}

}  // namespace tenfold::formats::onnx
