#include <dlpack/dlpack.h>
#include <tenfold/tenfold_c.h>

#include <array>

#include "fixtures.h"

namespace tenfold::test {
namespace {

class CApi : public testing::Test {
 protected:
  void SetUp() override {
    const std::array<float, 4> values{1, 2, 3, 4.5};
    const std::array<std::uint64_t, 2> shape{2, 2};
    tenfold_archive* out = nullptr;
    tenfold_tensor* made = nullptr;
    ASSERT_EQ(tenfold_archive_new(&out), TENFOLD_OK);
    ASSERT_EQ(tenfold_tensor_new("f32", shape.data(), 2, values.data(), sizeof(values), &made),
              TENFOLD_OK);
    ASSERT_EQ(tenfold_archive_add(out, "w", made), TENFOLD_OK);
    tenfold_tensor_free(made);
    ASSERT_EQ(tenfold_archive_set_metadata(out, "k", "v"), TENFOLD_OK);
    ASSERT_EQ(tenfold_save(out, path_.c_str(), nullptr), TENFOLD_OK);
    tenfold_archive_free(out);
    ASSERT_EQ(tenfold_open(path_.c_str(), &archive_), TENFOLD_OK);
    ASSERT_EQ(tenfold_archive_find(archive_, "w", &tensor_), TENFOLD_OK);
  }

  void TearDown() override {
    tenfold_archive_free(archive_);
    tenfold_tensor_free(tensor_);
  }

