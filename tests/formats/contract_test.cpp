// What every format promises. A new format adds one row.
#include "core/dtype.h"
#include "fixtures.h"
#include "formats/table.h"

namespace tenfold::test {
namespace {

struct Contract {
  std::string id;
  /// The dtypes that it refuses.
  std::vector<DType> lacks;
  bool many_tensors = true;
  bool metadata = true;
  bool checksums = false;
  bool shares_ties = false;
  /// Whether tensors are aligned within the one file.
  bool aligns = true;
};

void PrintTo(const Contract& contract, std::ostream* out) { *out << contract.id; }

std::vector<Contract> contracts() {
  using enum DType;
  const std::vector<DType> not_numpy{
      int2,          int4,          uint2,           uint4,       float4_e2m1fn,   float6_e2m3fn,
      float6_e3m2fn, float8_e4m3fn, float8_e4m3fnuz, float8_e5m2, float8_e5m2fnuz, float8_e8m0fnu,
      bfloat16,      opaque};
  std::vector<DType> not_carton = not_numpy;
  not_carton.insert(not_carton.end(), {bool_, float16, complex64, complex128});
  std::vector<DType> not_gguf = not_numpy;
  std::erase(not_gguf, bfloat16);
  not_gguf.insert(not_gguf.end(),
                  {bool_, uint8, uint16, uint32, uint64, complex64, complex128, string});
  std::vector<DType> not_hdf5 = not_numpy;
  std::erase(not_hdf5, bfloat16);
  std::erase(not_hdf5, float8_e5m2);
  return {
      {.id = "safetensors", .lacks = {int2, int4, uint2, uint4, complex128, string, opaque}},
      {.id = "zt", .lacks = {}, .checksums = true, .shares_ties = true},
      {.id = "gguf", .lacks = not_gguf},
      {.id = "torch",
       .lacks = {int2, int4, uint2, uint4, float6_e2m3fn, float6_e3m2fn, string, opaque},
       .metadata = false,
       .checksums = true,
       .shares_ties = true},
      {.id = "npy", .lacks = not_numpy, .many_tensors = false, .metadata = false},
      {.id = "carton", .lacks = not_carton, .checksums = true},
      {.id = "hdf5", .lacks = not_hdf5, .shares_ties = true},
      {.id = "npz", .lacks = not_numpy, .metadata = false, .checksums = true},
      {.id = "onnx", .lacks = {opaque}, .aligns = false},
  };
}

Tensor sample(DType dtype) {
  if (dtype == DType::string) return Tensor::from_strings({"", "naïve", "猫", "a\tb"}, {2, 2});
  if (dtype == DType::bool_) return Tensor::from_vector<bool>({true, false, true}, {3});
  if (dtype != DType::opaque) return {dtype, {2, 4}, buffer_of(random_bytes(bit_width(dtype)))};
  return {{2},
          Part{.dtype = dtype,
               .source = make_source(buffer_of("abcdef")),
               .opaque = std::make_shared<OpaqueType>("acme", "triple", 3)}};
}

class EveryFormat : public testing::TestWithParam<Contract> {
 protected:
  /// The tensor is named as the file is, for formats that keep no names.
  Tensor round_trip(const Tensor& tensor) const {
    save(archive_of({{"w", tensor}}), path_);
    return open(path_).at("w");
  }

  static Buffer bytes(const Archive& archive, unsigned threads = 0) {
    return save_to_buffer(archive, {.format = GetParam().id, .execution = {.threads = threads}});
  }

