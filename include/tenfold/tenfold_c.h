/* The C interface of Tenfold. It keeps binary compatibility: handles are opaque, and an options
 * struct starts with its own size so that it can grow.
 *
 * A function that can fail returns a status, and on failure sets its output handle to NULL. Every
 * handle is freed once, in any order: a tensor outlives its archive. Any thread may read a handle.
 * Text that comes with a length is the file's own bytes, which need not be UTF-8. A list of texts
 * ends with NULL, and may itself be NULL. Dtypes go by the names in the manual, such as "bfloat16".
 */
#ifndef TENFOLD_C_H
#define TENFOLD_C_H

/* NOLINTBEGIN(modernize-*,readability-identifier-naming): this is C. */
#include <stddef.h>
#include <stdint.h>
#include <tenfold/export.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tenfold_archive tenfold_archive;
typedef struct tenfold_tensor tenfold_tensor;
typedef struct tenfold_value tenfold_value;
typedef struct tenfold_rows tenfold_rows;
typedef struct tenfold_writer tenfold_writer;
struct DLManagedTensor;

typedef enum tenfold_status {
  TENFOLD_OK = 0,
  TENFOLD_INVALID_ARGUMENT = 1,
  TENFOLD_FILE_NOT_FOUND = 2,
  TENFOLD_FILE_EXISTS = 3,
  TENFOLD_TENSOR_NOT_FOUND = 4,
  TENFOLD_IO = 5,
  TENFOLD_INVALID_FILE = 6,
  TENFOLD_UNSUPPORTED = 7,
  TENFOLD_LIMIT = 8,
  TENFOLD_CAST = 9,
  TENFOLD_LOSS = 10,
  TENFOLD_CANCELLED = 11,
  TENFOLD_OUT_OF_MEMORY = 100,
  TENFOLD_INTERNAL = 101
} tenfold_status;

typedef enum tenfold_casting {
  TENFOLD_CAST_ROUND = 0,
  TENFOLD_CAST_EXACT = 1,
  TENFOLD_CAST_SATURATE = 2
} tenfold_casting;

typedef enum tenfold_kind {
  TENFOLD_KIND_NULL = 0,
  TENFOLD_KIND_BOOLEAN = 1,
  TENFOLD_KIND_INTEGER = 2,
  TENFOLD_KIND_FLOATING = 3,
  TENFOLD_KIND_STRING = 4,
  TENFOLD_KIND_BYTES = 5,
  TENFOLD_KIND_ARRAY = 6,
  TENFOLD_KIND_MAP = 7
} tenfold_kind;

/* The C type of the dtype "string". In text that Tenfold gives, a NUL follows a string's bytes. */
typedef struct tenfold_text {
  const char* data;
  size_t size;
} tenfold_text;

/* How an operation runs. The hooks may be NULL, and are called on the calling thread only. */
typedef struct tenfold_execution {
  size_t struct_size;
  uint64_t threads; /* 0: the CPUs that the process may run on. */
  void* context;    /* Passed to each hook. */
  void (*progress)(void* context, uint64_t done, uint64_t total);
  int (*cancelled)(void* context); /* Not zero ends the operation with TENFOLD_CANCELLED. */
  void (*warn)(void* context, const char* message);
} tenfold_execution;

/* A file past one of these is refused with TENFOLD_LIMIT. Zero leaves a limit as it usually is. */
typedef struct tenfold_limits {
  size_t struct_size;
  uint64_t max_rank;
  uint64_t max_nesting;
  uint64_t max_tensors;
  uint64_t max_header_bytes;
  const char* const* formats; /* The ids of the only formats that may open. */
} tenfold_limits;

/* The fields mean what those of the C++ OpenOptions do. */
typedef struct tenfold_open_options {
  size_t struct_size;
  const char* select;
  const char* const* include;
  const char* const* exclude;
  uint32_t dequantize;
  uint32_t strict;
  const tenfold_limits* limits;
  const tenfold_execution* execution;
} tenfold_open_options;

/* Python's start:stop:step. INT64_MAX and INT64_MIN reach past either end, and a step of 0 is 1. */
typedef struct tenfold_slice {
  int64_t start;
  int64_t stop;
  int64_t step;
} tenfold_slice;

/* A tensor of dense elements or of ggml's blocks, and memory for exactly its bytes. */
typedef struct tenfold_destination {
  const tenfold_tensor* tensor;
  void* out;
  size_t size;
} tenfold_destination;

/* A LoRA adapter to merge: a PEFT folder, or one file. A strength of 1 merges it as it is. */
typedef struct tenfold_lora {
  const char* path;
  double strength;
} tenfold_lora;

