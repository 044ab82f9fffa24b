// Prints a tensor as NumPy would, reading only the elements that are shown. For a large tensor,
// `Printer` slices out the first and last few positions of each long axis. It formats all the
// elements together, so that they share a width, and then lays them out in nested brackets. The
// rest of the file parses expressions such as `name[0, 2:8]`.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <tenfold/show.h>

#include <algorithm>
#include <charconv>
#include <ranges>

#include "core/fail.h"
#include "core/nearest.h"
#include "core/text.h"
#include "model/layout.h"
#include "reports/numbers.h"
#include "reports/values.h"

namespace tenfold {
namespace {

// NumPy's defaults.
constexpr std::uint64_t most_shown_whole = 1000;
constexpr std::int64_t edge = 3;
constexpr std::size_t line_width = 75;

class Printer {
 public:
  explicit Printer(const Tensor& tensor)
      : shape_(tensor.shape()), is_summary_(tensor.size() > most_shown_whole) {
    std::uint64_t shown = 1;
    for (std::size_t axis = 0; axis < shape_.size(); ++axis)
      shown *= is_cut(axis) ? 2 * edge : shape_[axis];
    if (shown > 100'000)
      fail(ErrorKind::limit, "its edges alone are {} elements; show a slice of it", shown);
    std::vector<Tensor> pieces;
    collect(tensor, pieces);
    words_ = reports::format_elements(pieces, shape_.empty());
  }

  std::string print(std::size_t axis = 0) {
    if (axis == shape_.size()) return words_[next_++];
    const std::string indent(axis + 1, ' ');
    const bool is_row = axis + 1 == shape_.size();
    std::string text = "[";
    std::size_t column = axis + 1;
    for (std::uint64_t i = 0; i < (is_cut(axis) ? 2 * edge + 1 : shape_[axis]); ++i) {
      const std::string item = is_cut(axis) && i == edge ? "..." : print(axis + 1);
      if (i != 0 && !is_row) {
        text += std::string(shape_.size() - axis - 1, '\n') + indent;
      } else if (i != 0 && column + 1 + item.size() + shape_.size() > line_width) {
        text.erase(text.find_last_not_of(' ') + 1);
        text += '\n' + indent;
        column = indent.size();
      } else if (i != 0) {
        text += ' ';
        ++column;
      }
      text += item;
      column += item.size();
    }
    return text + ']';
  }

 private:
  bool is_cut(std::size_t axis) const { return is_summary_ && shape_[axis] > 2 * edge; }

  void collect(const Tensor& part, std::vector<Tensor>& pieces) const {
    const std::size_t axis = shape_.size() - part.shape().size();
    if (!is_summary_ || (axis + 1 == shape_.size() && !is_cut(axis))) return pieces.push_back(part);
    if (axis + 1 == shape_.size()) {
      pieces.push_back(part.slice({Slice{0, edge}}));
      return pieces.push_back(part.slice({Slice{-edge}}));
    }
    const auto length = static_cast<std::int64_t>(shape_[axis]);
    for (std::int64_t i = 0; i < length; i = is_cut(axis) && i + 1 == edge ? length - edge : i + 1)
      collect(part.slice({i}), pieces);
  }

  Shape shape_;
  bool is_summary_;
  std::vector<std::string> words_;
  std::size_t next_ = 0;
};

std::vector<std::string> split_at(std::string_view text, char separator) {
  std::vector<std::string> pieces;
  for (const auto piece : std::views::split(text, separator))
    pieces.emplace_back(piece.begin(), piece.end());
  return pieces;
}

Index parse_index(const std::string& text) {
  const auto refuse = [&] {
    fail(ErrorKind::invalid_argument,
         "{} is not an index; give integers, slices or ..., as in [0, 2:8:2]", quote(text));
  };
  std::vector<std::optional<std::int64_t>> numbers;
  for (const std::string_view field : split_at(text, ':')) {
    std::int64_t number = 0;
    const auto [end, status] = std::from_chars(field.begin(), field.end(), number);
    if (!field.empty() && (status != std::errc() || end != field.end())) refuse();
    numbers.push_back(field.empty() ? std::nullopt : std::optional(number));
  }
  if (numbers.empty() || numbers.size() > 3) refuse();
  if (numbers.size() == 1) return numbers[0].value_or(0);
  numbers.resize(3);
  return Slice{numbers[0], numbers[1], numbers[2].value_or(1)};
}

Tensor indexed(const Tensor& tensor, std::vector<std::string> fields) {
  if (is_nested(tensor) && !fields.empty()) {
    const auto count = static_cast<std::int64_t>(tensor.size());
    const Index index = parse_index(fields[0]);
    const auto* child = std::get_if<std::int64_t>(&index);
    if (child == nullptr || *child < -count || *child >= count)
      fail(ErrorKind::invalid_argument,
           "the first index of a nested tensor picks one of its {} children", count);
    return indexed(
        tensor.children()[static_cast<std::size_t>(*child < 0 ? *child + count : *child)],
        {fields.begin() + 1, fields.end()});
  }
  if (fields.empty()) return tensor;
  if (const auto dots = std::ranges::find(fields, "..."); dots != fields.end()) {
    const std::size_t skipped =
        tensor.shape().size() - std::min(tensor.shape().size(), fields.size() - 1);
    fields.insert(fields.erase(dots), skipped, ":");
  }
  std::vector<Index> indices;
  std::ranges::transform(fields, std::back_inserter(indices), parse_index);
  return logical_values(tensor).slice(indices);
}

}  // namespace

std::string show(const Tensor& tensor) {
  if (is_nested(tensor)) {
    std::vector<std::string> children;
    const std::span all = tensor.children();
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (i < edge || i + edge >= all.size()) children.push_back(show(all[i]));
      if (i == edge && all.size() > 2 * edge) children.emplace_back("...");
    }
    return fmt::to_string(fmt::join(children, "\n\n"));
  }
  const Tensor values = logical_values(tensor);
  if (values.dtype() != DType::string) fixed_width_part(values, "show");
  return values.size() == 0 ? "[]" : Printer(values).print();
}

std::string show(const Archive& archive, std::string_view expression) {
  if (!expression.empty() && !archive.contains(expression)) {
    if (auto value = reports::show_value(archive, std::string(expression)))
      return *std::move(value);
  }
  const std::size_t bracket = archive.contains(expression) || !expression.ends_with(']')
                                  ? std::string_view::npos
                                  : expression.rfind('[');
  std::string name(expression.substr(0, bracket));
  if (name.empty() && !archive.contains(name)) {
    if (archive.size() != 1)
      fail(ErrorKind::invalid_argument, "there are {} tensors; name one", archive.size());
    name = archive.begin()->name;
  }
  std::string indices(bracket == std::string_view::npos
                          ? ""
                          : expression.substr(bracket + 1, expression.size() - bracket - 2));
  std::erase(indices, ' ');
  if (indices.ends_with(',')) indices.pop_back();
  if (!archive.contains(name)) {
    Nearest nearest(name);
    for (const auto& entry : archive) nearest.consider(entry.name);
    for (const auto& entry : archive.metadata()) {
      if (entry.first != name) nearest.consider(entry.first);
    }
    throw Error(ErrorKind::tensor_not_found, "there is no such tensor" + nearest.advice())
        .in_tensor(name);
  }
  const Tensor& tensor = archive.at(name);
  return in_tensor(name, [&] { return show(indexed(tensor, split_at(indices, ','))); });
}

}  // namespace tenfold
