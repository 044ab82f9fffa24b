#pragma once

#include <tenfold/error.h>
#include <tenfold/execution.h>

#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>

namespace tenfold::cli {

/// Results go to standard output; warnings, errors and the progress bar to standard error.
class Console {
 public:
  /// Quiet leaves out warnings, progress and reports of success.
  explicit Console(bool quiet);

  /// Hooks that show progress and warnings here, and stop the work at an interrupt.
  Execution execution(unsigned threads);

  void result(std::string_view text);
  /// A result that only says that all went well.
  void success(std::string_view text);
  void warning(std::string_view message);
  void error(std::string_view message);
  /// The same, with the remedies as flags.
  void error(Error failure);

 private:
  using Clock = std::chrono::steady_clock;

  void progress(std::uint64_t done, std::uint64_t total);
  void clear_progress();

  bool quiet_;
  bool shows_progress_;
  bool bar_is_drawn_ = false;
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_drawn_ = start_;
};

/// The columns that results should fit: $COLUMNS, or else the terminal's if they go to one.
std::optional<std::size_t> output_width();

/// From now on, Ctrl-C and its kin cancel the work instead of ending the process, so that
/// half-written files are cleared away.
void defer_interrupts();

/// Ends the process by the signal that was deferred, if there was one.
void deliver_interrupt();

}  // namespace tenfold::cli
