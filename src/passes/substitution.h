#pragma once

#include <memory>
#include <string>
#include <string_view>

struct pcre2_real_code_8;

namespace tenfold::passes {

/// A regular expression, and what replaces its matches.
class Substitution {
 public:
  /// From "REGEX=TEXT".
  static Substitution parse(const std::string& rule);

  std::string apply(const std::string& text);
  bool has_matched() const { return has_matched_; }

 private:
  Substitution(std::string_view pattern, std::string replacement);

  std::shared_ptr<pcre2_real_code_8> code_;
  std::string replacement_;
  bool has_matched_ = false;
};

}  // namespace tenfold::passes
