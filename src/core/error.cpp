#include <tenfold/error.h>
#include <tenfold/text.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "core/fail.h"
#include "core/text.h"

namespace tenfold {

std::string spell(const Remedy& remedy, const Wording& wording) {
  if (wording) return wording(remedy);
  return fmt::format("{}={}", remedy.option, remedy.value.empty() ? "..." : remedy.value);
}

std::string_view to_string(ErrorKind kind) {
  static constexpr std::array names{"invalid_argument",
                                    "file_not_found",
                                    "file_exists",
                                    "tensor_not_found",
                                    "io",
                                    "invalid_file",
                                    "unsupported",
                                    "limit",
                                    "cast",
                                    "loss",
                                    "cancelled"};
  return names.at(static_cast<std::size_t>(kind));
}

std::string_view to_string(CastReason reason) {
  static constexpr std::array names{"out_of_range", "non_integral", "inexact"};
  return names.at(static_cast<std::size_t>(reason));
}

Error::Error(ErrorKind kind, std::string message, std::optional<std::uint64_t> offset)
    : kind_(kind), message_(std::move(message)), offset_(offset) {
  message_ = printable(message_);
  texts_ = {message_};
  compose();
}

Error& Error::in_file(std::string_view file) {
  if (file_.empty()) file_ = file;
  compose();
  return *this;
}

Error& Error::in_tensor(std::string_view tensor) {
  if (!tensor_) tensor_ = tensor;
  compose();
  return *this;
}

Error& Error::suggest(std::string_view advice, const std::vector<Remedy>& remedies) {
  for (const Remedy& remedy : remedies) {
    const std::size_t place = advice.find("{}");
    texts_.back() += printable(advice.substr(0, place));
    texts_.emplace_back();
    remedies_.push_back(remedy);
    advice = place == std::string_view::npos ? "" : advice.substr(place + 2);
  }
  texts_.back() += printable(advice);
  return reword({});
}

Error& Error::reword(const Wording& wording) {
  message_ = texts_[0];
  for (std::size_t i = 0; i < remedies_.size(); ++i)
    message_ += printable(spell(remedies_[i], wording)) + texts_[i + 1];
  compose();
  return *this;
}

void Error::compose() {
  what_.clear();
  if (!file_.empty()) what_ += printable(file_) + ": ";
  if (tensor_) what_ += "tensor " + quote(*tensor_) + ": ";
  what_ += message_;
}

CastError::CastError(std::string message, std::uint64_t index, CastReason reason)
    : Error(ErrorKind::cast, std::move(message)), index_(index), reason_(reason) {}

void reject_truncated(std::uint64_t size, std::uint64_t expected) {
  throw Error(ErrorKind::invalid_file,
              fmt::format("the file is truncated: it ends {} early, at byte {} of {}; an "
                          "incomplete download?",
                          format_size(expected - size), size, expected),
              size);
}

void fail_system(std::string_view action, std::string_view path) {
  const int code = errno;
  const auto kind = code == ENOENT ? ErrorKind::file_not_found : ErrorKind::io;
  throw make_error(kind, "cannot {}: {}", action, std::generic_category().message(code))
      .in_file(path);
}

void fail_strict(std::string loss) {
  throw Error(ErrorKind::loss, std::move(loss))
      .suggest("; without {} this is a warning", {{"strict", "true"}});
}

void warn(const Execution& execution, std::string_view message) {
  if (execution.warn) execution.warn(printable(message));
}

}  // namespace tenfold
