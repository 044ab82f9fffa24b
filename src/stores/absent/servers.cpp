// Takes the place of stores/http/ in a build without remote access.
#include "stores/servers.h"

#include "core/fail.h"

namespace tenfold::stores {
namespace {

[[noreturn]] void refuse_url() {
  fail(ErrorKind::unsupported, "this build of Tenfold has no remote access, so it takes no URL");
}

}  // namespace

Place locate_url(const std::filesystem::path& /*url*/, Looks /*looks*/) { refuse_url(); }
bool url_names_folder(const std::filesystem::path& /*url*/) { refuse_url(); }
std::string display_url(const std::filesystem::path& /*url*/) { refuse_url(); }
std::shared_ptr<const WritableStore> store_for_url(const std::filesystem::path& /*url*/) {
  refuse_url();
}

}  // namespace tenfold::stores