  Folder folder_;
  fs::path path_ = folder_ / "m.safetensors";
  tenfold_archive* archive_ = nullptr;
  tenfold_tensor* tensor_ = nullptr;
};

TEST_F(CApi, Lists) {
  const char* json = nullptr;
  EXPECT_STREQ(tenfold_archive_format(archive_), "safetensors");
  EXPECT_EQ(tenfold_archive_size(archive_), 1);
  EXPECT_STREQ(tenfold_archive_name(archive_, 0, nullptr), "w");
  EXPECT_EQ(tenfold_archive_name(archive_, 1, nullptr), nullptr);
  ASSERT_EQ(tenfold_archive_metadata_json(archive_, &json), TENFOLD_OK);
  EXPECT_STREQ(json, R"({"k":"v"})");
  EXPECT_STREQ(tenfold_tensor_dtype(tensor_), "float32");
  EXPECT_STREQ(tenfold_tensor_layout(tensor_), "dense");
  EXPECT_EQ(tenfold_tensor_rank(tensor_), 2);
  EXPECT_EQ(tenfold_tensor_shape(tensor_)[1], 2);
  EXPECT_EQ(tenfold_tensor_nbytes(tensor_), 16);
}

TEST_F(CApi, Converts) {
  const char* source = path_.c_str();
  const fs::path target = folder_ / "half.zt";
  tenfold_save_options options{};
  options.struct_size = sizeof options;
  options.dtype = "f16";
  options.keep_existing = 1;
  ASSERT_EQ(tenfold_convert(&source, 1, target.c_str(), &options), TENFOLD_OK);
  EXPECT_EQ(open(target).at("w").dtype(), DType::float16);
  EXPECT_THAT(open(target).at("w").to_vector<float>(), ElementsAre(1, 2, 3, 4.5));
  EXPECT_EQ(tenfold_convert(&source, 1, target.c_str(), &options), TENFOLD_FILE_EXISTS);
  EXPECT_THAT(tenfold_error_message(), HasSubstr("keep_existing=0"));
  EXPECT_EQ(tenfold_convert(nullptr, 1, target.c_str(), nullptr), TENFOLD_INVALID_ARGUMENT);
}

TEST_F(CApi, MergesAnAdapterAndBlends) {
  const fs::path base = folder_ / "base.npz";
  const fs::path adapter = folder_ / "adapter.npz";
  const fs::path merged = folder_ / "merged.npz";
  const fs::path mean = folder_ / "mean.npz";
  Archive archive;
  archive.add("x.weight", Tensor::from_vector<float>({1, 2}, {1, 2}));
  save(archive, base);
  archive = {};
  archive.add("x.lora_A.weight", Tensor::from_vector<float>({1, 10}, {1, 2}));
  archive.add("x.lora_B.weight", Tensor::from_vector<float>({4}, {1, 1}));
  save(archive, adapter);

  const tenfold_lora lora{adapter.c_str(), 0.5};
  tenfold_save_options options{};
  options.struct_size = sizeof options;
  options.lora = &lora;
  options.lora_count = 1;
  const std::array sources{base.c_str(), merged.c_str()};
  ASSERT_EQ(tenfold_convert(sources.data(), 1, merged.c_str(), &options), TENFOLD_OK);
  EXPECT_THAT(open(merged).at("x.weight").to_vector<float>(), ElementsAre(3, 22));
  EXPECT_EQ(tenfold_save(archive_, mean.c_str(), &options), TENFOLD_INVALID_ARGUMENT);

  const std::array weights{3.0, 1.0};
  ASSERT_EQ(
      tenfold_blend(sources.data(), 2, mean.c_str(), "linear", weights.data(), nullptr, nullptr),
      TENFOLD_OK);
  EXPECT_THAT(open(mean).at("x.weight").to_vector<float>(), ElementsAre(1.5, 7));
}

TEST_F(CApi, AViewOutlivesTheArchive) {
  const void* data = nullptr;
  std::size_t size = 0;
  ASSERT_EQ(tenfold_tensor_view(tensor_, &data, &size), TENFOLD_OK);
  tenfold_archive_free(std::exchange(archive_, nullptr));
  EXPECT_EQ(size, 16);
  EXPECT_EQ(static_cast<const float*>(data)[3], 4.5);
}

TEST_F(CApi, ReadsWithACastAndSaysWhereItFails) {
  std::array<std::int8_t, 4> out{};
  ASSERT_EQ(tenfold_tensor_read(tensor_, "int8", TENFOLD_CAST_ROUND, out.data(), 4), TENFOLD_OK);
  EXPECT_THAT(out, ElementsAre(1, 2, 3, 4));
  EXPECT_EQ(tenfold_tensor_read(tensor_, "int8", TENFOLD_CAST_EXACT, out.data(), 4), TENFOLD_CAST);
  EXPECT_EQ(tenfold_error_index(), 3);
  EXPECT_STREQ(tenfold_error_tensor(), "w");
  EXPECT_EQ(tenfold_error_file(), path_.native());
  EXPECT_THAT(tenfold_error_message(), HasSubstr("4.5"));
}

TEST_F(CApi, DlpackOutlivesEveryHandle) {
  DLManagedTensor* managed = nullptr;
  ASSERT_EQ(tenfold_tensor_to_dlpack(tensor_, &managed), TENFOLD_OK);
  tenfold_tensor_free(std::exchange(tensor_, nullptr));
  tenfold_archive_free(std::exchange(archive_, nullptr));
  const DLTensor& exported = managed->dl_tensor;
  EXPECT_EQ(exported.dtype.code, kDLFloat);
  EXPECT_EQ(exported.strides[0], 2);
  EXPECT_EQ(static_cast<float*>(exported.data)[3], 4.5);
  managed->deleter(managed);
}

TEST_F(CApi, FailuresAreStatusesAndClearTheHandle) {
  tenfold_archive* archive = archive_;
  tenfold_tensor* tensor = nullptr;
  EXPECT_EQ(tenfold_open((folder_ / "absent").c_str(), &archive), TENFOLD_FILE_NOT_FOUND);
  EXPECT_EQ(archive, nullptr);
  EXPECT_EQ(tenfold_open(nullptr, &archive), TENFOLD_INVALID_ARGUMENT);
  EXPECT_EQ(tenfold_open_memory("junk", 4, &archive), TENFOLD_INVALID_FILE);
  EXPECT_EQ(tenfold_archive_find(archive_, "x", &tensor), TENFOLD_TENSOR_NOT_FOUND);
  EXPECT_EQ(tenfold_archive_at(archive_, 1, &tensor), TENFOLD_TENSOR_NOT_FOUND);
}

TEST_F(CApi, OptionsMayComeFromAnOlderOrNewerHeader) {
  struct {
    tenfold_save_options known;
    std::uint64_t from_the_future;
  } options{};
  options.known.dtype = "bf16";
  options.known.keep_existing = 1;
  const auto save_with_size = [&](std::size_t size) {
    options.known.struct_size = size;
    return tenfold_save(archive_, path_.c_str(), &options.known);
  };
  EXPECT_EQ(save_with_size(0), TENFOLD_INVALID_ARGUMENT);
  EXPECT_EQ(save_with_size(sizeof(options)), TENFOLD_FILE_EXISTS);
  EXPECT_EQ(save_with_size(offsetof(tenfold_save_options, compress)), TENFOLD_OK);
  EXPECT_EQ(open(path_).at("w").dtype(), DType::bfloat16);
  options.from_the_future = 1;
  EXPECT_EQ(save_with_size(sizeof(options)), TENFOLD_INVALID_ARGUMENT);
}

}  // namespace
}  // namespace tenfold::test
