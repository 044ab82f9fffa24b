#include "stores/http/hub.h"

#include "core/fail.h"
#include "core/text.h"
#include "stores/http/settings.h"
#include "stores/http/url.h"

namespace tenfold::http {
namespace {

std::filesystem::path hub_home() {
  return path_setting({"HF_HOME"}, path_setting({"XDG_CACHE_HOME"}, "~/.cache") / "huggingface");
}

bool is_switched_on(const char* variable) {
  const std::string value = lowercase(setting({variable}));
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

std::string hub_token() {
  if (is_switched_on("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return "";
  const std::string token = setting({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
  return token.empty() ? first_word_of(path_setting({"HF_TOKEN_PATH"}, hub_home() / "token"))
                       : token;
}

}  // namespace

Service hub_service(std::string_view& rest) {
  if (rest.starts_with("buckets/") || rest.starts_with("kernels/"))
    fail(ErrorKind::unsupported, "the Hub's {} are not read", next_segment(rest));
  const bool has_type =
      rest.starts_with("models/") || rest.starts_with("datasets/") || rest.starts_with("spaces/");
  const std::string type = has_type ? next_segment(rest) : "models";
  const bool is_model = type == "models";
  const std::string owner = next_segment(rest);
  const std::string versioned = next_segment(rest);
  const std::string repository = versioned.substr(0, versioned.find('@'));
  std::string revision =
      versioned == repository ? "main" : unescape(versioned.substr(repository.size() + 1));
  if (revision == "refs") {  // As in refs/pr/1.
    revision += '/' + next_segment(rest);
    revision += '/' + next_segment(rest);
  }
  if (!is_plain_word(owner, "-._") || !is_plain_word(repository, "-._") || revision.empty())
    fail(ErrorKind::invalid_argument, "a Hugging Face URL is hf://org/repo[@revision]/path");

  Service service{.kind = Service::Kind::hub,
                  .revision = revision,
                  .cache_name = fmt::format("{}--{}--{}", type, owner, repository),
                  .commit = is_commit(revision) ? revision : ""};
  const std::string endpoint =
      use_endpoint(service, setting({"HF_ENDPOINT"}, "https://huggingface.co"), "HF_ENDPOINT");
  service.root = fmt::format("{}/{}{}/{}/resolve/{}", endpoint, is_model ? "" : type + '/', owner,
                             repository, escape(revision));
  service.tree =
      fmt::format("{}/api/{}/{}/{}/tree/{}", endpoint, type, owner, repository, escape(revision));
  if (const std::string token = hub_token(); !token.empty())
    service.token_header = "Authorization: Bearer " + token;
  return service;
}

bool is_commit(std::string_view text) {
  return text.size() == 40 && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

Service at_commit(Service service, const std::string& commit) {
  for (std::string* url : {&service.root, &service.tree}) {
    url->resize(url->rfind('/') + 1);
    *url += commit;
  }
  service.commit = commit;
  return service;
}

bool is_hub_offline() { return is_switched_on("HF_HUB_OFFLINE"); }

std::filesystem::path cache_folder(const Service& service) {
  return path_setting({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, hub_home() / "hub") /
         service.cache_name;
}

}  // namespace tenfold::http
