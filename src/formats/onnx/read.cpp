// A model's tensors are spread through its protobuf: in initializers, in nodes' attributes, in the
// subgraphs of nodes such as If and Loop, in functions and in training graphs. The scanner descends
// through just those messages, and records each tensor as a `Site` and the messages around it as
// `Branch`es, which rewrite.cpp follows later. The archive lists initializers, the values of
// Constant nodes, and the default values of functions' attributes. A file may also be one
// TensorProto alone.

#include <algorithm>

#include "codecs/digest.h"
#include "core/fail.h"
#include "formats/onnx/model.h"
#include "formats/onnx/onnx.h"
#include "formats/onnx/weights_only.h"
#include "model/layout.h"

namespace tenfold::formats::onnx {
namespace {

enum class Content : std::uint8_t { other, model, tensor };

/// Tells a ModelProto from a TensorProto, neither of which has a magic number. After any fields
/// numbered 1 (ir_version or dims), a tensor has its data_type, a small varint.
Content classify(const InputFile& file) {
  WireReader wire(make_source({file.head(), nullptr}));
  try {
    const Field first = wire.field_at(0);
    Field next = first;
    while (next.number == 1) next = wire.field_at(next.end);
    if (next.number == tensor::data_type && next.type == WireType::varint && next.value - 1 < 100)
      return Content::tensor;
    const bool has_version =
        first.number == model::ir_version && first.type == WireType::varint && first.value < 100;
    if (has_version ? next.number <= model::functions
                    : next.is_message(model::graph) && next.begin == 0 &&
                          file.name().extension() == ".onnx")
      return Content::model;
  } catch (const Error&) {
    return Content::other;
  }
  return Content::other;
}

/// Finds every tensor in a model.
class Scanner {
 public:
  Scanner(const InputFile& file, Model& model)
      : file_(file), wire_(file.source()), tensors_(wire_, file.folder()), model_(model) {}

  void scan() {
    bool has_graph = false;
    model_.root = branch_of(wire_.whole(), [&](const Field& field) -> Found {
                    has_graph |= field.is_message(model::graph);
                    is_under_main_graph_ = field.is_message(model::graph);
                    // The main graph is always a branch, since new tensors go there.
                    if (field.is_message(model::graph))
                      return scan_graph(field, "").value_or(Branch{field});
                    if (field.is_message(model::training_info)) return scan_training(field);
                    if (field.is_message(model::functions)) return scan_function(field);
                    if (field.is_message(model::metadata_props)) {
                      auto [key, value] = read_entry(wire_, field);
                      model_.metadata.set(std::move(key), std::move(value));
                    }
                    return {};
                  }).value_or(Branch{});
    if (!has_graph)
      reject("it has no ONNX graph; an incomplete download, or one of TensorFlow's files?");
    model_.checks = std::move(tensors_.checks());
    for (const auto& [location, open] : tensors_.files()) model_.siblings.push_back({open});
    model_.is_weights_only = is_weights_only(wire_);
  }

 private:
  using Found = std::optional<Branch>;

  template <class Visit>
  Found branch_of(const Field& message, Visit visit) {
    if (++depth_ > file_.limits().max_nesting)
      fail(ErrorKind::limit, "messages are nested deeper than {} levels", depth_ - 1);
    Branch branch{message};
    wire_.for_each(message, [&](const Field& field) {
      if (Found child = visit(field)) branch.children.push_back(*std::move(child));
    });
    --depth_;
    return branch.children.empty() ? Found() : std::move(branch);
  }

  Found add(const Field& field, Site site) {
    site.is_under_main_graph = is_under_main_graph_;
    model_.sites.push_back(std::move(site));
    return Branch{field, {}, model_.sites.size() - 1};
  }

  Found add_tensor(const Field& field, bool is_sparse, bool is_initializer,
                   std::optional<std::string> name, const std::string& scope) {
    StoredTensor stored = is_sparse ? tensors_.read_sparse(field) : tensors_.read_dense(field);
    if (is_initializer) name = stored.name;
    return add(field, {is_sparse ? Site::Kind::sparse : Site::Kind::dense, std::move(stored),
                       is_initializer, std::move(name), scope});
  }

