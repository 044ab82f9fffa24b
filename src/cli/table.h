#pragma once

#include <cstdint>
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
  std::string render() const;

 private:
  std::vector<Column> columns_;
  std::vector<std::vector<std::string>> rows_;
};

/// As in "1 tensor" and "37,760,640 parameters".
std::string count_of(std::uint64_t count, std::string_view noun);

}  // namespace tenfold::cli
