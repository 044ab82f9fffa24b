// Finds a store's arrays and groups. A listing says what is there now. The root may also have a
// copy of all their JSON, the consolidated metadata, which can be stale. That copy gives the order,
// and takes the listing's place on a server, where listing is slow or impossible.
#include <algorithm>
#include <array>
#include <set>

#include "codecs/python_json.h"
#include "core/fail.h"
#include "core/shape.h"
#include "core/text.h"
#include "core/value.h"
#include "formats/zarr/array.h"
#include "formats/zarr/zarr.h"
#include "io/unreadable.h"
#include "model/payload.h"

namespace tenfold::formats::zarr {
namespace {

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 3> root_names{"zarr.json", ".zarray", ".zgroup"};

/// An array or a group.
struct Member {
  /// Empty for the root; otherwise it ends with "/".
  std::string prefix;
  bool is_array = false;
  Config description{};
  Config attributes{};
};

/// An array that cannot be read is still listed, so that the others can be.
Tensor unreadable_array(const Config& description, const Error& why) {
  const Shape shape = description.lengths("shape");
  std::string unquoted = "unknown, since " + why.message();
  std::erase(unquoted, '"');
  const auto type = std::make_shared<OpaqueType>(OpaqueType{"zarr", unquoted, 1});
  return {shape, Part{.dtype = DType::opaque,
                      .source = io::unreadable(element_count(shape), why.message()),
                      .opaque = type}};
}

class StoreReader {
 public:
  explicit StoreReader(const ReadContext& context)
      : context_(context), folder_(*context.folder()), is_version_3_(folder_.holds("zarr.json")) {}

  /// `root_name` is for an array at the root.
  Archive read(const std::string& root_name) && {
    std::vector<Member> members{read_member("", !is_version_3_ && folder_.holds(".zarray"))};
    if (!members[0].is_array)
      std::ranges::move(find_members(members[0]), std::back_inserter(members));
    for (const Member& member : members) {
      const std::string path = member.prefix.substr(0, member.prefix.size() - 1);
      member.is_array ? add_array(path.empty() ? root_name : path, member)
                      : add_group(path, member);
    }
    if (first_obstacle_ && !has_readable_) throw Error(*first_obstacle_);
    return std::move(archive_);
  }

 private:
  Config read_json(const std::string& name) const {
    auto json = Config::read(folder_, name);
    if (!json) reject("its file {} is missing", quote(name));
    return *std::move(json);
  }

  static Member of_version_3(std::string prefix, const Config& json) {
    const std::string type = json.text("node_type");
    if (type != "array" && type != "group")
      throw make_error(ErrorKind::invalid_file, "its node_type is {}, not array or group",
                       quote(type))
          .in_file(json.file());
    return {std::move(prefix), type == "array", json, json.section("attributes")};
  }

  /// Only version 2 needs `is_array`.
  Member read_member(const std::string& prefix, bool is_array) const {
    if (is_version_3_) return of_version_3(prefix, read_json(prefix + "zarr.json"));
    return {prefix, is_array, read_json(prefix + (is_array ? ".zarray" : ".zgroup")),
            Config::read(folder_, prefix + ".zattrs").value_or(Config())};
  }

  /// If the file describes a member below the root, returns that, with its prefix and kind only.
  std::optional<Member> described_by(const std::string& file) const {
    const std::size_t end = file.rfind('/') + 1;
    const std::string_view name = std::string_view(file).substr(end);
    if (end == 0 || (is_version_3_ ? name != "zarr.json" : name != ".zarray" && name != ".zgroup"))
      return std::nullopt;
    return Member{file.substr(0, end), name == ".zarray"};
  }

