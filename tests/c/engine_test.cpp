// What an engine in C asks for.
#include <tenfold/tenfold_c.h>

#include <array>

#include "fixtures.h"

namespace tenfold::test {
namespace {

#define ASSERT_OK(call) ASSERT_EQ(call, TENFOLD_OK) << tenfold_error_message()

/// Frees a handle at the end of the scope.
template <class Handle, void (*release)(Handle*)>
class Held {
 public:
  Held() = default;
  Held(const Held&) = delete;
  Held& operator=(const Held&) = delete;
  ~Held() { release(handle_); }

  Handle** out() { return &handle_; }
  operator Handle*() const { return handle_; }

 private:
  Handle* handle_ = nullptr;
};
using HeldArchive = Held<tenfold_archive, tenfold_archive_free>;
using HeldTensor = Held<tenfold_tensor, tenfold_tensor_free>;

template <class Struct>
Struct sized() {
  Struct options{};
  options.struct_size = sizeof(options);
  return options;
}

class CEngine : public testing::Test {
 protected:
  void SetUp() override {
    // Each block's largest value is 127, so Q8_0's scale is 1 and its codes are the values.
    std::vector<float> values(96, 127);
    values[64] = -5;
    Archive made = archive_of(
        {{"table", Tensor::from_vector(values, {3, 32}).quantize("q8_0")}, {"norm", ramp({4})}});
    made.metadata() = {{"layers", 300U},
                       {"tokens", Value({"a", std::string("\xff\0z", 3)}, DType::string)},
                       {"scores", Value({0.5F, -2.0F}, DType::float32)}};
    save(made, path_);
    ASSERT_OK(tenfold_open(path_.c_str(), archive_.out()));
    ASSERT_OK(tenfold_archive_find(archive_, "table", table_.out()));
    ASSERT_OK(tenfold_archive_metadata(archive_, &metadata_));
  }

