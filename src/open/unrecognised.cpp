#include "open/unrecognised.h"

#include <array>

#include "codecs/tar.h"
#include "core/fail.h"
#include "core/text.h"
#include "formats/table.h"

namespace tenfold::opening {
namespace {

struct OtherKind {
  /// In lowercase, after any white space.
  std::string_view start;
  std::string_view description;
};

constexpr std::string_view web_page =
    "an HTML page, not a tensor file; the download gave a web page or an error page instead";

constexpr std::string_view old_ggml =
    "a GGML file from before GGUF; llama.cpp has a script that converts it";

constexpr auto other_kinds = std::to_array<OtherKind>({
    {"version https://git-lfs",
     "a Git LFS pointer, not the file that it stands for; run `git lfs pull`"},
    {"/annex/objects/",
     "a git-annex pointer, not the file that it stands for; run `git annex get`"},
    {"<!doctype html", web_page},
    {"<html", web_page},
    {"<head", web_page},
    {"<?xml",
     "an XML document, not a tensor file; the download may have given an error message instead"},
    {"\x1f\x8b", "compressed with gzip; unpack it first"},
    {"\xfd"
     "7zxz",
     "compressed with xz; unpack it first"},
    {"bzh91ay&sy", "compressed with bzip2; unpack it first"},
    {"(\xb5/\xfd", "compressed with zstd; unpack it first"},
    {"pk\3\4", "a zip archive, but holds no tensors in a format that Tenfold knows"},
    {"lmgg", old_ggml},
    {"fmgg", old_ggml},
    {"tjgg", old_ggml},
    {"\xff\xfe", "UTF-16 text, not a tensor file; an index must be saved as UTF-8"},
    {"\xfe\xff", "UTF-16 text, not a tensor file; an index must be saved as UTF-8"},
});

}  // namespace

void reject_unrecognised(const formats::InputFile& file) {
  if (!file.limits().formats.empty()) formats::refuse_format(file.limits());
  std::string_view head = as_text(file.head());
  if (head.empty()) reject("the file is empty; an incomplete download?");
  if (head.find_first_not_of('\0') == std::string_view::npos)
    reject("the file starts with only zeros; an incomplete download?");
#ifdef TENFOLD_WITHOUT_SOME
  reject("this is in none of the formats that this build reads ({})", formats::list_ids());
#endif
  if (codecs::tar::has_header(file.head()))
    reject("this is a tar archive, but holds no tensors in a format that Tenfold knows");
  const std::string text = lowercase(first_text(head));
  for (const auto& [start, description] : other_kinds) {
    if (text.starts_with(start)) reject("this is {}", description);
  }
  if (const auto line = first_text(head).substr(0, 80);
      is_utf8(head) && head.find('\0') == std::string_view::npos) {
    reject("this is text, not a tensor file: it starts {}",
           quote(line.substr(0, line.find_first_of("\r\n"))));
  }
  if (const auto* format = formats::by_extension(file.name())) {
    reject(
        "it does not start as a {} file does, nor as any other that Tenfold knows; it is damaged, "
        "truncated or misnamed",
        format->id);
  }
  reject("this is not a tensor file of a known format ({})", formats::list_ids());
}

}  // namespace tenfold::opening
