#include "passes/wrappers.h"

#include <string_view>

namespace tenfold::passes {

std::string without_wrappers(std::string name) {
  name.insert(0, 1, '.');
  for (const std::string_view wrapper :
       {"._orig_mod.", "._checkpoint_wrapped_module.", "._fsdp_wrapped_module."}) {
    for (std::size_t at = 0; (at = name.find(wrapper, at)) != std::string::npos;)
      name.erase(at, wrapper.size() - 1);
  }
  constexpr std::string_view parallel = ".module.";
  std::size_t start = 0;
  while (std::string_view(name).substr(start).starts_with(parallel)) start += parallel.size() - 1;
  return name.substr(start + 1);
}

}  // namespace tenfold::passes