  Folder folder_;
  fs::path path_ = folder_ / "m.gguf";
  HeldArchive archive_;
  HeldTensor table_;
  const tenfold_value* metadata_ = nullptr;
};

TEST_F(CEngine, MetadataIsTypedAndStringsKeepTheirBytes) {
  std::int64_t layers = 0;
  std::array<tenfold_text, 2> tokens{};
  std::array<double, 2> scores{};
  ASSERT_OK(tenfold_value_get(metadata_, "layers", "int64", &layers));
  ASSERT_OK(tenfold_value_get_array(metadata_, "tokens", "string", tokens.data(), 2));
  ASSERT_OK(tenfold_value_get_array(metadata_, "scores", "float64", scores.data(), 2));
  EXPECT_EQ(layers, 300);
  EXPECT_EQ(std::string(tokens[1].data, tokens[1].size), std::string("\xff\0z", 3));
  EXPECT_THAT(scores, ElementsAre(0.5, -2));
  EXPECT_STREQ(tenfold_value_dtype(tenfold_value_find(metadata_, "layers")), "uint32");
  EXPECT_EQ(tenfold_value_kind(tenfold_value_at(tenfold_value_find(metadata_, "tokens"), 1)),
            TENFOLD_KIND_STRING);
  EXPECT_EQ(tenfold_value_key_at(metadata_, tenfold_value_size(metadata_)), nullptr);
}

TEST_F(CEngine, AnErrorInMetadataNamesItsKey) {
  std::array<tenfold_text, 2> room{};
  for (const char* key : {"layers", "absent"}) {
    EXPECT_EQ(tenfold_value_get(metadata_, key, "uint8", room.data()), TENFOLD_INVALID_ARGUMENT);
    EXPECT_THAT(tenfold_error_message(), HasSubstr(key));
  }
  for (const std::size_t count : {1U, 2U}) {
    EXPECT_EQ(tenfold_value_get_array(metadata_, "scores", "string", room.data(), count),
              TENFOLD_INVALID_ARGUMENT);
    EXPECT_THAT(tenfold_error_message(), HasSubstr("scores"));
  }
}

TEST_F(CEngine, RawBlocksCanBeViewedAndRead) {
  const void* data = nullptr;
  std::size_t size = 0;
  std::array<std::int8_t, 102> copy{};
  const tenfold_destination destination{table_, copy.data(), copy.size()};
  EXPECT_EQ(tenfold_tensor_ggml_type(table_), 8);
  EXPECT_STREQ(tenfold_tensor_part_name(table_, 0), "data");
  ASSERT_OK(tenfold_tensor_view(table_, &data, &size));
  ASSERT_OK(tenfold_read_into(&destination, 1, nullptr));
  ASSERT_EQ(size, copy.size());
  EXPECT_EQ(std::memcmp(data, copy.data(), size), 0);
  EXPECT_EQ(copy[2 * 34 + 2], -5);
}

TEST_F(CEngine, SlicesAndRowsDequantize) {
  HeldTensor last;
  HeldTensor values;
  const tenfold_slice slice{-1, INT64_MAX, 0};
  std::array<float, 32> sliced{};
  ASSERT_OK(tenfold_tensor_slice(table_, &slice, 1, last.out()));
  ASSERT_OK(tenfold_tensor_dequantize(last, "float32", values.out()));
  ASSERT_OK(
      tenfold_tensor_read(values, nullptr, TENFOLD_CAST_EXACT, sliced.data(), sizeof(sliced)));
  EXPECT_EQ(sliced[0], -5);

  Held<tenfold_rows, tenfold_rows_free> rows;
  std::array<float, 32> gathered{};
  std::uint64_t index = 2;
  ASSERT_OK(tenfold_rows_new(table_, "float32", rows.out()));
  ASSERT_OK(tenfold_rows_gather(rows, &index, 1, gathered.data(), tenfold_rows_row_bytes(rows)));
  EXPECT_EQ(gathered, sliced);
  index = 3;
  EXPECT_EQ(tenfold_rows_gather(rows, &index, 1, gathered.data(), sizeof(gathered)),
            TENFOLD_INVALID_ARGUMENT);
  EXPECT_STREQ(tenfold_error_tensor(), "table");
}

TEST_F(CEngine, OpeningTakesPatternsAndLimits) {
  const std::string bytes = read_file(path_);
  const std::array<const char*, 2> patterns{"n*", nullptr};
  auto options = sized<tenfold_open_options>();
  options.include = patterns.data();
  HeldArchive chosen;
  ASSERT_OK(tenfold_open_memory_with(bytes.data(), bytes.size(), &options, chosen.out()));
  EXPECT_EQ(tenfold_archive_size(chosen), 1);

  auto limits = sized<tenfold_limits>();
  limits.max_tensors = 1;
  options.limits = &limits;
  HeldArchive refused;
  EXPECT_EQ(tenfold_open_with(path_.c_str(), &options, refused.out()), TENFOLD_LIMIT);
}

TEST_F(CEngine, AConversionWarnsReportsProgressAndCanBeCancelled) {
  struct Seen {
    std::string warnings;
    std::uint64_t done = 0;
  } seen;
  auto execution = sized<tenfold_execution>();
  execution.context = &seen;
  execution.warn = [](void* context, const char* text) {
    static_cast<Seen*>(context)->warnings += text;
  };
  execution.progress = [](void* context, std::uint64_t done, std::uint64_t /*total*/) {
    static_cast<Seen*>(context)->done = done;
  };
  const std::array<const char*, 2> include{"norm", nullptr};
  const std::array<const char*, 2> rename{"norm=scale", nullptr};
  auto options = sized<tenfold_save_options>();
  options.include = include.data();
  options.rename = rename.data();
  options.execution = &execution;
  const char* const source = path_.c_str();
  ASSERT_OK(tenfold_convert(&source, 1, (folder_ / "o.npz").c_str(), &options));
  EXPECT_THAT(names_of(open(folder_ / "o.npz")), ElementsAre("scale"));
  EXPECT_THAT(seen.warnings, HasSubstr("metadata"));
  EXPECT_GE(seen.done, 16);

  execution.cancelled = [](void* /*context*/) { return 1; };
  EXPECT_EQ(tenfold_convert(&source, 1, (folder_ / "p.npz").c_str(), &options), TENFOLD_CANCELLED);
  EXPECT_FALSE(fs::exists(folder_ / "p.npz"));
}

TEST_F(CEngine, AWriterTakesTensorsPiecesAndTypedMetadata) {
  Held<tenfold_writer, tenfold_writer_free> writer;
  Held<tenfold_value, tenfold_value_free> ids;
  const std::array<std::int16_t, 2> numbers{7, -8};
  const std::uint64_t length = 4;
  ASSERT_OK(tenfold_writer_new((folder_ / "o.gguf").c_str(), nullptr, writer.out()));
  ASSERT_OK(tenfold_value_new_array("int16", numbers.data(), 2, ids.out()));
  ASSERT_OK(tenfold_writer_set_value(writer, "ids", ids));
  ASSERT_OK(tenfold_writer_add(writer, "table", table_));
  ASSERT_OK(tenfold_writer_declare(writer, "twice", "int16", &length, 1));
  ASSERT_OK(tenfold_writer_append(writer, numbers.data(), sizeof(numbers)));
  ASSERT_OK(tenfold_writer_append(writer, numbers.data(), sizeof(numbers)));
  EXPECT_FALSE(fs::exists(folder_ / "o.gguf"));
  ASSERT_OK(tenfold_writer_commit(writer));

  const Archive written = open(folder_ / "o.gguf");
  EXPECT_THAT(written.at("twice").to_vector<int>(), ElementsAre(7, -8, 7, -8));
  EXPECT_EQ(written.at("table").block_type(), "q8_0");
  EXPECT_EQ(written.metadata().at("ids"), Value({numbers[0], numbers[1]}, DType::int16));
}

TEST_F(CEngine, OtherLayoutsGiveTheirPartsChildrenAndStrings) {
  save(archive_of({{"ragged", Tensor::nested({ramp({1}), ramp({3})})},
                   {"words", Tensor::from_strings({"to", "be"}, {2})}}),
       folder_ / "m.zt");
  HeldArchive archive;
  HeldTensor ragged;
  HeldTensor child;
  HeldTensor words;
  HeldTensor part;
  const tenfold_value* strings = nullptr;
  tenfold_text word{};
  ASSERT_OK(tenfold_open((folder_ / "m.zt").c_str(), archive.out()));
  ASSERT_OK(tenfold_archive_find(archive, "ragged", ragged.out()));
  ASSERT_OK(tenfold_tensor_child(ragged, 1, child.out()));
  EXPECT_EQ(tenfold_tensor_nbytes(child), 12);
  ASSERT_OK(tenfold_archive_find(archive, "words", words.out()));
  ASSERT_OK(tenfold_tensor_strings(words, &strings));
  ASSERT_OK(tenfold_value_get(tenfold_value_at(strings, 1), nullptr, "string", &word));
  EXPECT_STREQ(word.data, "be");
  ASSERT_OK(tenfold_tensor_part(table_, "data", part.out()));
  EXPECT_EQ(tenfold_tensor_shape(part)[0], 102);
}

TEST_F(CEngine, TheOptionsOfTheFirstReleaseStillServe) {
  // They ended where replace_read_only begins. What lies past them must not be read.
  auto options = sized<tenfold_save_options>();
  options.struct_size = offsetof(tenfold_save_options, replace_read_only);
  options.quantize = "not a type";
  ASSERT_OK(tenfold_save(archive_, (folder_ / "o.gguf").c_str(), &options));
}

}  // namespace
}  // namespace tenfold::test
