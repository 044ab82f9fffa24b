#include "cli/table.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <tenfold/text.h>

#include <algorithm>
#include <numeric>
#include <ranges>
#include <span>
#include <utility>

namespace tenfold::cli {
namespace {

/// The terminal cells that text takes, found from how much fmt pads it.
std::size_t width_of(const std::string& text) {
  return 2 * text.size() - fmt::formatted_size("{:<{}}", text, text.size());
}

/// Both ends of the text, in `width` cells. A name's end says as much as its start.
std::string cut_to(const std::string& text, std::size_t width) {
  const auto is_inside_character = [&](std::size_t at) { return (text[at] & 0xc0) == 0x80; };
  if (width_of(text) <= width) return text;
  std::size_t head = (width - 3) / 2;
  std::size_t tail = text.size() - (width - 3 - head);
  while (head > 0 && is_inside_character(head)) --head;
  while (tail < text.size() && is_inside_character(tail)) ++tail;
  return text.substr(0, head) + "..." + text.substr(tail);
}

void narrow(std::vector<std::size_t>& widths, std::size_t room) {
  constexpr std::size_t narrowest = 10;
  const auto add = [](std::size_t sum, std::size_t width) {
    return sum + (width != 0 ? width + 2 : 0);
  };
  for (std::size_t total = std::accumulate(widths.begin(), widths.end(), std::size_t{0}, add);
       total > room + 2; --total) {
    std::size_t& widest = *std::ranges::max_element(widths);
    if (widest <= narrowest) return;
    --widest;
  }
}

}  // namespace

void Table::add(std::vector<std::string> row) {
  for (std::string& cell : row) cell = printable(cell);
  rows_.push_back(std::move(row));
}

std::string Table::render(std::optional<std::size_t> width) const {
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
  if (width) narrow(widths, *width);
  std::string text;
  const auto put = [&](const std::vector<std::string>& row) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      if (widths[i] == 0) continue;
      const std::string cell = width ? cut_to(row[i], widths[i]) : row[i];
      text += columns_[i].right_aligned ? fmt::format("{:>{}}  ", cell, widths[i])
                                        : fmt::format("{:<{}}  ", cell, widths[i]);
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

std::string first_few(const std::vector<std::string>& names, std::size_t most) {
  const std::size_t shown = std::min(names.size(), most);
  return printable(fmt::to_string(fmt::join(std::span(names).first(shown), ", "))) +
         (shown < names.size() ? fmt::format(" and {} more", names.size() - shown) : "");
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