  Found scan_graph(const Field& graph, const std::string& scope) {
    std::size_t nodes = 0;
    return branch_of(graph, [&](const Field& field) -> Found {
      if (field.is_message(graph::node)) return scan_node(field, scope, nodes++);
      if (field.is_message(graph::initializer)) return add_tensor(field, false, true, {}, scope);
      if (field.is_message(graph::sparse_initializer))
        return add_tensor(field, true, true, {}, scope);
      if (field.is_message(graph::input) || field.is_message(graph::output))
        model_.used.insert(text_field(wire_, field, value_info::name));
      return {};
    });
  }

  Found scan_training(const Field& info) {
    return branch_of(info, [&](const Field& field) -> Found {
      if (field.is_message(training::initialization))
        return scan_graph(field, "training/initialization/");
      return field.is_message(training::algorithm) ? scan_graph(field, "training/algorithm/")
                                                   : Found();
    });
  }

  Found scan_function(const Field& function) {
    const std::string scope = text_field(wire_, function, function::name) + '/';
    std::size_t nodes = 0;
    return branch_of(function, [&](const Field& field) -> Found {
      if (field.is_message(function::node)) return scan_node(field, scope, nodes++);
      if (!field.is_message(function::attribute_proto)) return {};
      return scan_attribute(field, scope, scope, scope + text_field(wire_, field, attribute::name));
    });
  }

  Found scan_node(const Field& node, const std::string& scope, std::size_t position) {
    model_.description = "the ONNX graph";
    const std::string type = text_field(wire_, node, node::op_type);
    const std::string name = text_field(wire_, node, node::name);
    const auto constant =
        type == "Constant" ? std::optional(text_field(wire_, node, node::output)) : std::nullopt;
    return branch_of(node, [&](const Field& field) -> Found {
      if (field.is_message(node::input)) model_.used.insert(wire_.text(field));
      if (field.is_message(node::output)) model_.produced.insert(wire_.text(field));
      if (!field.is_message(node::attribute)) return {};
      if (Found plain = constant ? scan_plain_value(field, *constant, scope) : Found())
        return plain;
      return scan_attribute(
          field, scope, scope + (name.empty() ? fmt::format("{}_{}", type, position) : name) + '/',
          constant);
    });
  }

  /// Finds the tensors and subgraphs in an attribute. An attribute that is one tensor is listed in
  /// the archive as `name`, if that is given. The scopes of its subgraphs start with `owner`.
  Found scan_attribute(const Field& proto, const std::string& scope, const std::string& owner,
                       const std::optional<std::string>& name) {
    const std::string path = owner + text_field(wire_, proto, attribute::name);
    std::size_t graphs = 0;
    return branch_of(proto, [&](const Field& field) -> Found {
      if (field.is_message(attribute::t)) return add_tensor(field, false, false, name, scope);
      if (field.is_message(attribute::sparse_tensor))
        return add_tensor(field, true, false, name, scope);
      if (field.is_message(attribute::tensors)) return add_tensor(field, false, false, {}, scope);
      if (field.is_message(attribute::sparse_tensors))
        return add_tensor(field, true, false, {}, scope);
      if (field.is_message(attribute::g)) return scan_graph(field, path + '/');
      return field.is_message(attribute::graphs)
                 ? scan_graph(field, fmt::format("{}.{}/", path, graphs++))
                 : Found();
    });
  }

