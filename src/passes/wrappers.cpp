#include "passes/wrappers.h"

#include <array>

#include "passes/rename.h"

namespace tenfold::passes {
namespace {

Renamer unwrapping() {
  return Renamer(std::to_array<Rename>(
      {{R"((?<![^.])(_orig_mod|_checkpoint_wrapped_module|_fsdp_wrapped_module)\.)", ""},
       {R"(^(module\.)+)", ""}}));
}

}  // namespace

std::string without_wrappers(std::string name) {
  thread_local Renamer renamer = unwrapping();
  return renamer.apply(std::move(name));
}

Archive without_wrappers(Archive archive) {
  Renamer renamer = unwrapping();
  return rename(std::move(archive), renamer);
}

}  // namespace tenfold::passes
