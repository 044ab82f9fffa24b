// Finds inputs with equal bytes while reading as little as it can. Inputs that share storage are
// equal without a read. The others start as one group, which is split by size, by a hash of the
// first KiB, and then by a hash of all the bytes. An input that is alone in its group drops out.
#include "codecs/duplicates.h"

#include <algorithm>
#include <map>

#include "codecs/digest.h"
#include "io/job.h"
#include "io/memory.h"
#include "io/source.h"

namespace tenfold::codecs {
namespace {

using Group = std::vector<std::size_t>;

/// Divides each group by a key, and keeps the parts that still have two members or more.
template <class Key>
std::vector<Group> refine(const std::vector<Group>& groups, Key key) {
  Group all;
  for (const Group& group : groups) all.insert(all.end(), group.begin(), group.end());
  std::vector<decltype(key(0))> keys(all.size());
  io::Job::wait_for_all(all.size(), [&](std::size_t i) { keys[i] = key(all[i]); });

  std::vector<Group> refined;
  auto next = keys.begin();
  for (const Group& group : groups) {
    std::map<decltype(key(0)), Group> by_key;
    for (const std::size_t i : group) by_key[std::move(*next++)].push_back(i);
    for (auto& [value, members] : by_key) {
      if (members.size() > 1) refined.push_back(std::move(members));
    }
  }
  return refined;
}

io::Block read(const io::Input& input, std::uint64_t offset, std::uint64_t most) {
  io::Job::poll();
  io::Block block = io::allocate(std::min(most, input.source->size() - offset));
  input.read(offset, block.bytes());
  return block;
}

std::string digest(const io::Input& input, std::uint64_t length) {
  const auto hasher = Hasher::start(Algorithm::xxh3);
  const std::uint64_t step = std::min(length, io::chunk_size(*input.source));
  for (std::uint64_t offset = 0; offset < std::min(length, input.source->size()); offset += step) {
    hasher->update(read(input, offset, step).bytes());
  }
  return hasher->finish();
}

}  // namespace

std::vector<std::size_t> first_of_same_bytes(std::span<const io::Input> inputs) {
  std::vector<std::size_t> first = io::first_of_same_storage(inputs);
  std::vector<Group> groups(1);
  for (std::size_t i = 0; i < first.size(); ++i) {
    if (first[i] == i) groups[0].push_back(i);
  }

  groups = refine(groups, [&](std::size_t i) { return inputs[i].source->size(); });
  groups = refine(groups, [&](std::size_t i) { return digest(inputs[i], 1024); });
  groups =
      refine(groups, [&](std::size_t i) { return digest(inputs[i], inputs[i].source->size()); });
  // Different bytes can have equal hashes, so the bytes themselves are compared last.
  for (const Group& group : groups) {
    for (auto later = group.begin() + 1; later != group.end(); ++later) {
      first[*later] = *std::find_if(group.begin(), later, [&](std::size_t i) {
        return io::same_bytes(inputs[i], inputs[*later]);
      });
    }
  }
  for (std::size_t& position : first) position = first[position];
  return first;
}

}  // namespace tenfold::codecs
