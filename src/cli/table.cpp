#include "cli/table.h"

#include <fmt/format.h>
#include <tenfold/text.h>

#include <algorithm>
#include <ranges>
#include <utility>

namespace tenfold::cli {
namespace {

/// The terminal cells that text takes, found from how much fmt pads it.
std::size_t width_of(const std::string& text) {
  return 2 * text.size() - fmt::formatted_size("{:<{}}", text, text.size());
}

}  // namespace

void Table::add(std::vector<std::string> row) {
  for (std::string& cell : row) cell = printable(cell);
  rows_.push_back(std::move(row));
}

std::string Table::render() const {
  if (rows_.empty()) return "";
  // One very long name should not push every other row's columns off the screen.
  constexpr std::size_t widest = 100;
  std::vector<std::size_t> widths(columns_.size());
  std::vector<std::string> titles;
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    for (const auto& row : rows_)
      widths[i] = std::max(widths[i], std::min(width_of(row[i]), widest));
    titles.push_back(columns_[i].title);
    if (widths[i] != 0) widths[i] = std::max(widths[i], titles[i].size());
  }
  std::string text;
  const auto put = [&](const std::vector<std::string>& row) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      if (widths[i] == 0) continue;
      text += columns_[i].right_aligned ? fmt::format("{:>{}}  ", row[i], widths[i])
                                        : fmt::format("{:<{}}  ", row[i], widths[i]);
    }
    text.resize(text.find_last_not_of(' ') + 1);
    text += '\n';
  };
  put(titles);
  for (const auto& row : rows_) put(row);
  return text;
}

std::string count_of(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", fmt::group_digits(count), noun, count == 1 ? "" : "s");
}

std::string figure(std::optional<double> number) {
  return number ? fmt::format("{:.4g}", *number) : "";
}

std::string shortened(std::string text, std::size_t longest) {
  if (text.size() <= longest) return text;
  while (longest > 0 && (text[longest] & 0xc0) == 0x80) --longest;
  return text.substr(0, longest) + "...";
}

std::string type_of(const Tensor& tensor) {
  if (!tensor.block_type().empty()) return std::string(tensor.block_type());
  const auto parts = tensor.parts();
  if (parts.size() != 1 || !parts[0].opaque) return std::string(to_string(tensor.dtype()));
  return "opaque " + shortened(parts[0].opaque->name, 30);
}

std::string place(std::optional<std::uint64_t> index, const Tensor& tensor) {
  if (!index || !tensor.children().empty()) return index ? std::to_string(*index) : "";
  Shape position = tensor.shape();
  for (std::uint64_t& axis : std::views::reverse(position))
    *index /= std::exchange(axis, *index % axis);
  return to_string(position);
}

}  // namespace tenfold::cli
