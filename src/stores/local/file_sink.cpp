#include "stores/local/file_sink.h"

#include <tenfold/text.h>

#include <cerrno>

#include "core/fail.h"
#include "io/file.h"
#include "os/platform.h"
#include "stores/local/leftovers.h"
#include "stores/local/names.h"
#include "stores/store.h"

namespace tenfold::stores {

namespace fs = std::filesystem;

FileSink::FileSink(fs::path target, const fs::path& model, const fs::path& like)
    : target_(std::move(target)), model_(model.empty() ? target_ : model) {
  auto old = os::status_of(target_);
  if (old && !old->is_regular) {
    throw Error(ErrorKind::io, "cannot write there: it is not a regular file")
        .in_file(target_.native());
  }
  if (!old && !like.empty()) old = os::status_of(like);
  const unsigned permissions = old ? old->permissions : 0666;
  descriptor_ = os::create_nameless(folder_of(target_), permissions);
  if (descriptor_) {
    mark_in_use(descriptor_);
  } else {
    // Until it is marked, another writer may take it for a leftover.
    while (hidden_.empty() || !os::name_exists(hidden_)) {
      const fs::path hidden = hidden_name(model_);
      descriptor_ = os::create_file(hidden, permissions);
      if (!descriptor_) fail_system("create a file in its folder", target_.native());
      hidden_ = hidden;
      mark_in_use(descriptor_);
    }
  }
  if (old) os::take_permissions(descriptor_, *old);
}

FileSink::~FileSink() {
  if (!hidden_.empty() && !keep_hidden_ && fork_depth_ == fork_depth()) os::remove_file(hidden_);
}

void FileSink::reserve(std::uint64_t size) {
  constexpr std::uint64_t worthwhile = 1 << 20;
  if (size < worthwhile) return;
  // Asked for more than there is, it would fill the disk for everyone before it failed.
  const auto free = os::reserve(descriptor_, 1) ? os::free_space(descriptor_) : std::nullopt;
  if (free && size > *free) {
    throw make_error(ErrorKind::io, "cannot write it: it needs {}, and the disk has {} free",
                     format_size(size), format_size(*free))
        .in_file(target_.native());
  }
  // A file system that cannot reserve does without; a full one is better found out now.
  if (!os::reserve(descriptor_, size) && (errno == ENOSPC || errno == EDQUOT || errno == EFBIG))
    fail_system("write it", target_.native());
}

void FileSink::store(std::uint64_t offset, std::span<const std::byte> bytes) {
  if (!os::write_at(descriptor_, offset, bytes)) fail_system("write it", target_.native());
  // Bytes come in any order, so each hint covers the file from its start. The system passes over
  // the pages that are written already, or not yet filled.
  constexpr std::uint64_t batch = 8 << 20;
  const std::uint64_t end = (offset + bytes.size()) / batch * batch;
  if (writes_behind_ && end > offset) {
    // Only a hint. The sync at the end reports any failure.
    os::start_writeback(descriptor_, 0, end);
  }
}

void FileSink::finish(bool sync) {
  flush();
  if (sync && !os::sync(descriptor_)) fail_system("sync it", target_.native());
  if (!os::may_hold(descriptor_)) give_hidden_name();
  if (hidden_.empty()) return;
  // Network file systems report failed writes when a descriptor is closed.
  os::Descriptor written = std::move(descriptor_);
  if (os::may_hold(written)) descriptor_ = written.duplicate();
  if (!written.close()) fail_system("write it", target_.native());
}

bool FileSink::link_as(const fs::path& path) const {
  return hidden_.empty() ? os::link_nameless(descriptor_, path) : os::link(hidden_, path);
}

void FileSink::give_hidden_name() {
  if (hidden_.empty()) {
    const fs::path hidden = hidden_name(model_);
    if (!link_as(hidden)) fail_system("create a file in its folder", target_.native());
    hidden_ = hidden;
  }
}

std::string FileSink::interim_name() {
  give_hidden_name();
  const fs::path interim = stores::interim_name(target_, hidden_);
  if (!os::rename(hidden_, interim)) fail_system("create a file in its folder", target_.native());
  hidden_ = interim;
  return hidden_.filename();
}

void FileSink::publish(bool overwrite) {
  if (link_as(target_)) return;
  // Either the name is taken, or the file system has no hard links.
  if (!overwrite && os::name_exists(target_)) fail_exists(target_);
  give_hidden_name();
  const fs::path second = hidden_name(model_);
  const bool linked = keep_hidden_ && link_as(second);
  if (!os::rename(linked ? second : hidden_, target_)) {
    fail_system("replace it", target_.native());
  }
  if (!linked) hidden_.clear();
}

SourcePtr FileSink::read_back() {
  flush();
  return std::make_shared<io::File>(std::move(descriptor_), target_);
}

fs::path scratch_path() {
  std::error_code missing;
  const fs::path folder = fs::temp_directory_path(missing);
  if (missing) fail(ErrorKind::io, "there is no folder for a temporary file; set TMPDIR");
  return folder / ".tenfold-scratch";
}

}  // namespace tenfold::stores
