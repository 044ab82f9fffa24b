#include "model/fixed_strings.h"

#include <algorithm>

#include "core/checked.h"
#include "core/cursor.h"
#include "io/transform.h"

namespace tenfold {
namespace {

class Padded final : public io::Transform {
 public:
  Padded(const std::shared_ptr<const StringSource>& strings, std::uint64_t item_size, bool binary)
      : Transform({strings}, io::Operation("pad strings", item_size, binary),
                  checked_mul(strings->count(), item_size), item_size),
        strings_(*strings),
        item_size_(item_size),
        binary_(binary) {}

 private:
  void compute(std::uint64_t offset, std::span<std::byte> out) const override {
    std::ranges::fill(out, std::byte{0});
    for (const std::string& text : strings_.strings(offset / item_size_, out.size() / item_size_)) {
      const std::u32string wide = binary_ ? U"" : to_utf32(text).value_or(U"");
      const auto bytes = binary_ ? bytes_of(text) : std::as_bytes(std::span(wide));
      if (bytes.size() > item_size_)
        fail(ErrorKind::io, "the strings changed while they were being written");
      std::ranges::copy(bytes, out.begin());
      out = out.subspan(item_size_);
    }
  }

  const StringSource& strings_;
  std::uint64_t item_size_;
  bool binary_;
};

}  // namespace

std::shared_ptr<const FixedStrings> FixedStrings::encode(
    const std::shared_ptr<const StringSource>& strings) {
  if (auto fixed = std::dynamic_pointer_cast<const FixedStrings>(strings)) return fixed;
  bool binary = strings->binary();
  std::size_t most_bytes = 1;
  std::size_t most_characters = 1;
  strings->for_each([&](const std::string& text) {
    if (text.ends_with('\0')) {
      throw make_error(ErrorKind::loss, "NumPy would drop the NUL at the end of {}", quote(text))
          .suggest("; write .zt, or pass {}", {{"exclude"}});
    }
    most_bytes = std::max(most_bytes, text.size());
    const auto wide = binary ? std::nullopt : to_utf32(text);
    binary = !wide;
    if (wide) most_characters = std::max(most_characters, wide->size());
  });
  const std::uint64_t item_size = binary ? most_bytes : 4 * most_characters;
  return std::make_shared<FixedStrings>(std::make_shared<Padded>(strings, item_size, binary),
                                        strings->count(), item_size, binary);
}

std::vector<std::string> FixedStrings::strings(std::uint64_t first, std::uint64_t count) const {
  const Buffer stored = io::fetch(*inner(), first * item_size_, count * item_size_);
  Cursor items(stored.bytes(), "the strings");
  std::vector<std::string> result(count);
  for (std::string& text : result) {
    if (binary()) {
      text = items.text(item_size_);
    } else {
      for (std::uint64_t i = 0; i < item_size_ / 4; ++i) append_utf8(text, items.read<char32_t>());
    }
    text.resize(text.find_last_not_of('\0') + 1);
  }
  return result;
}

std::string FixedStrings::type_string() const {
  return binary() ? fmt::format("|S{}", item_size_) : fmt::format("<U{}", item_size_ / 4);
}

}  // namespace tenfold
