// What an inference engine does at its start: engine MODEL
// MODEL is a GGUF or a model folder. It reads the hyper-parameters and the vocabulary, loads the
// weights into an arena of its own, and looks up one token's embedding.
#include <tenfold/tenfold.h>

#include <iostream>
#include <string>
#include <vector>

namespace {

struct Description {
  int layers = 0;
  int width = 0;
  std::vector<std::string> tokens{};
  std::string embedding{};
};

Description describe_gguf(const tenfold::Attributes& metadata) {
  const std::string family = metadata.at("general.architecture").as_string();
  return {.layers = metadata.at(family + ".block_count").as<int>(),
          .width = metadata.at(family + ".embedding_length").as<int>(),
          .tokens = metadata.at("tokenizer.ggml.tokens").as<std::vector<std::string>>(),
          .embedding = "token_embd.weight"};
}

Description describe_folder(const tenfold::Archive& model) {
  const tenfold::Attributes config = config_of(model);
  Description found{.layers = config.at("num_hidden_layers").as<int>(),
                    .width = config.at("hidden_size").as<int>(),
                    .tokens = std::vector<std::string>(config.at("vocab_size").as<std::size_t>()),
                    .embedding = "model.embed_tokens.weight"};
  const auto tokenizer = config_of(model, "tokenizer.json").at("model").as<tenfold::Attributes>();
  for (const auto& [token, id] : tokenizer.at("vocab").as_map())
    found.tokens.at(id.as<std::size_t>()) = token.as_string();
  return found;
}

std::size_t aligned(std::size_t size) { return (size + 63) / 64 * 64; }

/// Quantized weights stay ggml's blocks; `Tensor::ggml_type` says which.
std::vector<std::byte> load_weights(const tenfold::Archive& model) {
  std::size_t size = 0;
  for (const auto& entry : model) size += aligned(entry.tensor.nbytes());
  std::vector<std::byte> arena(size);
  std::vector<tenfold::Destination> places;
  std::span<std::byte> room(arena);
  for (const auto& [name, tensor] : model) {
    places.push_back({tensor, room.first(tensor.nbytes()), name});
    room = room.subspan(aligned(tensor.nbytes()));
  }
  tenfold::read_into(places);
  return arena;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) return 2;
  const tenfold::Archive model = tenfold::open(argv[1]);
  const Description about =
      model.format() == "gguf" ? describe_gguf(model.metadata()) : describe_folder(model);
  std::cout << about.layers << " layers, " << about.width << " wide, " << about.tokens.size()
            << " tokens\n";
  std::cout << load_weights(model).size() << " bytes of weights\n";

  constexpr std::size_t token = 100;
  const tenfold::RowReader embedding(model.at(about.embedding), tenfold::DType::float32);
  std::vector<float> row(embedding.row_bytes() / sizeof(float));
  embedding.read(token, std::as_writable_bytes(std::span(row)));
  std::cout << about.tokens.at(token) << " starts with " << row.at(0) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
