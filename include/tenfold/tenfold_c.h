/* The C interface of Tenfold. It keeps binary compatibility: handles are opaque, and an options
 * struct starts with its own size so that it can grow.
 *
 * A function that can fail returns a status, and on failure sets its output handle to NULL. Every
 * handle is freed once, in any order: a tensor outlives its archive. Any thread may read a handle.
 * Text is UTF-8. Dtypes go by the names in the manual, such as "bfloat16". */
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
  /* The rest are for tenfold_convert and tenfold_blend, and mean what the flags do. */
  const char* select;
  const char* config_from;
  const char* imatrix;
  const tenfold_lora* lora;
  size_t lora_count;
  uint64_t tensors_only;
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
TENFOLD_API tenfold_status tenfold_archive_new(tenfold_archive** archive);
TENFOLD_API void tenfold_archive_free(tenfold_archive* archive);

/* Text from an archive lasts until the archive is changed or freed. */
TENFOLD_API const char* tenfold_archive_format(const tenfold_archive* archive);
TENFOLD_API size_t tenfold_archive_size(const tenfold_archive* archive);
/* NULL past the end. A name may hold NULs, so `length`, unless NULL, receives its length. */
TENFOLD_API const char* tenfold_archive_name(const tenfold_archive* archive, size_t index,
                                             size_t* length);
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
/* The read-only bytes, without a copy; TENFOLD_UNSUPPORTED if they are not stored as they read.
 * They are aligned only as well as the file aligns them. */
TENFOLD_API tenfold_status tenfold_tensor_view(const tenfold_tensor* tensor, const void** data,
                                               size_t* size);

/* Copies the values into exactly `size` bytes, cast to `dtype` unless that is NULL. */
TENFOLD_API tenfold_status tenfold_tensor_read(const tenfold_tensor* tensor, const char* dtype,
                                               tenfold_casting casting, void* out, size_t size);
/* Writable memory whose edits stay private, mapped where possible. Call its deleter once. */
TENFOLD_API tenfold_status tenfold_tensor_to_dlpack(const tenfold_tensor* tensor,
                                                    struct DLManagedTensor** managed);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,readability-identifier-naming) */

#endif