  Folder folder_;
  fs::path path_ = folder_ / ("w" + std::string(formats::by_id(GetParam().id).extensions[0]));
};

INSTANTIATE_TEST_SUITE_P(Contract, EveryFormat, testing::ValuesIn(contracts()),
                         testing::PrintToStringParamName());

TEST(Contracts, CoverEveryFormatThatIsWrittenAsAFile) {
  const auto rows = contracts();
  for (const auto& format : formats::all()) {
    const bool is_file = format.plan != nullptr && format.read_folder == nullptr;
    EXPECT_EQ(std::ranges::count(rows, format.id, &Contract::id), is_file ? 1 : 0) << format.id;
  }
}

TEST_P(EveryFormat, KeepsEachDtypeOrRefusesItBeforeWriting) {
  for (const auto& row : all_dtypes()) {
    SCOPED_TRACE(row.name);
    const Tensor tensor = sample(row.dtype);
    fs::remove(path_);
    if (std::ranges::count(GetParam().lacks, row.dtype) != 0) {
      EXPECT_FAILS(loss, "exclude=...", round_trip(tensor));
      EXPECT_THAT(folder_.list(), IsEmpty());
      continue;
    }
    const Tensor back = round_trip(tensor);
    EXPECT_EQ(back.dtype(), row.dtype);
    EXPECT_EQ(back.shape(), tensor.shape());
    if (row.dtype == DType::string) {
      EXPECT_EQ(back.strings(), tensor.strings());
    } else {
      EXPECT_EQ(bytes_of(back), bytes_of(tensor));
    }
  }
}

TEST_P(EveryFormat, KeepsScalarsEmptyTensorsAndUnitAxes) {
  for (const Shape& shape : {Shape{}, Shape{0}, Shape{2, 0, 3}, Shape{1, 1, 5, 1}}) {
    const Tensor back = round_trip(ramp(shape));
    EXPECT_EQ(back.shape(), shape);
    EXPECT_EQ(back.to_vector<float>(), ramp(shape).to_vector<float>());
  }
}

TEST_P(EveryFormat, KeepsNamesAndTiesOrRefusesSeveralTensors) {
  const Tensor tied = ramp({3});
  const Archive archive =
      archive_of({{"a.0/b", tied}, {"größe \"重\"\n", ramp<std::int8_t>({5})}, {"z", tied}});
  if (!GetParam().many_tensors) {
    EXPECT_FAILS(loss, "include=...", bytes(archive));
    return;
  }
  const Archive back = open(bytes(archive));
  EXPECT_EQ(names_of(back), names_of(archive));
  EXPECT_EQ(back.at("z").to_vector<float>(), tied.to_vector<float>());
  EXPECT_EQ(back.at("z").is_tied_to(back.at("a.0/b")), GetParam().shares_ties);
  EXPECT_TRUE(open(bytes({})).empty());
}

TEST_P(EveryFormat, KeepsMetadataOrWarnsOnce) {
  Archive archive = archive_of({{"w", ramp({2})}});
  archive.metadata() = {{"a", "x"}, {"b", "é"}};
  std::vector<std::string> warnings;
  save(archive, path_, {.execution = {.warn = [&](auto line) { warnings.emplace_back(line); }}});
  const Archive back = open(path_);
  for (const auto& entry : archive.metadata())
    EXPECT_EQ(std::ranges::count(back.metadata(), entry), GetParam().metadata ? 1 : 0);
  EXPECT_EQ(warnings.size(), GetParam().metadata ? 0 : 1);
  EXPECT_EQ(
      bool(fails(ErrorKind::loss, "strict=true", [&] { save(archive, path_, {.strict = true}); })),
      !GetParam().metadata);
}

TEST_P(EveryFormat, IsToldByContentNotByName) {
  save(archive_of({{"w", ramp({2})}}), folder_ / "misnamed.npz", {.format = GetParam().id});
  EXPECT_EQ(open(folder_ / "misnamed.npz").format(), GetParam().id);
}

TEST_P(EveryFormat, OpensFromMemoryWithoutACopy) {
  const Buffer file = bytes(archive_of({{"w", ramp({100})}}));
  const Buffer view = open(Buffer::from_static(file.data(), file.size())).begin()->tensor.bytes();
  EXPECT_EQ(text_of(file.slice(view.bytes())), bytes_of(ramp({100})));
  EXPECT_TRUE(!GetParam().aligns || view.view<float>()[99] == 99);
}

TEST_P(EveryFormat, OpeningCostsTheHeader) {
  const auto source =
      std::make_shared<CountingSource>(text_of(bytes(archive_of({{"w", ramp({1 << 20})}}))));
  EXPECT_EQ(open(source).size(), 1);
  EXPECT_LT(source->bytes_read(), 80'000);
}

TEST_P(EveryFormat, ThePlanSaysWhereEverythingLands) {
  const Archive archive = archive_of({{"w", ramp({1000})}});
  const SavePlan plan = plan_save(archive, path_, {.align = 8192});
  EXPECT_THAT(folder_.list(), IsEmpty());
  save(archive, path_, {.align = 8192});
  const Location location = open(path_).at("w").location().value_or(Location());
  for (const auto& file : plan.files) EXPECT_EQ(file.size, fs::file_size(file.path));
  EXPECT_EQ(plan.files[0].tensors[0].offset, location.offset);
  EXPECT_EQ(location.offset % 8192, 0);
  EXPECT_EQ(read_file(location.path).substr(location.offset, location.size),
            bytes_of(archive.at("w")));
}

TEST_P(EveryFormat, WritesTheSameBytesOnAnyThreadCountAndThroughAWriter) {
  const Archive archive =
      archive_of({{"w", ramp({3'000'001}).astype(DType::int16, Casting::saturate)}});
  const std::string expected = text_of(bytes(archive, 1));
  EXPECT_TRUE(text_of(bytes(archive, 4)) == expected);
  Writer writer(path_);
  writer.add("w", archive.at("w"));
  writer.commit();
  EXPECT_TRUE(read_file(path_) == expected);
}

TEST_P(EveryFormat, SavingOverAFileLeavesItsTensorsIntact) {
  const Tensor old = round_trip(ramp({5000}));
  const Buffer view = old.bytes();
  EXPECT_THAT(round_trip(old.slice({Slice{4998}})).to_vector<float>(), ElementsAre(4998, 4999));
  EXPECT_TRUE(text_of(view) == bytes_of(ramp({5000})));
  EXPECT_EQ(old.to_vector<float>()[4999], 4999);
}

TEST_P(EveryFormat, AFailedOrCancelledSaveLeavesTheOldFile) {
  round_trip(ramp({3}));
  const std::string before = read_file(path_);
  const Archive large = archive_of({{"w", ramp({2 << 20})}});
  EXPECT_FAILS(cast, "tensor \"w\": element 32768", save(large, path_, {.dtype = DType::int16}));
  std::uint64_t done = 0;
  const Execution halfway{.progress = [&](auto bytes_done, auto) { done = bytes_done; },
                          .cancelled = [&] { return done > 0; }};
  EXPECT_FAILS(cancelled, "", save(large, path_, {.execution = halfway}));
  EXPECT_EQ(read_file(path_), before);
  EXPECT_EQ(folder_.list().size(), 1);
}

TEST_P(EveryFormat, EveryTruncationIsRefused) {
  const Buffer file = bytes(archive_of({{"w", ramp({16})}}));
  for (std::size_t size = 0; size < file.size();
       size += size < 300 || size + 1300 > file.size() ? 1U : 1000U) {
    ASSERT_TRUE(fails(ErrorKind::invalid_file, size < 16 ? "" : "incomplete download", [&] {
      open(file.slice(0, size));
    })) << size;
  }
}

TEST_P(EveryFormat, AFlippedBitIsFoundWhereThereAreChecksums) {
  const auto offset = round_trip(ramp({1000})).location().value_or(Location()).offset;
  EXPECT_TRUE(verify(path_).ok());
  EXPECT_EQ(verify(path_).checked, GetParam().checksums ? 1 : 0);
  std::string file = read_file(path_);
  file[offset + 2000] ^= 1;
  write_file(path_, file);
  ASSERT_EQ(verify(path_).ok(), !GetParam().checksums);
  if (!GetParam().checksums) return;
  EXPECT_EQ(verify(path_).problems[0].tensor, "w");
  EXPECT_FAILS(invalid_file, "damaged", open(path_).at("w").to_vector<double>());
  EXPECT_FAILS(invalid_file, "damaged", save(open(path_), folder_ / "copy.zt"));
}

TEST_P(EveryFormat, DamageAnywhereIsAnErrorAtWorst) {
  const std::string file = text_of(bytes(archive_of({{"w", ramp({2, 3})}})));
  std::size_t refused = 0;
  for (std::size_t at = 0; at < file.size();
       at += at < 300 || at + 1300 > file.size() ? 1U : 1000U) {
    for (const char bits : {'\x01', '\x80'}) {
      std::string damaged = file;
      damaged[at] = static_cast<char>(damaged[at] ^ bits);
      try {
        refused += verify(open(buffer_of(damaged))).problems.size();
      } catch (const Error&) {
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, 20);
}

TEST_P(EveryFormat, ObeysTheLimits) {
  const Buffer file = bytes(archive_of({{"w", ramp({1, 2, 3})}}));
  EXPECT_EQ(open(file, {.limits = {.max_rank = 3, .max_tensors = 1}}).size(), 1);
  EXPECT_FAILS(limit, "3 axes", open(file, {.limits = {.max_rank = 2}}));
  EXPECT_FAILS(limit, "more tensors", open(file, {.limits = {.max_tensors = 0}}));
  if (GetParam().id == "onnx") return;  // It has no header: it is scanned in place.
  EXPECT_FAILS(limit, "the limit is 20", open(file, {.limits = {.max_header_bytes = 20}}));
}

}  // namespace
}  // namespace tenfold::test
