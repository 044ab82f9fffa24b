#include "passes/substitution.h"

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

Substitution::Substitution(std::string_view pattern, std::string replacement)
    : replacement_(std::move(replacement)) {
  int status = 0;
  std::size_t offset = 0;
  code_.reset(pcre2_compile(units(pattern), pattern.size(), PCRE2_UTF | PCRE2_MATCH_INVALID_UTF,
                            &status, &offset, nullptr),
              pcre2_code_free);
  if (!code_)
    fail(ErrorKind::invalid_argument, "{} is not a regular expression: {}", quote(pattern),
         describe(status));
}

Substitution Substitution::parse(const std::string& rule) {
  const std::size_t equals = rule.rfind('=');
  if (equals == std::string::npos)
    fail(ErrorKind::invalid_argument, "a rename is REGEX=TEXT, not {}", quote(rule));
  // Python's \1 and \g<name> become PCRE's ${1} and ${name}.
  Substitution groups(R"(\\(?|(\d+)|g<(\w+)>))", "$${$1}");
  return {rule.substr(0, equals), groups.apply(rule.substr(equals + 1))};
}

std::string Substitution::apply(const std::string& text) {
  std::string result(2 * text.size() + replacement_.size() + 1, '\0');
  for (;;) {
    std::size_t size = result.size();
    const int status = pcre2_substitute(
        code_.get(), units(text), text.size(), 0,
        PCRE2_SUBSTITUTE_GLOBAL | PCRE2_SUBSTITUTE_UNSET_EMPTY | PCRE2_SUBSTITUTE_OVERFLOW_LENGTH,
        nullptr, nullptr, units(replacement_), replacement_.size(),
        reinterpret_cast<PCRE2_UCHAR*>(result.data()), &size);
    if (status < 0 && status != PCRE2_ERROR_NOMEMORY)
      fail(ErrorKind::invalid_argument, "cannot rename {} with {}: {}", quote(text),
           quote(replacement_), describe(status));
    result.resize(size);
    has_matched_ |= status > 0;
    if (status >= 0) return result;
  }
}

}  // namespace tenfold::passes
