#include <tenfold/tree.h>

#include "core/fail.h"
#include "model/tree.h"

namespace tenfold {

Value tree_of(const Archive& archive, const Execution& execution) {
  const auto tree = stored_tree(archive);
  if (!tree) return to_value(flat_tree(archive));
  if (const auto classes = classes_in(*tree); !classes.empty())
    warn(execution, "cannot restore " + describe_objects(classes));
  return to_value(*tree);
}

}  // namespace tenfold