/* Zero is every field's default: write `tenfold_save_options options = {sizeof options};`. */
typedef struct tenfold_save_options {
  size_t struct_size;
  const char* format;   /* NULL: by the path's extension. */
  const char* dtype;    /* Casts real floating tensors. NULL: none. */
  const char* compress; /* "default", or a method's name. NULL: none. */
  uint64_t align;
  uint64_t max_shard_size;
  tenfold_casting cast;
  uint32_t threads;
  uint32_t strict;            /* Fail instead of leaving out metadata. */
  uint32_t durable;           /* Sync before returning. */
  uint32_t keep_existing;     /* Fail instead of replacing a file. */
  uint32_t reserved;          /* Must be zero. */
  uint64_t replace_read_only; /* Replace a file even if it is read-only. */
  const char* quantize;       /* A block type; for a model, a recipe or an FP8 scheme. */
  uint64_t dequantize;        /* Write quantized weights as floats. */
  /* The next ones are for tenfold_convert and tenfold_blend, and mean what the flags do. */
  const char* select;
  const char* config_from;
  const char* imatrix;
  const tenfold_lora* lora;
  size_t lora_count;
  uint64_t tensors_only;
  const char* const* include;
  const char* const* exclude;
  const char* const* rename;      /* Each is "REGEX=TEXT". */
  const char* const* meta;        /* Each is "KEY=VALUE". */
  const char* const* tensor_type; /* Each is "GLOB=TYPE". */
  const tenfold_limits* limits;
  /* These are for every call again. */
  const tenfold_execution* execution; /* `threads` above outranks its count. */
  const char* base;
  uint32_t append;
  uint32_t checksum;
  uint32_t densify;
  int32_t
      external_data; /* For ONNX: 1 in a file of their own, -1 inside, 0 as the source had them. */
} tenfold_save_options;

TENFOLD_API const char* tenfold_version(void);

/* The last failure on this thread. The text lasts until the next. File and tensor may be NULL. */
TENFOLD_API const char* tenfold_error_message(void);
TENFOLD_API const char* tenfold_error_file(void);
TENFOLD_API const char* tenfold_error_tensor(void);
/* After TENFOLD_CAST, the flat index of the element. */
TENFOLD_API uint64_t tenfold_error_index(void);

/* Opens a file, an index.json or a model folder. */
TENFOLD_API tenfold_status tenfold_open(const char* path, tenfold_archive** archive);
/* Does not copy: the bytes must outlive the archive and its tensors. */
TENFOLD_API tenfold_status tenfold_open_memory(const void* data, size_t size,
                                               tenfold_archive** archive);
/* The same two with options, which may be NULL. */
TENFOLD_API tenfold_status tenfold_open_with(const char* path, const tenfold_open_options* options,
                                             tenfold_archive** archive);
TENFOLD_API tenfold_status tenfold_open_memory_with(const void* data, size_t size,
                                                    const tenfold_open_options* options,
                                                    tenfold_archive** archive);
TENFOLD_API tenfold_status tenfold_archive_new(tenfold_archive** archive);
TENFOLD_API void tenfold_archive_free(tenfold_archive* archive);

/* Text from an archive lasts until the archive is changed or freed. */
TENFOLD_API const char* tenfold_archive_format(const tenfold_archive* archive);
TENFOLD_API size_t tenfold_archive_size(const tenfold_archive* archive);
/* NULL past the end. A name may hold NULs, so `length`, unless NULL, receives its length. */
TENFOLD_API const char* tenfold_archive_name(const tenfold_archive* archive, size_t index,
                                             size_t* length);
/* The metadata as a map, which the archive owns. */
TENFOLD_API tenfold_status tenfold_archive_metadata(const tenfold_archive* archive,
                                                    const tenfold_value** map);
/* The same for a JSON file beside the tensors, such as "config.json". */
TENFOLD_API tenfold_status tenfold_archive_config(const tenfold_archive* archive, const char* file,
                                                  const tenfold_value** map);
/* For display: JSON has no types of numbers, and no strings that are not Unicode. */
TENFOLD_API tenfold_status tenfold_archive_metadata_json(const tenfold_archive* archive,
                                                         const char** json);
TENFOLD_API tenfold_status tenfold_archive_at(const tenfold_archive* archive, size_t index,
                                              tenfold_tensor** tensor);
TENFOLD_API tenfold_status tenfold_archive_find(const tenfold_archive* archive, const char* name,
                                                tenfold_tensor** tensor);

/* The archive takes a share in the tensor; the caller still frees its handle. */
TENFOLD_API tenfold_status tenfold_archive_add(tenfold_archive* archive, const char* name,
                                               const tenfold_tensor* tensor);
