#pragma once

#include <tenfold/export.h>
#include <tenfold/remedy.h>

#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tenfold {

enum class ErrorKind : std::uint8_t {
  invalid_argument,  ///< The call is wrong.
  file_not_found,
  file_exists,  ///< The target is there, and replacing it was not allowed.
  tensor_not_found,
  io,            ///< The system refused a read or a write.
  invalid_file,  ///< Damaged, cut short, against its specification, or of no known format.
  unsupported,   ///< Valid, but not something Tenfold can interpret.
  limit,         ///< Past one of the `Limits`.
  cast,          ///< A value would change; the exception is a `CastError`.
  loss,          ///< The target format cannot hold something.
  cancelled,
};

TENFOLD_API std::string_view to_string(ErrorKind kind);

/// What every function throws. `what()` reads `file: tensor "name": message`, and is safe to print.
class TENFOLD_API Error : public std::exception {
 public:
  Error(ErrorKind kind, std::string message, std::optional<std::uint64_t> offset = {});

  const char* what() const noexcept override { return what_.c_str(); }
  ErrorKind kind() const noexcept { return kind_; }
  /// The description, without the file and the tensor.
  const std::string& message() const noexcept { return message_; }
  /// Empty when no file is involved.
  const std::string& file() const noexcept { return file_; }
  const std::optional<std::string>& tensor() const noexcept { return tensor_; }
  /// Where in the file the fault is, if known.
  std::optional<std::uint64_t> offset() const noexcept { return offset_; }

  /// These name the place on the way out. The first name given stays.
  Error& in_file(std::string_view file);
  Error& in_tensor(std::string_view tensor);

  /// The options that the message suggests, in its order.
  const std::vector<Remedy>& remedies() const noexcept { return remedies_; }
  /// Adds `advice` to the message. Each remedy takes the place of one "{}" in it.
  Error& suggest(std::string_view advice, const std::vector<Remedy>& remedies);
  /// Spells the remedies in the message another way.
  Error& reword(const Wording& wording);

 private:
  void compose();

  ErrorKind kind_;
  std::string message_;
  std::string file_;
  std::optional<std::string> tensor_;
  std::optional<std::uint64_t> offset_;
  std::string what_;
  std::vector<Remedy> remedies_;
  /// The message's text before, between and after the remedies.
  std::vector<std::string> texts_;
};

enum class CastReason : std::uint8_t { out_of_range, non_integral, inexact };

TENFOLD_API std::string_view to_string(CastReason reason);

/// The first element that a cast would change.
class TENFOLD_API CastError : public Error {
 public:
  CastError(std::string message, std::uint64_t index, CastReason reason);

  /// Flat and row-major.
  std::uint64_t index() const noexcept { return index_; }
  CastReason reason() const noexcept { return reason_; }

 private:
  std::uint64_t index_;
  CastReason reason_;
};

}  // namespace tenfold
