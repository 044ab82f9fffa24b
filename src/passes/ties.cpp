#include "passes/ties.h"

#include "io/source.h"
#include "model/records.h"
#include "model/ties.h"

namespace tenfold::passes {

Archive restore_ties(Archive archive) {
  if (recorded_ties(archive).empty()) return archive;
  const std::span entries(archive.begin(), archive.size());
  const std::vector<Tie> ties = find_ties(archive, RecordedTies::verify);
  recorded_ties(archive).clear();
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (ties[i].first != i) archive.replace(entries[i].name, entries[ties[i].first].tensor);
  }
  return archive;
}

Archive forget_ties(Archive archive) {
  archive.metadata().erase(ties_key);
  recorded_ties(archive).clear();
  const std::span entries(archive.begin(), archive.size());
  const std::vector<Tie> ties = find_ties(archive, RecordedTies::ignore);
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (ties[i].first == i) continue;
    const auto& [name, tensor] = entries[i];
    std::vector<Part> parts(tensor.parts().begin(), tensor.parts().end());
    for (Part& part : parts) part.source = io::untied_range(part.source, 0, part.source->size());
    archive.replace(name, {tensor.shape(), tensor.layout(), std::move(parts), tensor.attributes()});
  }
  return archive;
}

}  // namespace tenfold::passes
