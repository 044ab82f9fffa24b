// A ShardedTensor says where its slices start. For a DTensor, that follows from the rank's
// coordinates in a mesh of ranks, and from a placement for each axis of the mesh: `Replicate`, or
// `Shard(dim)`, which cuts what is left of that dimension in pieces of ceil(length / ranks).
#include "formats/torch/slices.h"

#include <algorithm>
#include <numeric>

#include "core/checked.h"
#include "core/shape.h"
#include "core/text.h"
#include "formats/torch/modules.h"

namespace tenfold::formats::torch {
namespace {

using pickle::Object;

/// The arguments of a tensor subclass's rebuilding: a function, the class, its arguments and the
/// state.
std::span<const Object* const> subclass_arguments(const Object& call) {
  return call.arguments->as_sequence(4);
}

/// The ranks along one axis of a mesh, which is a number or, if it was flattened, a tuple of them.
std::uint64_t ranks_along(const Object& axis) {
  if (axis.kind == pickle::Kind::call) return element_count(axis.at("shape").as_shape());
  return axis.kind == pickle::Kind::integer ? static_cast<std::uint64_t>(axis.number)
                                            : element_count(axis.as_shape());
}

/// Older versions of torch keep the mesh as a tensor of ranks, and newer ones as a layout.
Shape mesh_shape(const Object& mesh) {
  const Object* layout = mesh.attribute("_layout");
  if (layout == nullptr) {
    const Object& ranks = mesh.at("mesh");
    if (ranks.kind != pickle::Kind::call) reject("its mesh is no tensor");
    return ranks.arguments->as_sequence(3)[2]->as_shape();
  }
  const Object* axes = layout->attribute("axes");
  if (axes == nullptr) axes = &layout->at("shape");
  if (axes->kind == pickle::Kind::integer) return {ranks_along(*axes)};
  Shape shape;
  for (const Object* axis : axes->as_sequence()) shape.push_back(ranks_along(*axis));
  return shape;
}

bool is_strided(const Object* placement) { return placement->called().ends_with("._StridedShard"); }

/// The mesh's axes in the order in which they cut. FSDP marks its axis as strided if it cuts what
/// tensor parallelism, on a later axis, has left.
std::vector<std::size_t> order_of_cuts(const Object& spec,
                                       std::span<const Object* const> placements) {
  std::vector<std::size_t> order(placements.size());
  std::iota(order.begin(), order.end(), 0);
  const auto strided = std::ranges::stable_partition(
      order, [&](std::size_t axis) { return !is_strided(placements[axis]); });
  std::ranges::reverse(strided);
  if (const Object* entries = spec.attribute("shard_order");
      entries != nullptr && strided.empty()) {
    for (const Object* entry : entries->as_sequence()) {
      if (entry->kind != pickle::Kind::call ||
          !std::ranges::is_sorted(entry->arguments->as_sequence(2)[1]->as_shape()))
        fail(ErrorKind::unsupported, "its shard_order is not that of its mesh");
    }
  }
  return order;
}

RankSlices slices_of_dtensor(const Object& call, const Shape& shape) {
  const Object* state = subclass_arguments(call)[3];
  if (state->kind == pickle::Kind::tuple) state = state->as_sequence(2)[1];
  const Object* local = state->find("_local_tensor");
  const Object* spec = state->find("_spec");
  if (local == nullptr || spec == nullptr) reject("its DTensor has no _local_tensor or no _spec");
  const Shape mesh = mesh_shape(spec->at("mesh"));
  const Object* position = spec->at("mesh").attribute("_coordinate_on_dim");
  if (position == nullptr) return {shape, element_count(mesh), {}};  // The rank is not in the mesh.
  const Shape coordinates = position->as_shape();
  const auto placements = spec->at("placements").as_sequence();
  if (!std::ranges::equal(coordinates, mesh, std::less()) || placements.size() != mesh.size())
    reject("its placements do not suit its mesh");

  Shape start(shape.size());
  Shape lengths = shape;
  Shape pieces(shape.size(), 1);
  for (const std::size_t axis : order_of_cuts(*spec, placements)) {
    const Object& placement = *placements[axis];
    const std::string_view kind = placement.called().substr(placement.called().rfind('.') + 1);
    if (kind == "Replicate") continue;
    if (kind != "Shard" && !is_strided(&placement))
      fail(ErrorKind::unsupported, "its placement {} is not supported", quote(kind));
    const std::int64_t given = placement.at("dim").as_int();
    const auto dim = static_cast<std::size_t>(given < 0 ? given + std::ssize(shape) : given);
    if (dim >= shape.size()) reject("it is sharded along an axis that it lacks");
    if (is_strided(&placement) &&
        std::cmp_not_equal(placement.at("split_factor").as_int(), pieces[dim]))
      fail(ErrorKind::unsupported, "its _StridedShard leaves each rank a slice with gaps");
    const std::uint64_t step = ceil_div(lengths[dim], mesh[axis]);
    const std::uint64_t skipped = std::min(checked_mul(step, coordinates[axis]), lengths[dim]);
    start[dim] += skipped;
    lengths[dim] = std::min(step, lengths[dim] - skipped);
    pieces[dim] *= mesh[axis];
  }
  return {shape, element_count(mesh), {{start, "_local_tensor", local}}};
}

/// Its state is this rank's shards, the metadata of all, and the process group.
RankSlices slices_of_sharded_tensor(const Object& call, const Shape& shape) {
  const auto state = subclass_arguments(call)[3]->as_sequence(3);
  const Object* ranks = state[2]->attribute("local_world_size");
  RankSlices result{shape, ranks != nullptr ? static_cast<std::uint64_t>(ranks->as_int()) : 0, {}};
  for (const Object* shard : state[0]->as_sequence()) {
    result.slices.push_back({shard->at("metadata").at("shard_offsets").as_shape(),
                             fmt::format("0.{}.tensor", result.slices.size()),
                             &shard->at("tensor")});
  }
  return result;
}

}  // namespace

bool is_sliced(const Object& call) {
  const std::string_view name = class_of(call);
  return call.called().starts_with("torch._tensor._rebuild_from_type") &&
         name.starts_with("torch.distributed.") &&
         (name.ends_with(".DTensor") || name.ends_with(".ShardedTensor"));
}

RankSlices slices_in(const Object& call) {
  const Shape shape = subclass_arguments(call)[2]->as_sequence(3)[2]->as_shape();
  return class_of(call).ends_with(".DTensor") ? slices_of_dtensor(call, shape)
                                              : slices_of_sharded_tensor(call, shape);
}

}  // namespace tenfold::formats::torch
