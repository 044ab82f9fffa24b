#pragma once

#include <tenfold/tensor.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tenfold::cli {

/// Aligned columns of text, made printable. A column with nothing under its title is left out.
class Table {
 public:
  struct Column {
    std::string title;
    bool right_aligned = false;
  };

  explicit Table(std::vector<Column> columns) : columns_(std::move(columns)) {}

  void add(std::vector<std::string> row);
  /// With a `width`, the widest columns are cut in the middle until the lines fit it.
  std::string render(std::optional<std::size_t> width = {}) const;

 private:
  std::vector<Column> columns_;
  std::vector<std::vector<std::string>> rows_;
};

/// As in "1 tensor" and "37,760,640 parameters".
std::string count_of(std::uint64_t count, std::string_view noun);

/// As in "a, b, c and 4 more", made printable.
std::string first_few(const std::vector<std::string>& names, std::size_t most);

/// Four significant digits; empty for nothing.
std::string figure(std::optional<double> number);

/// Cut to about this many bytes, between characters.
std::string shortened(std::string text, std::size_t longest);

/// The dtype, or what says more: ggml's type, or the name of an opaque one.
std::string type_of(const Tensor& tensor);

/// A flat index as one for each axis, as in "[3, 17]"; empty for nothing.
std::string place(std::optional<std::uint64_t> index, const Tensor& tensor);

}  // namespace tenfold::cli
