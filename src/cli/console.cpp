#include "cli/console.h"

#include <fmt/format.h>
#include <tenfold/error.h>
#include <tenfold/text.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "os/process.h"

namespace tenfold::cli {
namespace {

std::atomic<int> deferred_signal = 0;

/// As in "--cast saturate".
std::string as_flag(const Remedy& remedy) {
  if (remedy.option == "replace_read_only") return "--force";
  std::string flag = "--" + remedy.option;
  std::ranges::replace(flag, '_', '-');
  return remedy.value.empty() || remedy.value == "true" ? flag : flag + ' ' + remedy.value;
}

/// A message that cannot be written is no reason to stop the work.
void to_standard_error(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

}  // namespace

Console::Console(bool quiet)
    : quiet_(quiet), shows_progress_(!quiet && os::standard_error_is_terminal()) {}

Execution Console::execution(unsigned threads) {
  return {.threads = threads,
          .progress = [this](std::uint64_t done, std::uint64_t total) { progress(done, total); },
          .cancelled = [] { return deferred_signal != 0; },
          .warn = [this](std::string_view message) { warning(message); },
          .wording = as_flag};
}

void Console::result(std::string_view text) {
  clear_progress();
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    if (errno == EPIPE) {  // The reader has had enough, as head does.
      std::signal(SIGPIPE, SIG_DFL);
      std::raise(SIGPIPE);
    }
    throw Error(ErrorKind::io, "cannot write to standard output");
  }
}

void Console::success(std::string_view text) { result(quiet_ ? "" : text); }

void Console::warning(std::string_view message) {
  clear_progress();
  if (!quiet_) to_standard_error(fmt::format("tenfold: warning: {}\n", message));
}

void Console::error(std::string_view message) {
  clear_progress();
  to_standard_error(fmt::format("tenfold: {}\n", printable(message)));
}

void Console::error(Error failure) { error(failure.reword(as_flag).what()); }

void Console::progress(std::uint64_t done, std::uint64_t total) {
  if (!shows_progress_ || total == 0) return;
  const auto now = Clock::now();
  if (now - last_drawn_ < std::chrono::milliseconds(100)) return;
  last_drawn_ = now;
  constexpr std::size_t width = 24;
  const double share = static_cast<double>(done) / static_cast<double>(total);
  const double rate =
      static_cast<double>(done) / std::chrono::duration<double>(now - start_).count();
  to_standard_error(fmt::format("\r[{:<{}}] {:3.0f}%  {} of {}  {}/s\033[K",
                                std::string(static_cast<std::size_t>(share * width), '#'), width,
                                share * 100, format_size(done), format_size(total),
                                format_size(static_cast<std::uint64_t>(rate))));
  bar_is_drawn_ = true;
}

void Console::clear_progress() {
  if (std::exchange(bar_is_drawn_, false)) to_standard_error("\r\033[K");
}

std::optional<std::size_t> output_width() {
  const char* given = std::getenv("COLUMNS");  // NOLINT(concurrency-mt-unsafe): nothing sets any.
  const std::size_t columns = given != nullptr ? std::strtoul(given, nullptr, 10) : 0;
  if (columns != 0) return columns;
  return os::terminal_width();
}

void defer_interrupts() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    // One that the parent chose to ignore, as nohup does, stays ignored.
    if (std::signal(number, [](int caught) { deferred_signal = caught; }) == SIG_IGN)
      std::signal(number, SIG_IGN);
  }
  std::signal(SIGXFSZ, SIG_IGN);  // Then a file size limit is an ordinary write error.
}

void deliver_interrupt() {
  if (deferred_signal == 0) return;
  std::signal(deferred_signal, SIG_DFL);
  std::raise(deferred_signal);
}

}  // namespace tenfold::cli
