// Writes a model again by splicing, so that fields we do not understand survive byte for byte. The
// rewriter follows the reader's tree of branches. It copies the bytes between branches from the old
// file, gives each enclosing message its new length, and encodes a site again only if its tensor
// has changed or its data is, or will be, external. Tensors with no site become new initializers of
// the main graph, and the IR version is raised if they need it.

#include "formats/onnx/rewrite.h"

#include <algorithm>

#include "core/fail.h"
#include "formats/onnx/weights_only.h"
#include "io/source.h"
#include "model/layout.h"

namespace tenfold::formats::onnx {
namespace {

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
    std::uint64_t ir_version = 0;
    for (const auto& [name, tensor] : archive_) {
      if (!placed_.contains(name)) ir_version = std::max(ir_version, ir_version_for(tensor));
    }
    Message proto;
    auto child = model_.root.children.begin();
    wire_.for_each(wire_.whole(), [&](const Field& field) {
      if (child != model_.root.children.end() && child->field.begin == field.begin) {
        Message content = content_of(*child++);
        if (field.number == model::graph) add_new_tensors(content);
        proto.message(field.number, content);
      } else if (field.number == model::ir_version && field.value < ir_version) {
        proto.varint(model::ir_version, ir_version);
      } else if (same_metadata || field.number != model::metadata_props) {
        copy(proto, field.begin, field.end);
      }
    });
    if (!same_metadata) add_metadata(proto, archive_, losses);
    return proto;
  }

 private:
  /// Returns the tensor to write at a site. If it is missing or has another type or shape, this
  /// returns null for an initializer that nothing uses, and throws for any other site.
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
    // onnx.load looks for external data only in these places.
    const bool may_move_out = site.kind == Site::Kind::dense && site.is_under_main_graph &&
                              (site.is_initializer || site.scope.empty());
    const Tensor& old = site.stored.tensor;
    const bool is_same = now->parts().data() == old.parts().data() || now->is_tied_to(old);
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
      if (model_.produced.contains(entry.name) || model_.used.contains(entry.name))
        throw Error(ErrorKind::loss, "the ONNX graph has an input or an output of this name")
            .in_tensor(entry.name);
      add_initializer(graph, entry, tensors_);
    }
  }

  const Model& model_;
  const Archive& archive_;
  TensorWriter& tensors_;
  WireReader wire_;
  /// The names of the archive's tensors that already have a place in the model.
  std::set<std::string> placed_;
};

}  // namespace

Message rewrite(const Model& model, const Archive& archive, TensorWriter& tensors,
                std::vector<std::string>& losses) {
  return Rewriter(model, archive, tensors).whole(losses);
}

}  // namespace tenfold::formats::onnx
