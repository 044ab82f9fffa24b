/// Which attributes of a pickled or scripted module its `state_dict()` has.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "formats/torch/container.h"

namespace tenfold::formats::torch {

/// The name of the class that a call makes an instance of, or of the function that it calls.
std::string_view class_of(const pickle::Object& call);

/// Returns the items of a dict or an OrderedDict as key, value, key, value and so on.
std::vector<const pickle::Object*> pairs_in(const pickle::Object& dict);

/// A parameter, buffer, submodule or other attribute of a module.
struct Member {
  std::string_view name;
  const pickle::Object* value;
  /// Whether `state_dict()` includes it or, for a submodule, its members.
  bool is_state;
};

/// Recognizes modules among a pickle's objects, and lists their members.
class Modules {
 public:
  /// `container` supplies the code of a TorchScript archive's classes. It may be null.
  Modules(const InputFile& file, const Container* container) : file_(file), container_(container) {}

  /// Returns a module's members in the order of `state_dict()`, or nullopt if the object is not a
  /// module.
  std::optional<std::vector<Member>> members(const pickle::Object& object);

 private:
  /// Returns the names of a scripted module's parameters and then its buffers, or null if the class
  /// is not a scripted module.
  const std::vector<std::string>* declared_in(std::string_view class_name);

  const InputFile& file_;
  const Container* container_;
  std::set<std::string> files_read_;
  std::map<std::string, std::vector<std::string>, std::less<>> classes_;
};

}  // namespace tenfold::formats::torch
