#include "fixtures.h"

namespace tenfold::test {
namespace {

struct ChecksumCase {
  std::string file;
  SaveOptions options{};
};

std::ostream& operator<<(std::ostream& out, const ChecksumCase& each) { return out << each.file; }

class SavingWithChecksums : public testing::TestWithParam<ChecksumCase> {};

TEST_P(SavingWithChecksums, ComputesEachBlockOnce) {
  Archive archive;
  std::vector<std::shared_ptr<CountingSource>> sources;
  for (const std::uint64_t rows : {3000U, 1U, 700U}) {
    const Shape shape{rows, 1024};
    sources.push_back(std::make_shared<CountingSource>(bytes_of(ramp(shape))));
    archive.add(std::to_string(rows),
                {shape, Part{.dtype = DType::float32, .source = sources.back()}});
  }
  const Folder folder;
  SaveOptions options = GetParam().options;
  options.checksum = true;
  options.execution.threads = 4;
  if (options.quantize.empty()) options.dtype = DType::float64;
  const SavePlan plan = save(archive, folder / GetParam().file, options);

  // Files are written in chunks of 1 MiB, and a quantized block that lies across two is in both.
  const std::uint64_t straddling = options.quantize.empty() ? 0 : 3 * 32 * sizeof(float);
  for (const auto& source : sources)
    EXPECT_THAT(source->bytes_read() - source->size(), testing::Le(straddling));
  const Verification found = verify(plan.files.back().path);
  EXPECT_THAT(found.problems, IsEmpty());
  EXPECT_EQ(found.checked, 3);
}

INSTANTIATE_TEST_SUITE_P(
    Formats, SavingWithChecksums,
    testing::Values(ChecksumCase{"m.safetensors"},
                    ChecksumCase{"shards.safetensors", {.max_shard_size = 1 << 20}},
                    ChecksumCase{"m.gguf", {.quantize = "q8_0"}},
                    ChecksumCase{"splits.gguf", {.max_shard_size = 1 << 20}},
                    ChecksumCase{"m.onnx"}, ChecksumCase{"external.onnx", {.external_data = true}},
                    ChecksumCase{"m.h5"}, ChecksumCase{"chunks.h5", {.compress = "default"}},
                    ChecksumCase{"m.zt", {.quantize = "q8_0"}}, ChecksumCase{"m.pt"},
                    ChecksumCase{"m.npz"}, ChecksumCase{"m.carton"}));

}  // namespace
}  // namespace tenfold::test