TENFOLD_API tenfold_status tenfold_archive_set_metadata(tenfold_archive* archive, const char* key,
                                                        const char* text);
/* Sets a key to a copy of the value. NULL removes the key. */
TENFOLD_API tenfold_status tenfold_archive_set_value(tenfold_archive* archive, const char* key,
                                                     const tenfold_value* value);
/* The file appears whole or not at all. `options` may be NULL. */
TENFOLD_API tenfold_status tenfold_save(const tenfold_archive* archive, const char* path,
                                        const tenfold_save_options* options);

/* Streams `count` sources, each a path or a URL, into one target. `options` may be NULL. As with
 * tenfold_save, an existing target is replaced unless they set keep_existing. */
TENFOLD_API tenfold_status tenfold_convert(const char* const* sources, size_t count,
                                           const char* target, const tenfold_save_options* options);

/* Blends `count` sources into one target, as tenfold_convert converts the first. `method` is
 * "linear", "slerp" or "add", which alone takes a `base_model`. `weights` has `count` numbers. All
 * but the sources and the target may be NULL. */
TENFOLD_API tenfold_status tenfold_blend(const char* const* sources, size_t count,
                                         const char* target, const char* method,
                                         const double* weights, const char* base_model,
                                         const tenfold_save_options* options);

/* A dense tensor over row-major bytes. Does not copy: they must outlive the tensor and every
 * archive that it is added to. */
TENFOLD_API tenfold_status tenfold_tensor_new(const char* dtype, const uint64_t* shape, size_t rank,
                                              const void* data, size_t size,
                                              tenfold_tensor** tensor);
TENFOLD_API void tenfold_tensor_free(tenfold_tensor* tensor);

/* What these return lasts as long as the handle. */
TENFOLD_API const char* tenfold_tensor_dtype(const tenfold_tensor* tensor);
TENFOLD_API const char* tenfold_tensor_layout(const tenfold_tensor* tensor);
TENFOLD_API size_t tenfold_tensor_rank(const tenfold_tensor* tensor);
TENFOLD_API const uint64_t* tenfold_tensor_shape(const tenfold_tensor* tensor);
TENFOLD_API uint64_t tenfold_tensor_nbytes(const tenfold_tensor* tensor);
/* The number of its type in `enum ggml_type`, or -1 if ggml has no such type. */
TENFOLD_API int64_t tenfold_tensor_ggml_type(const tenfold_tensor* tensor);
TENFOLD_API tenfold_status tenfold_tensor_attributes(const tenfold_tensor* tensor,
                                                     const tenfold_value** map);
/* The elements of a string tensor, row-major, as an array. */
TENFOLD_API tenfold_status tenfold_tensor_strings(const tenfold_tensor* tensor,
                                                  const tenfold_value** array);
/* NULL past the last part. A dense tensor, or one of ggml's blocks, has only "data". */
TENFOLD_API const char* tenfold_tensor_part_name(const tenfold_tensor* tensor, size_t index);
/* The read-only elements or ggml's blocks, without a copy; TENFOLD_UNSUPPORTED if they are not
 * stored as they read. They are aligned only as well as the file aligns them. */
TENFOLD_API tenfold_status tenfold_tensor_view(const tenfold_tensor* tensor, const void** data,
                                               size_t* size);

/* These make a new handle and read nothing. Each is the C++ method of the same name. A part is a
 * flat tensor, and a child is one of a nested tensor's. */
TENFOLD_API tenfold_status tenfold_tensor_part(const tenfold_tensor* tensor, const char* name,
                                               tenfold_tensor** part);
TENFOLD_API tenfold_status tenfold_tensor_child(const tenfold_tensor* tensor, size_t index,
                                                tenfold_tensor** child);
TENFOLD_API tenfold_status tenfold_tensor_slice(const tenfold_tensor* tensor,
                                                const tenfold_slice* slices, size_t count,
                                                tenfold_tensor** result);
TENFOLD_API tenfold_status tenfold_tensor_reshape(const tenfold_tensor* tensor,
                                                  const uint64_t* shape, size_t rank,
                                                  tenfold_tensor** result);
TENFOLD_API tenfold_status tenfold_tensor_astype(const tenfold_tensor* tensor, const char* dtype,
                                                 tenfold_casting casting, tenfold_tensor** result);
TENFOLD_API tenfold_status tenfold_tensor_dequantize(const tenfold_tensor* tensor,
                                                     const char* dtype, tenfold_tensor** result);
TENFOLD_API tenfold_status tenfold_tensor_quantize(const tenfold_tensor* tensor, const char* type,
                                                   tenfold_tensor** result);
