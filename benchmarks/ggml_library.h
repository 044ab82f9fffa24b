// ggml's functions, from the libggml-base.so of an installed llama.cpp.
#pragma once

#include <dlfcn.h>
#include <tenfold/tensor.h>

#include <stdexcept>
#include <string>

template <class Function>
Function* find_in(const std::string& library, const std::string& name) {
  void* symbol = ::dlsym(::dlopen(library.c_str(), RTLD_NOW), name.c_str());
  if (symbol == nullptr) throw std::runtime_error("cannot find " + name + " in " + library);
  return reinterpret_cast<Function*>(symbol);
}

/// The tensor's type as those functions spell it, such as "q4_K".
inline std::string ggml_name_of(const tenfold::Tensor& tensor) {
  std::string type(tensor.block_type());
  if (type.ends_with('k')) type.back() = 'K';
  return type;
}
