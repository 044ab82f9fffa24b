#include "formats/dcp/gathering.h"

#include <algorithm>

#include "core/checked.h"
#include "core/dtype.h"
#include "core/fail.h"
#include "core/shape.h"
#include "core/text.h"
#include "io/read.h"
#include "io/source.h"
#include "model/layout.h"
#include "transforms/assembly.h"

namespace tenfold::formats::dcp {

namespace {

/// Opening must stay cheap, so only the first bytes are compared.
bool start_alike(const Tensor& a, const Tensor& b) {
  if (!is_dense(a) || !is_dense(b)) return true;
  const auto start_of = [](const Tensor& tensor) {
    return io::subrange(tensor.parts()[0].source, 0,
                        std::min<std::uint64_t>(tensor.parts()[0].source->size(), 1024));
  };
  return io::same_bytes({start_of(a)}, {start_of(b)});
}

}  // namespace

void Gathering::declare(const std::string& name, const std::optional<Shape>& shape) {
  const auto [known, is_new] = tensors_.try_emplace(name, Gathered{shape});
  if (is_new) order_.push_back(name);
  if (known->second.shape != shape)
    throw make_error(ErrorKind::invalid_file, "it has the shape {} on one rank and {} on another",
                     to_string(known->second.shape.value_or(Shape())),
                     to_string(shape.value_or(Shape())))
        .in_tensor(name);
}

void Gathering::add(const std::string& name, DType dtype, transforms::Piece piece) {
  Gathered& tensor = tensors_.at(name);
  in_tensor(name, [&] {
    if (tensor.dtype.value_or(dtype) != dtype)
      reject("it is {} on one rank and {} on another", to_string(tensor.dtype.value_or(dtype)),
             to_string(dtype));
    tensor.dtype = dtype;
    const bool is_empty = element_count(piece.shape) == 0;
    if (piece.start.size() != piece.shape.size()) {
      if (is_empty) return;  // A rank with nothing of a matrix may save a vector of no elements.
      reject("its slice of {} cannot start at {}", to_string(piece.shape), to_string(piece.start));
    }
    tensor.reach.resize(std::max(tensor.reach.size(), piece.shape.size()));
    for (std::size_t i = 0; i < piece.shape.size(); ++i)
      tensor.reach[i] = std::max(
          tensor.reach[i], piece.shape[i] == 0 ? 0 : checked_add(piece.start[i], piece.shape[i]));
    if (!is_empty) tensor.pieces.try_emplace({piece.start, piece.shape}, std::move(piece.source));
  });
}

void Gathering::add(const std::string& name, const Shape& start, const Tensor& slice) {
  if (!is_dense(slice) || !is_numeric(slice.dtype()))
    throw Error(ErrorKind::unsupported, "its slices are not dense tensors of numbers")
        .in_tensor(name);
  add(name, slice.dtype(), {start, slice.shape(), slice.parts()[0].source});
}

void Gathering::add_copy(const std::string& name, const Tensor& tensor) {
  declare(name, tensor.shape());
  Gathered& gathered = tensors_.at(name);
  if (!gathered.copy) {
    gathered.copy = tensor;
  } else if (!std::exchange(gathered.was_compared, true) && !start_alike(*gathered.copy, tensor)) {
    unlike_copies_.push_back(name);
  }
}

Archive Gathering::finish(const ReadContext& context) && {
  if (!unlike_copies_.empty())
    context.warn(
        "these are not sharded, yet differ between the ranks, and only the first rank's are "
        "read: " +
        quote_some(unlike_copies_));
  Archive archive;
  for (const std::string& name : order_) {
    const Gathered tensor = std::move(tensors_.at(name));
    context.add(archive, name, in_tensor(name, [&] {
                  if (tensor.copy && tensor.dtype)
                    reject("it is whole on one rank and sliced on another");
                  if (tensor.copy) return *tensor.copy;
                  if (!tensor.dtype) reject("no rank has a slice of it");
                  std::vector<transforms::Piece> pieces;
                  pieces.reserve(tensor.pieces.size());
                  for (const auto& [box, source] : tensor.pieces)
                    pieces.push_back({box.first, box.second, source});
                  return transforms::join_pieces(tensor.shape.value_or(tensor.reach), *tensor.dtype,
                                                 std::move(pieces));
                }));
  }
  return archive;
}

void require_all_ranks(const std::set<std::uint64_t>& ranks, std::uint64_t least) {
  std::uint64_t first_missing = 0;
  while (ranks.contains(first_missing)) ++first_missing;
  const std::uint64_t count = std::max(least, ranks.empty() ? 0 : *ranks.rbegin() + 1);
  if (first_missing < count)
    reject("the file of rank {} is missing; of at least {} ranks, {} are there", first_missing,
           count, ranks.size());
}

std::optional<std::uint64_t> take_number(std::string_view& text) {
  const std::string digits(text.substr(0, text.find_first_not_of("0123456789")));
  text.remove_prefix(digits.size());
  if (digits.empty() || digits.size() > 9) return std::nullopt;
  return std::stoull(digits);
}

}  // namespace tenfold::formats::dcp
