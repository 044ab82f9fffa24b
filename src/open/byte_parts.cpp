#include "open/byte_parts.h"

#include <algorithm>
#include <string>
#include <vector>

#include "core/fail.h"
#include "core/text.h"
#include "io/source.h"
#include "transforms/concatenate.h"

namespace tenfold::opening {
namespace {

constexpr std::size_t most_parts = 10'000;

bool is_number(std::string_view text) {
  return !text.empty() && text.size() <= 6 &&
         text.find_first_not_of("0123456789") == std::string_view::npos;
}

stores::StoredFile joined(const stores::StoredFile& file, std::vector<SourcePtr> parts,
                          const std::string& name) {
  std::string version;
  for (const SourcePtr& part : parts) version += part->version() + ' ';
  return {io::as_file(transforms::concatenate(std::move(parts)), file.source->name(), version),
          name, file.folder};
}

/// Counts on as `split` does: "aa" to "ab", "az" to "ba", and "9" to "10".
std::string next_counter(std::string counter) {
  if (is_number(counter)) return fmt::format("{:0{}}", std::stoul(counter) + 1, counter.size());
  for (auto letter = counter.rbegin(); letter != counter.rend(); ++letter) {
    if ((*letter)++ != 'z') return counter;
    *letter = 'a';
  }
  return counter + 'a';
}

/// The end of the name that counts the parts, if it is the first count; otherwise empty.
std::string first_counter_of(std::string_view name) {
  const std::string_view word = name.substr(name.find_last_of(".-_") + 1);
  const std::string_view counter = word.starts_with("part") ? word.substr(4) : word;
  const bool is_first = is_number(counter)
                            ? std::stoul(std::string(counter)) <= 1
                            : counter.find_first_not_of('a') == std::string_view::npos;
  return is_first && word != name ? std::string(counter) : "";
}

/// The name without its counter and the words that announce it.
std::string name_of_whole(std::string name) {
  for (const std::string_view end : {".", "-", "_", "part", "split", ".", "-", "_"}) {
    if (name.ends_with(end)) name.resize(name.size() - end.size());
  }
  return name;
}

std::string start_of(const ByteSource& source) {
  return std::string(
      as_text(io::fetch(source, 0, std::min<std::uint64_t>(source.size(), 4)).bytes()));
}

}  // namespace

std::optional<stores::StoredFile> join_counted_parts(const stores::StoredFile& file) {
  const std::string suffix = file.name.extension();
  const auto of = suffix.find("of");
  if (!suffix.starts_with(".part") || of == std::string::npos) return std::nullopt;
  const std::string number = suffix.substr(5, of - 5);
  const std::string count = suffix.substr(of + 2);
  if (!is_number(number) || !is_number(count) || std::stoul(count) == 0) return std::nullopt;
  if (std::stoul(count) > most_parts)
    throw make_error(ErrorKind::limit, "it has more parts than the limit of {}", most_parts)
        .in_file(file.source->name());

  const std::string whole = file.name.stem();
  const auto name_of = [&](std::size_t i, std::size_t width) {
    return fmt::format("{}.part{:0{}}of{}", whole, i, width, count);
  };
  const std::size_t width = file.folder->holds(name_of(1, 1)) ? 1 : number.size();
  std::vector<SourcePtr> parts;
  for (std::size_t i = 1; i <= std::stoul(count); ++i)
    parts.push_back(file.folder->open(name_of(i, width)));
  return joined(file, std::move(parts), whole);
}

std::optional<stores::StoredFile> join_following_parts(const stores::StoredFile& file) {
  const std::string& name = file.name.native();
  std::string counter = first_counter_of(name);
  if (counter.empty()) return std::nullopt;
  const std::string stem = name.substr(0, name.size() - counter.size());
  std::vector<SourcePtr> parts{file.source};
  for (counter = next_counter(counter);
       parts.size() < most_parts && file.folder->holds(stem + counter);
       counter = next_counter(counter))
    parts.push_back(file.folder->open(stem + counter));
  // A second file that starts as the first does is another checkpoint, such as the next epoch's.
  if (parts.size() == 1 || start_of(*parts[0]) == start_of(*parts[1])) return std::nullopt;
  return joined(file, std::move(parts), name_of_whole(stem));
}

}  // namespace tenfold::opening
