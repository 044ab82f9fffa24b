#pragma once

#include <tenfold/execution.h>
#include <tenfold/rename.h>

#include <memory>
#include <span>
#include <string>
#include <vector>

struct pcre2_real_code_8;

namespace tenfold::passes {

/// A list of renames, compiled. It remembers which have matched, across all the archives it serves.
class Renamer {
 public:
  /// Throws for a pattern that is no regular expression.
  explicit Renamer(std::span<const Rename> renames);

  bool empty() const { return rules_.empty(); }
  /// The name after each rename in turn.
  std::string apply(std::string name);
  /// Gives a warning for each rename that has matched nothing so far.
  void warn_of_unmatched(const Execution& execution) const;

 private:
  struct Rule {
    Rename given;
    std::shared_ptr<pcre2_real_code_8> code;
    /// In PCRE's notation.
    std::string replacement;
    bool has_matched = false;
  };

  static Rule compile(const Rename& rename);
  static std::string substitute(Rule& rule, const std::string& text);

  std::vector<Rule> rules_;
};

}  // namespace tenfold::passes