TENFOLD_API tenfold_status tenfold_tensor_densify(const tenfold_tensor* tensor,
                                                  tenfold_tensor** result);

/* Reads all the tensors together, in parallel. `execution` may be NULL. */
TENFOLD_API tenfold_status tenfold_read_into(const tenfold_destination* destinations, size_t count,
                                             const tenfold_execution* execution);
/* Copies the values into exactly `size` bytes, cast to `dtype` unless that is NULL. */
TENFOLD_API tenfold_status tenfold_tensor_read(const tenfold_tensor* tensor, const char* dtype,
                                               tenfold_casting casting, void* out, size_t size);
/* Writable memory whose edits stay private, mapped where possible. Call its deleter once. */
TENFOLD_API tenfold_status tenfold_tensor_to_dlpack(const tenfold_tensor* tensor,
                                                    struct DLManagedTensor** managed);

/* Looks rows up, as the C++ RowReader does: the stored bytes if `dtype` is NULL, or else values. */
TENFOLD_API tenfold_status tenfold_rows_new(const tenfold_tensor* tensor, const char* dtype,
                                            tenfold_rows** rows);
TENFOLD_API void tenfold_rows_free(tenfold_rows* rows);
/* What one row takes in `out`. */
TENFOLD_API size_t tenfold_rows_row_bytes(const tenfold_rows* rows);
TENFOLD_API tenfold_status tenfold_rows_gather(const tenfold_rows* rows, const uint64_t* indices,
                                               size_t count, void* out, size_t size);

/* What a value gives lasts as long as the value. A type error names the value's key. */
TENFOLD_API tenfold_kind tenfold_value_kind(const tenfold_value* value);
/* The stored type of a number, or of an array's elements; NULL if there is none. */
TENFOLD_API const char* tenfold_value_dtype(const tenfold_value* value);
/* The items of an array or the entries of a map; 0 for any other value. */
TENFOLD_API size_t tenfold_value_size(const tenfold_value* value);
/* An array's item, or the key and the value of a map's entry. NULL if there is none. */
TENFOLD_API const tenfold_value* tenfold_value_at(const tenfold_value* value, size_t index);
TENFOLD_API const tenfold_value* tenfold_value_key_at(const tenfold_value* map, size_t index);
TENFOLD_API const tenfold_value* tenfold_value_find(const tenfold_value* map, const char* key);
/* Reads a value into one object of `dtype`'s C type, or an array into `count` of them. The dtype is
 * "bool" (one byte), an integer of 8 to 64 bits, "float32", "float64" or "string", which also gives
 * bytes. An integer must fit, and a float is rounded. With a `key`, `value` is a map that has it.
 */
TENFOLD_API tenfold_status tenfold_value_get(const tenfold_value* value, const char* key,
                                             const char* dtype, void* out);
TENFOLD_API tenfold_status tenfold_value_get_array(const tenfold_value* value, const char* key,
                                                   const char* dtype, void* out, size_t count);
/* The reverse. They copy the data, and only the values that they make are freed. */
TENFOLD_API tenfold_status tenfold_value_new(const char* dtype, const void* data,
                                             tenfold_value** value);
TENFOLD_API tenfold_status tenfold_value_new_array(const char* dtype, const void* data,
                                                   size_t count, tenfold_value** value);
TENFOLD_API void tenfold_value_free(tenfold_value* value);

/* Saves tensors one at a time, as the C++ Writer does, on one thread at a time. Nothing appears
 * before the commit, and freeing a writer before then aborts it. `options` may be NULL. */
TENFOLD_API tenfold_status tenfold_writer_new(const char* path, const tenfold_save_options* options,
                                              tenfold_writer** writer);
TENFOLD_API void tenfold_writer_free(tenfold_writer* writer);
TENFOLD_API tenfold_status tenfold_writer_set_value(tenfold_writer* writer, const char* key,
                                                    const tenfold_value* value);
/* Takes the tensor's values now, so its memory may be reused at once. */
TENFOLD_API tenfold_status tenfold_writer_add(tenfold_writer* writer, const char* name,
                                              const tenfold_tensor* tensor);
/* Starts a dense tensor, whose row-major bytes follow through tenfold_writer_append. */
TENFOLD_API tenfold_status tenfold_writer_declare(tenfold_writer* writer, const char* name,
                                                  const char* dtype, const uint64_t* shape,
                                                  size_t rank);
TENFOLD_API tenfold_status tenfold_writer_append(tenfold_writer* writer, const void* data,
                                                 size_t size);
TENFOLD_API tenfold_status tenfold_writer_commit(tenfold_writer* writer);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,readability-identifier-naming) */

#endif
