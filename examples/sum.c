/* Adds up one tensor, whatever its dtype: sum FILE NAME */
#include <stdio.h>
#include <stdlib.h>
#include <tenfold/tenfold_c.h>

static int fail(void) {
  fprintf(stderr, "%s\n", tenfold_error_message());
  return 1;
}

int main(int argc, char** argv) {
  tenfold_archive* model = NULL;
  tenfold_tensor* tensor = NULL;
  if (argc != 3) return 2;
  if (tenfold_open(argv[1], &model) != TENFOLD_OK) return fail();
  tenfold_status status = tenfold_archive_find(model, argv[2], &tensor);
  tenfold_archive_free(model); /* The tensor does not need it. */
  if (status != TENFOLD_OK) return fail();

  size_t count = 1;
  for (size_t axis = 0; axis < tenfold_tensor_rank(tensor); ++axis) {
    count *= tenfold_tensor_shape(tensor)[axis];
  }
  double* values = calloc(count, sizeof(double));
  status =
      tenfold_tensor_read(tensor, "float64", TENFOLD_CAST_EXACT, values, count * sizeof(double));
  double sum = 0;
  for (size_t i = 0; status == TENFOLD_OK && i < count; ++i) sum += values[i];
  free(values);
  tenfold_tensor_free(tensor);
  if (status != TENFOLD_OK) return fail();
  printf("%g\n", sum);
  return 0;
}
