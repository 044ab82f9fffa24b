#include "formats/zt/container.h"

#include "core/checked.h"
#include "core/cursor.h"
#include "io/source.h"

namespace tenfold::formats::zt {
namespace {

constexpr std::uint32_t container_version = 2;

}  // namespace

Footer read_footer(const ByteSource& file) {
  if (file.size() < smallest_file) reject_truncated(file.size(), smallest_file);
  const Buffer bytes = io::fetch(file, file.size() - footer_size, footer_size);
  if (!as_text(bytes.bytes()).ends_with(magic)) {
    reject(
        "the file is truncated or damaged: it does not end with a zTensor footer; an incomplete "
        "download?");
  }
  Cursor cursor(bytes.bytes(), "the footer");
  const Footer footer{cursor.read<std::uint64_t>(), cursor.read<std::uint64_t>(),
                      cursor.read<std::uint64_t>()};
  if (const auto version = cursor.read<std::uint32_t>(); version != container_version) {
    reject("the footer has container version {}, and only {} is known", version, container_version);
  }
  if (footer.manifest_length == 0) {
    if (footer.manifest_offset != 0 || footer.manifest_hash != 0)
      reject("the footer has a manifest offset or hash, but no manifest");
    return footer;
  }
  if (footer.manifest_length > largest_manifest)
    reject("the manifest claims {} bytes; zTensor allows 1 GiB", footer.manifest_length);
  check_blob(footer.manifest_offset, footer.manifest_length, file.size(), "the manifest");
  return footer;
}

std::string encode_footer(const Footer& footer) {
  std::string bytes;
  put<std::uint64_t>(bytes, footer.manifest_offset);
  put<std::uint64_t>(bytes, footer.manifest_length);
  put<std::uint64_t>(bytes, footer.manifest_hash);
  put<std::uint32_t>(bytes, container_version);
  put<std::uint32_t>(bytes, 0);
  return bytes += magic;
}

void check_blob(std::uint64_t offset, std::uint64_t length, std::uint64_t file_size,
                std::string_view what) {
  if (offset == 0 || offset % least_alignment != 0) {
    reject("{} is at offset {}, which is not a positive multiple of {}", what, offset,
           least_alignment);
  }
  if (!fits(offset, length, file_size - footer_size)) {
    reject("{} ({} bytes at offset {}) runs past the data of its file", what, length, offset);
  }
}

}  // namespace tenfold::formats::zt
