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
    if (update.files.empty()) return;
    const std::string& root = update.files.back().name;
    if (update.files.size() > 1) refuse_old_set(root);
    for (const std::string& name : update.other_roots) {
      if (name != root) refuse_old_set(name);
    }
    for (const stores::NewFile& file : update.files) {
      if (!update.may_replace && holds(file.name)) stores::fail_exists(url_ / file.name);
    }
  }

  std::vector<std::uint64_t> commit(const stores::Update& update, io::Job& job) const override {
    std::deque<Upload> uploads;
    std::vector<std::string> others;
    std::vector<std::uint64_t> sizes;
    job.run(1, [&] {
      for (const stores::NewFile& file : update.files) {
        const bool is_root = &file == &update.files.back();
        Upload& sink =
            uploads.emplace_back(client_, location_of(file.name), file.size.value_or(file.work));
        file.write(sink, job, std::span(others).first(is_root ? others.size() : 0));
        sizes.push_back(sink.position());
        sink.finish();
        others.push_back(file.name);
      }
      job.report();
      check(update);  // Another writer may have come during the upload.
      // Not every S3 server supports conditional writes, so they are used only if the server will
      // not say whether the root exists.
      const bool is_guarded = (!update.may_replace || uploads.size() > 1) &&
                              !exists(client_, location_of(others.back())).has_value();
      for (Upload& each : uploads) each.publish(is_guarded);
    });
    return sizes;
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
