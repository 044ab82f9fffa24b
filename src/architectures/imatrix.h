/// An importance matrix, as llama-imatrix writes it: for each weight, how large the inputs of each
/// of its columns were over some text.
#pragma once

#include <tenfold/archive.h>

#include <map>
#include <string>

#include "layouts/ggml.h"

namespace tenfold::architectures {

struct Imatrix {
  std::map<std::string, Importance, std::less<>> weights;
  /// The name of the text, and how many pieces of it were run.
  std::string dataset;
  std::uint32_t chunks = 0;
};

Imatrix imatrix_of_gguf(const Archive& file);
/// The layout that llama.cpp wrote before it used GGUF, usually named imatrix.dat.
Imatrix imatrix_of_dat(const SourcePtr& file);

}  // namespace tenfold::architectures
