#include "passes/renamer.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>

#include "core/fail.h"
#include "core/text.h"

namespace tenfold::passes {
namespace {

PCRE2_SPTR units(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

std::string describe(int status) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(status, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

}  // namespace

Renamer::Renamer(std::span<const Rename> renames) {
  if (renames.empty()) return;
  // Python's \1 and \g<name> become PCRE's ${1} and ${name}.
  Rule groups = compile({R"(\\(?|(\d+)|g<(\w+)>))", "$${$1}"});
  for (const Rename& rename : renames) {
    if (rename.function) {
      rules_.push_back({.given = rename, .code = nullptr, .replacement = "", .has_matched = true});
      continue;
    }
    rules_.push_back(compile(rename));
    rules_.back().replacement = substitute(groups, rename.replacement);
  }
}

Renamer::Rule Renamer::compile(const Rename& rename) {
  int status = 0;
  std::size_t offset = 0;
  pcre2_code* code = pcre2_compile(units(rename.pattern), rename.pattern.size(),
                                   PCRE2_UTF | PCRE2_MATCH_INVALID_UTF, &status, &offset, nullptr);
  if (code == nullptr)
    fail(ErrorKind::invalid_argument, "{} is not a regular expression: {}", quote(rename.pattern),
         describe(status));
  return {rename, {code, pcre2_code_free}, rename.replacement};
}

std::string Renamer::substitute(Rule& rule, const std::string& text) {
  std::string result(2 * text.size() + rule.replacement.size() + 1, '\0');
  for (;;) {
    std::size_t size = result.size();
    const int status = pcre2_substitute(
        rule.code.get(), units(text), text.size(), 0,
        PCRE2_SUBSTITUTE_GLOBAL | PCRE2_SUBSTITUTE_UNSET_EMPTY | PCRE2_SUBSTITUTE_OVERFLOW_LENGTH,
        nullptr, nullptr, units(rule.replacement), rule.replacement.size(),
        reinterpret_cast<PCRE2_UCHAR*>(result.data()), &size);
    if (status < 0 && status != PCRE2_ERROR_NOMEMORY)
      fail(ErrorKind::invalid_argument, "cannot rename {} with {}: {}", quote(text),
           quote(rule.replacement), describe(status));
    result.resize(size);
    rule.has_matched |= status > 0;
    if (status >= 0) return result;
  }
}

std::string Renamer::apply(std::string name) {
  for (Rule& rule : rules_)
    name = rule.given.function ? rule.given.function(name) : substitute(rule, name);
  return name;
}

void Renamer::warn_of_unmatched(const Execution& execution) const {
  for (const Rule& rule : rules_) {
    if (!rule.has_matched)
      warn(execution, fmt::format("the rename {} matches no name",
                                  quote(rule.given.pattern + '=' + rule.given.replacement)));
  }
}

}  // namespace tenfold::passes

tenfold::Rename tenfold::parse_rename(std::string_view rule) {
  const std::size_t equals = rule.rfind('=');
  if (equals == std::string_view::npos)
    fail(ErrorKind::invalid_argument, "a rename is REGEX=TEXT, not {}", quote(rule));
  return {std::string(rule.substr(0, equals)), std::string(rule.substr(equals + 1))};
}
