/* What an inference engine does at its start: engine_in_c MODEL
 * MODEL is a GGUF or a model folder. It reads the hyper-parameters and the vocabulary, loads the
 * weights into an arena of its own, and looks up one token's embedding. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tenfold/tenfold_c.h>

struct Description {
  int32_t layers;
  int32_t width;
  uint64_t token_count;
  tenfold_text* tokens; /* The archive owns their bytes. */
  const char* embedding;
};

static void fail(const char* message) {
  fprintf(stderr, "%s\n", message);
  _Exit(1);
}

static void check(tenfold_status status) {
  if (status != TENFOLD_OK) fail(tenfold_error_message());
}

static void* allocate(size_t count, size_t size) {
  void* memory = calloc(count + 1, size);
  if (memory == NULL) fail("out of memory");
  return memory;
}

static void describe_gguf(const tenfold_archive* model, struct Description* found) {
  const tenfold_value* metadata = NULL;
  tenfold_text family;
  char key[128];
  check(tenfold_archive_metadata(model, &metadata));
  check(tenfold_value_get(metadata, "general.architecture", "string", &family));
  snprintf(key, sizeof key, "%s.block_count", family.data);
  check(tenfold_value_get(metadata, key, "int32", &found->layers));
  snprintf(key, sizeof key, "%s.embedding_length", family.data);
  check(tenfold_value_get(metadata, key, "int32", &found->width));
  found->token_count = tenfold_value_size(tenfold_value_find(metadata, "tokenizer.ggml.tokens"));
  found->tokens = allocate(found->token_count, sizeof(tenfold_text));
  check(tenfold_value_get_array(metadata, "tokenizer.ggml.tokens", "string", found->tokens,
                                found->token_count));
  found->embedding = "token_embd.weight";
}

static void describe_folder(const tenfold_archive* model, struct Description* found) {
  const tenfold_value* config = NULL;
  const tenfold_value* tokenizer = NULL;
  check(tenfold_archive_config(model, "config.json", &config));
  check(tenfold_value_get(config, "num_hidden_layers", "int32", &found->layers));
  check(tenfold_value_get(config, "hidden_size", "int32", &found->width));
  check(tenfold_value_get(config, "vocab_size", "uint64", &found->token_count));
  found->tokens = allocate(found->token_count, sizeof(tenfold_text));
  check(tenfold_archive_config(model, "tokenizer.json", &tokenizer));
  const tenfold_value* vocab = tenfold_value_find(tenfold_value_find(tokenizer, "model"), "vocab");
  for (size_t i = 0; i < tenfold_value_size(vocab); ++i) {
    uint64_t id = 0;
    check(tenfold_value_get(tenfold_value_at(vocab, i), NULL, "uint64", &id));
    if (id >= found->token_count) fail("a token's id is past the vocabulary");
    check(tenfold_value_get(tenfold_value_key_at(vocab, i), NULL, "string", &found->tokens[id]));
  }
  found->embedding = "model.embed_tokens.weight";
}

static size_t aligned(size_t size) { return (size + 63) / 64 * 64; }

/* Quantized weights stay ggml's blocks; tenfold_tensor_ggml_type says which. */
static char* load_weights(const tenfold_archive* model, size_t* size) {
  const size_t count = tenfold_archive_size(model);
  tenfold_destination* places = allocate(count, sizeof(tenfold_destination));
  *size = 0;
  for (size_t i = 0; i < count; ++i) {
    tenfold_tensor* tensor = NULL;
    check(tenfold_archive_at(model, i, &tensor));
    places[i].tensor = tensor;
    places[i].size = tenfold_tensor_nbytes(tensor);
    *size += aligned(places[i].size);
  }
  char* arena = allocate(*size, 1);
  for (size_t i = 0, offset = 0; i < count; offset += aligned(places[i++].size)) {
    places[i].out = arena + offset;
  }
  check(tenfold_read_into(places, count, NULL));
  for (size_t i = 0; i < count; ++i) tenfold_tensor_free((tenfold_tensor*)places[i].tensor);
  free(places);
  return arena;
}

static void look_up(const tenfold_archive* model, const struct Description* about, uint64_t token) {
  tenfold_tensor* table = NULL;
  tenfold_rows* embedding = NULL;
  if (token >= about->token_count) fail("there is no such token");
  check(tenfold_archive_find(model, about->embedding, &table));
  check(tenfold_rows_new(table, "float32", &embedding));
  const size_t size = tenfold_rows_row_bytes(embedding);
  float* row = allocate(size / sizeof(float), sizeof(float));
  check(tenfold_rows_gather(embedding, &token, 1, row, size));
  fwrite(about->tokens[token].data, 1, about->tokens[token].size, stdout);
  printf(" starts with %g\n", row[0]);
  free(row);
  tenfold_rows_free(embedding);
  tenfold_tensor_free(table);
}

int main(int argc, char** argv) {
  tenfold_archive* model = NULL;
  struct Description about;
  size_t size = 0;
  if (argc != 2) return 2;
  check(tenfold_open(argv[1], &model));
  if (strcmp(tenfold_archive_format(model), "gguf") == 0) {
    describe_gguf(model, &about);
  } else {
    describe_folder(model, &about);
  }
  printf("%d layers, %d wide, %zu tokens\n", about.layers, about.width, (size_t)about.token_count);
  char* arena = load_weights(model, &size);
  printf("%zu bytes of weights\n", size);
  look_up(model, &about, 100);
  free(arena);
  free(about.tokens);
  tenfold_archive_free(model);
  return 0;
}
