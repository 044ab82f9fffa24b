#include "passes/blend.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/dtype.h"
#include "core/fail.h"
#include "core/text.h"
#include "io/read.h"
#include "model/layout.h"
#include "model/payload.h"
#include "model/ties.h"
#include "passes/dequantize.h"
#include "passes/pass.h"
#include "passes/ties.h"
#include "transforms/blend.h"
#include "transforms/cast.h"

namespace tenfold::passes {
namespace {

/// Some formats store a tie under one name and others under each. This gives `lacking` the further
/// names that `other` has for its tensors.
void add_tied_names(Archive& lacking, const Archive& other) {
  const std::span entries(other.begin(), other.size());
  const std::vector<Tie> ties = find_ties(other, RecordedTies::ignore);
  std::vector<std::optional<Tensor>> of_group(entries.size());
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (const Tensor* tensor = lacking.find(entries[i].name)) of_group[ties[i].first] = *tensor;
  }
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const std::optional<Tensor>& tensor = of_group[ties[i].first];
    if (tensor && !lacking.contains(entries[i].name)) lacking.add(entries[i].name, *tensor);
  }
}

void require_agreement(Archive first, const Archive& other, const std::string& first_label,
                       const std::string& label) {
  add_tied_names(first, other);
  std::vector<std::string> missing;
  std::vector<std::string> extra;
  std::vector<std::string> unlike;
  constexpr std::size_t most_described = 5;
  std::size_t unlike_count = 0;
  for (const auto& [name, tensor] : first) {
    const Tensor* theirs = other.find(name);
    if (theirs == nullptr) {
      missing.push_back(name);
    } else if ((theirs->shape() != tensor.shape() ||
                is_floating(theirs->dtype()) != is_floating(tensor.dtype())) &&
               ++unlike_count <= most_described) {
      unlike.push_back(fmt::format("{} is {} {}, not {} {}", quote(name),
                                   to_string(theirs->dtype()), to_string(theirs->shape()),
                                   to_string(tensor.dtype()), to_string(tensor.shape())));
    }
  }
  for (const auto& entry : other) {
    if (!first.contains(entry.name)) extra.push_back(entry.name);
  }
  if (unlike_count > unlike.size())
    unlike.push_back(fmt::format("{} more differ in shape", unlike_count - unlike.size()));
  if (!missing.empty()) unlike.push_back("it lacks " + quote_some(missing));
  if (!extra.empty()) unlike.push_back("only it has " + quote_some(extra));
  if (!unlike.empty())
    throw make_error(ErrorKind::invalid_argument, "it cannot be blended with {}: {}",
                     printable(first_label), fmt::join(unlike, "; "))
        .in_file(label);
}

bool are_same(const Tensor& a, const Tensor& b) {
  if (a.dtype() != b.dtype() || a.shape() != b.shape() || a.layout() != b.layout()) return false;
  if (is_nested(a)) return std::ranges::equal(a.children(), b.children(), are_same);
  if (a.dtype() == DType::string) return a.strings() == b.strings();
  return std::ranges::equal(a.parts(), b.parts(), [](const Part& x, const Part& y) {
    return io::same_bytes({x.source}, {y.source});
  });
}

Tensor dense_values(const Tensor& tensor, const SaveOptions& options) {
  if (is_sparse(tensor) && options.densify) return tensor.densify();
  dense_part(tensor, "blend");
  return tensor;
}

Tensor blended(std::vector<Tensor> tensors, std::span<const double> weights,
               const BlendOptions& options) {
  if (options.method == BlendMethod::linear) return transforms::weighted_mean(tensors, weights);
  if (options.method == BlendMethod::slerp)
    return transforms::slerp(tensors[0], tensors[1], weights[1] / (weights[0] + weights[1]),
                             options.convert.save.execution.threads);
  const Tensor base = tensors.back();
  tensors.pop_back();
  return transforms::add_differences(base, std::move(tensors), weights);
}

}  // namespace

void check_blend(const BlendOptions& options, std::size_t sources) {
  const bool adds = options.method == BlendMethod::add;
  if (options.method == BlendMethod::slerp && sources != 2)
    fail(ErrorKind::invalid_argument, "slerp takes two sources and then the target, not {}",
         sources);
  if (sources < (adds ? 1 : 2))
    fail(ErrorKind::invalid_argument, "a blend takes at least {} and then the target",
         adds ? "one source" : "two sources");
  if (adds != options.base_model.has_value())
    throw Error(ErrorKind::invalid_argument, "")
        .suggest(adds ? "{} needs {}" : "only {} takes {}", {{"method", "add"}, {"base_model"}});
  const std::vector<double>& weights = options.weights;
  if (weights.empty()) return;
  if (weights.size() != sources)
    fail(ErrorKind::invalid_argument,
         "each source takes one weight, but there are {} for {} sources", weights.size(), sources);
  if (!std::ranges::all_of(weights,
                           [](double each) { return std::isfinite(static_cast<float>(each)); }))
    fail(ErrorKind::invalid_argument, "a weight is not a finite number");
  const double largest =
      std::abs(std::ranges::max(weights, {}, [](double each) { return std::abs(each); }));
  if (!adds && std::abs(std::accumulate(weights.begin(), weights.end(), 0.0)) <= 1e-12 * largest)
    fail(ErrorKind::invalid_argument, "the weights sum to zero, so they have no mean");
}

Archive blend(std::vector<Archive> sources, const std::vector<std::string>& labels,
              const BlendOptions& options) {
  const SaveOptions& save = options.convert.save;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    in_file(labels[i], [&] { require_unquantized(sources[i], "blended"); });
    sources[i] = restore_ties(std::move(sources[i]));
    if (i == 0) continue;
    add_tied_names(sources[i], sources[0]);
    require_agreement(sources[0], sources[i], labels[0], labels[i]);
  }
  std::vector<double> weights = options.weights;
  weights.resize(sources.size() - (options.base_model ? 1 : 0), 1);

  std::vector<std::string> differing;
  Archive result = change_each_tensor(sources[0], [&](const Archive::Entry& entry) {
    const Tensor& first = entry.tensor;
    std::vector<Tensor> tensors;
    tensors.reserve(sources.size());
    for (const Archive& source : sources) tensors.push_back(source.at(entry.name));
    if (!is_floating(first.dtype()) || first.size() == 0) {
      if (!std::ranges::all_of(std::span(tensors).subspan(1),
                               [&](const Tensor& each) { return are_same(first, each); }))
        differing.push_back(entry.name);
      return first;
    }
    for (Tensor& each : tensors) each = dense_values(each, save);
    const Tensor values = blended(std::move(tensors), weights, options);
    return transforms::round_provisionally({values.shape(), values.parts()[0], first.attributes()},
                                           first.dtype(), save.cast);
  });
  for (const Archive& source : std::span(sources).subspan(1)) Payload::check_too(result, source);
  if (differing.empty()) return result;
  const std::string loss =
      "these are not floats and differ between the sources, so they come from the first: " +
      quote_some(differing);
  save.strict ? fail_strict(loss) : warn(save.execution, loss);
  return result;
}

}  // namespace tenfold::passes
