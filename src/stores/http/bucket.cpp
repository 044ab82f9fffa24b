// Saving to S3, which has no way to rename. The parts of every file are uploaded first, and stay
// invisible; then the files are published one by one, the root last. A model of several files is
// never replaced, since its files cannot all change at once.
#include "stores/http/bucket.h"

#include <deque>

#include "core/fail.h"
#include "stores/http/object.h"
#include "stores/http/upload.h"

namespace tenfold::http {
namespace {

class Bucket final : public stores::WritableStore {
 public:
  explicit Bucket(const std::filesystem::path& file)
      : url_(file.parent_path()),
        client_(Location(file).service),
        reader_(open_folder(Location(file).parent())) {}

  std::vector<std::string> list(bool recursive) const override { return reader_->list(recursive); }
  ByteSource::Access access() const override { return reader_->access(); }

  void check(const stores::Update& update) const override {
    if (update.appends || update.has_base)
      throw Error(ErrorKind::invalid_argument, "")
          .suggest("{} and {} need a local target", {{"append", "true"}, {"base"}});
    for (const std::string& mark : update.folder_marks) refuse_old_set(update.model + '/' + mark);
    if (update.files.empty() || !update.folder_marks.empty()) return;
    const std::string& root = update.files.back().name;
    if (update.files.size() > 1 || update.completes_folder) refuse_old_set(root);
    for (const std::string& name : update.other_roots) {
      if (name != root) refuse_old_set(name);
    }
    for (const stores::NewFile& file : update.files) {
      if (!update.may_replace && holds(file.name)) stores::fail_exists(url_ / file.name);
    }
  }

  std::vector<std::uint64_t> commit(const stores::Update& update, io::Job& job) const override {
    if (!update.folder_marks.empty()) return {upload_folder(update, job)};
    Pending pending;
    job.run(1, [&] {
      upload("", update, job, pending);
      job.report();
      check(update);  // Another writer may have come during the upload.
      publish_all(pending, update.may_replace);
    });
    return pending.sizes;
  }

  void commit_folder(std::span<const stores::PlacedUpdate> updates, io::Job& job) const override {
    Pending pending;
    job.run(1, [&] {
      for (const auto& [folder, update] : updates) upload(folder, *update, job, pending);
      job.report();
      check(*updates.back().update);
      publish_all(pending, updates.back().update->may_replace);
    });
  }

  std::unique_ptr<stores::FileSink> scratch_file(const stores::Update& /*update*/) const override {
    return std::make_unique<stores::FileSink>(stores::scratch_path());
  }

 private:
  SourcePtr do_open(const std::string& name) const override { return reader_->open(name); }
  /// Asks for the object itself, which needs no right to list the bucket.
  bool do_holds(const std::string& name) const override {
    return exists(client_, location_of(name)).value_or(false);
  }
  stores::StorePtr folder_of(const std::string& name, const ByteSource& /*file*/) const override {
    return open_folder(location_of(name).parent());
  }

  Location location_of(const std::string& name) const { return Location(url_ / name); }

  /// Files that the server has whole, but does not show yet.
  struct Pending {
    std::deque<Upload> uploads;
    std::vector<std::string> names;
    std::vector<std::uint64_t> sizes;
  };

  void upload(const std::string& folder, const stores::Update& update, io::Job& job,
              Pending& pending) const {
    std::vector<std::string> others;
    for (const stores::NewFile& file : update.files) {
      const bool is_root = &file == &update.files.back();
      pending.names.push_back(folder + file.name);
      Upload& sink = pending.uploads.emplace_back(client_, location_of(pending.names.back()),
                                                  file.size.value_or(file.work));
      file.write(sink, job, std::span(others).first(is_root ? others.size() : 0));
      pending.sizes.push_back(sink.position());
      sink.finish();
      others.push_back(file.name);
    }
  }

  /// There may be thousands of files, so each appears at once. None opens before the root does.
  std::uint64_t upload_folder(const stores::Update& update, io::Job& job) const {
    std::uint64_t size = 0;
    job.run(1, [&] {
      for (const stores::NewFile& file : update.files) {
        const std::string name = update.model + '/' + file.name;
        Upload sink(client_, location_of(name), file.size.value_or(file.work));
        file.write(sink, job, {});
        size += sink.position();
        sink.finish();
        publish(sink, name, !update.may_replace || &file == &update.files.back());
      }
      job.report();
    });
    return size;
  }

  void publish_all(Pending& pending, bool may_replace) const {
    const std::size_t count = pending.uploads.size();
    for (std::size_t i = 0; i < count; ++i) {
      const bool is_root_of_several = i != 0 && i + 1 == count;
      publish(pending.uploads[i], pending.names[i], !may_replace || is_root_of_several);
    }
  }

  void publish(Upload& upload, const std::string& name, bool only_if_absent) const {
    if (upload.publish(only_if_absent)) return;
    // On a server without conditional writes, a look just before is the best that can be done.
    const std::optional<bool> is_there = exists(client_, location_of(name));
    if (is_there.value_or(false)) stores::fail_exists(url_ / name);
    if (!is_there)
      throw Error(ErrorKind::file_exists,
                  "the server neither says whether it exists nor takes conditional writes")
          .suggest("; pass {} to write it anyway", {{"force", "true"}})
          .in_file((url_ / name).native());
    upload.publish(false);
  }

  void refuse_old_set(const std::string& root) const {
    if (!holds(root)) return;
    throw Error(ErrorKind::file_exists,
                "a model is there, and S3 cannot swap several files at once; save under another "
                "prefix, or remove it first")
        .in_file((url_ / root).native());
  }

  std::filesystem::path url_;
  mutable Client client_;
  stores::StorePtr reader_;
};

}  // namespace

std::shared_ptr<const stores::WritableStore> bucket_of(const std::filesystem::path& file) {
  if (Location(file).service.kind != Service::Kind::s3)
    fail(ErrorKind::invalid_argument, "of URLs, only s3:// can be written to");
  return std::make_shared<Bucket>(file);
}

}  // namespace tenfold::http