  std::optional<std::vector<Member>> consolidated(const Member& root) const {
    const Config copy = is_version_3_ ? root.description.section("consolidated_metadata")
                                      : Config::read(folder_, ".zmetadata").value_or(Config());
    if (copy.find("metadata") == nullptr) return std::nullopt;
    std::vector<Member> members;
    std::map<std::string, Config> files;
    const Config all = copy.section("metadata");
    for (const auto& [key, value] : all.fields()) {
      if (value.kind() != Value::Kind::map) reject("its consolidated metadata is damaged");
      const Config& json = files[key.as_string()] = Config(value, copy.file());
      if (is_version_3_) {
        members.push_back(of_version_3(key.as_string() + '/', json));
      } else if (auto member = described_by(key.as_string())) {
        members.push_back({member->prefix, member->is_array, json});
      }
    }
    for (Member& member : members) {
      stores::check_name(member.prefix);
      if (!is_version_3_) member.attributes = files[member.prefix + ".zattrs"];
    }
    return members;
  }

  std::vector<Member> find_members(const Member& root) {
    const auto copied = consolidated(root);
    if (copied && folder_.access().granularity > 1) return *copied;
    const std::vector<std::string> files = folder_.list(true);
    if (files.empty())
      fail(ErrorKind::unsupported,
           "the server does not list the group, and it has no consolidated metadata; name one of "
           "its arrays");
    std::map<std::string, bool> listed;
    for (const std::string& file : files) {
      if (const auto member = described_by(file)) listed[member->prefix] |= member->is_array;
    }
    std::vector<Member> members;
    std::vector<std::string> gone;
    for (const Member& known : copied.value_or(std::vector<Member>())) {
      const auto found = listed.extract(known.prefix);
      found ? members.push_back({found.key(), found.mapped()}) : gone.push_back(known.prefix);
    }
    if (!gone.empty()) {
      const std::string fault =
          "the consolidated metadata lists what is not there: " + quote_some(gone);
      context_.warn(fault);
      Payload::edit(archive_).add_fault(fault);
    }
    for (const auto& [prefix, is_array] : listed) members.push_back({prefix, is_array});
    io::Job::wait_for_all(members.size(), [&](std::size_t i) {
      members[i] = read_member(members[i].prefix, members[i].is_array);
    });
    return members;
  }

  void add_group(const std::string& path, const Member& group) {
    for (const auto& [key, value] : group.attributes.fields())
      archive_.metadata().set(group.prefix + key.as_string(), codecs::with_numbers(value));
    if (!path.empty() && !group.attributes.empty()) Payload::edit(archive_).groups.push_back(path);
  }

  void add_array(const std::string& name, const Member& array) {
    const Config& json = array.description;
    const auto read_it = [&] {
      Attributes attributes = fields_of(codecs::with_numbers(array.attributes.value()));
      if (const Value* axes = json.find("dimension_names"))
        attributes.set(std::string(axis_names_key), *axes);
      return arrays_.read(stores::subfolder(context_.folder(), array.prefix), parse_array(json),
                          std::move(attributes));
    };
    try {
      context_.add(archive_, name, in_file(json.file(), [&] { return in_tensor(name, read_it); }));
      has_readable_ = true;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::unsupported) throw;
      if (!first_obstacle_) first_obstacle_ = error;
      context_.add(archive_, name, unreadable_array(json, error));
    }
  }

  const ReadContext& context_;
  const stores::Store& folder_;
  bool is_version_3_;
  ArrayReader arrays_;
  Archive archive_;
  std::optional<Error> first_obstacle_;
  bool has_readable_ = false;
};

/// "weights" for "weights.zarr/" and "weights.zarr.zip".
std::string stem_of_folder(const fs::path& path) {
  fs::path stem = (fs::absolute(path / "")).lexically_normal().parent_path().stem();
  if (stem.extension() == ".zarr") stem = stem.stem();
  return stem.empty() ? "array" : stem.native();
}

}  // namespace

bool detect(const InputFile& file) {
  return std::ranges::count(root_names, file.name().native()) != 0;
}

Archive read(const InputFile& file) {
  return StoreReader(file).read(stem_of_folder(fs::path(file.label()) / ".."));
}

bool detect_folder(const stores::Store& folder) {
  return std::ranges::any_of(root_names, [&](std::string_view name) { return folder.holds(name); });
}

Archive read_folder(const ReadContext& context) {
  return StoreReader(context).read(context.label().empty() ? "array"
                                                           : stem_of_folder(context.label()));
}

}  // namespace tenfold::formats::zarr
