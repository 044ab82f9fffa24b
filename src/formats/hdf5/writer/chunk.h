/// Datasets in chunks that are shuffled and deflated.
#pragma once

#include <cstdint>
#include <span>

#include "formats/hdf5/writer/outline.h"
#include "io/job.h"
#include "io/sink.h"

namespace tenfold::formats::hdf5 {

/// Gives the dataset a chunk shape. It stays contiguous if it is too small to be worth an index, is
/// a scalar, or has items larger than a chunk.
void choose_chunks(Outline::Dataset& dataset);

/// Returns the bytes that `write_chunks` streams for a dataset, as a measure of progress.
std::uint64_t chunking_work(const Outline::Dataset& dataset);

/// Writes the chunks and then the index of each dataset that has a chunk shape, and sets the
/// dataset's `data` to the address of the index.
void write_chunks(std::span<Outline::Dataset> datasets, io::Sink& sink, io::Job& job);

}  // namespace tenfold::formats::hdf5