  Found scan_plain_value(const Field& proto, const std::string& name, const std::string& scope) {
    struct Form {
      std::string_view attribute;
      std::uint64_t number;
      DType dtype;
    };
    static constexpr auto forms = std::to_array<Form>({
        {"value_float", attribute::f, DType::float32},
        {"value_floats", attribute::floats, DType::float32},
        {"value_int", attribute::i, DType::int64},
        {"value_ints", attribute::ints, DType::int64},
        {"value_string", attribute::s, DType::string},
        {"value_strings", attribute::strings, DType::string},
    });
    const auto* form =
        std::ranges::find(forms, text_field(wire_, proto, attribute::name), &Form::attribute);
    if (form == forms.end() || !text_field(wire_, proto, attribute::ref_attr_name).empty())
      return {};
    auto fields = wire_.fields(proto);
    std::erase_if(fields, [&](const Field& field) { return field.number != form->number; });
    const Part part = tensors_.read_typed(
        fields, *std::ranges::find(element_types, form->dtype, &ElementType::dtype));
    const std::uint64_t count = form->dtype == DType::string
                                    ? fields.size()
                                    : part.source->size() * 8 / bit_width(form->dtype);
    const Tensor tensor = in_tensor(name, [&] {
      if (form->attribute.ends_with('s')) return Tensor({count}, part);
      // A writer may leave out a field that is zero or empty.
      if (count != 0) return Tensor({}, part);
      return form->dtype == DType::string ? Tensor::from_strings({""}, {})
                                          : Tensor::from_vector<int>({0}, {}).astype(form->dtype);
    });
    return add(proto, {Site::Kind::attribute, {"", tensor}, false, name, scope});
  }

  const InputFile& file_;
  WireReader wire_;
  TensorReader tensors_;
  Model& model_;
  std::uint64_t depth_ = 0;
  bool is_under_main_graph_ = false;
};

/// Whether a second definition of a name only repeats the first, as some exporters leave them.
bool is_repeat(const Tensor& first, const Tensor& second) {
  const auto digest = [](const Tensor& tensor) {
    return codecs::digest_of(*tensor.parts()[0].source, codecs::Algorithm::sha256);
  };
  if (!is_dense(first) || !is_dense(second) || first.dtype() != second.dtype() ||
      first.shape() != second.shape())
    return false;
  return first.dtype() == DType::string ? first.strings() == second.strings()
                                        : digest(first) == digest(second);
}

Archive read_model(const InputFile& file) {
  const auto model = std::make_shared<Model>();
  model->format = format_id;
  model->source = file.source();
  Scanner(file, *model).scan();

  // Subgraphs and functions may reuse a name. The main graph's tensor then keeps the plain name,
  // and the others get their scope as a prefix.
  std::map<std::string, std::size_t> uses;
  for (const Site& site : model->sites) {
    if (site.name) ++uses[*site.name];
  }
  Archive archive;
  std::map<std::string, std::size_t> copies;
  for (Site& site : model->sites) {
    if (!site.name) continue;
    const std::string plain = *site.name;
    const std::string wanted = uses[plain] > 1 ? site.scope + plain : plain;
    std::string name = wanted;
    while (!site.scope.empty() && archive.contains(name))
      name = fmt::format("{}#{}", wanted, 1 + ++copies[wanted]);
    if (const Tensor* first = archive.find(name); first == nullptr) {
      file.add(archive, name, site.stored.tensor);
    } else if (!is_repeat(*first, site.stored.tensor)) {
      throw Error(ErrorKind::invalid_file, "the graph defines it twice, with different values")
          .in_tensor(name);
    }
    for (const std::size_t check : site.stored.checks) model->checks[check].tensors.push_back(name);
    site.name = name;
  }
  archive.metadata() = model->metadata;
  archive.set_payload(model);
  return archive;
}

Archive read_tensor(const InputFile& file) {
  WireReader wire(file.source());
  TensorReader reader(wire, file.folder());
  const StoredTensor stored = reader.read_dense(wire.whole());
  const std::string name = stored.name.empty() ? file.stem() : stored.name;
  Archive archive;
  file.add(archive, name, stored.tensor);
  const auto payload = std::make_shared<Payload>();
  payload->checks = std::move(reader.checks());
  for (auto& check : payload->checks) check.tensors = {name};
  archive.set_payload(payload);
  return archive;
}

}  // namespace

bool detect(const InputFile& file) { return classify(file) != Content::other; }

Archive read(const InputFile& file) {
  return classify(file) == Content::model ? read_model(file) : read_tensor(file);
}

}  // namespace tenfold::formats::onnx
