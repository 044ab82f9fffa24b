file(GLOB sources CONFIGURE_DEPENDS */*_test.cpp)
add_executable(tenfold_tests ${sources})
tenfold_unite_by_folder(tenfold_tests)
target_include_directories(tenfold_tests PRIVATE .)
target_link_libraries(tenfold_tests PRIVATE tenfold_objects PkgConfig::gmock_main)
# Optimising the tests themselves would only slow the build down.
target_compile_options(tenfold_tests PRIVATE -O0)
target_precompile_headers(tenfold_tests PRIVATE fixtures.h)

include(GoogleTest)
gtest_discover_tests(tenfold_tests DISCOVERY_MODE PRE_TEST TEST_FILTER -CudaDouble.*)

# The CUDA tests skip above where there is no GPU, and always run against a double of the driver.
add_library(cuda_double SHARED cuda/driver_double.cpp)
set_target_properties(cuda_double PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY cuda_double)
add_dependencies(tenfold_tests cuda_double)
gtest_discover_tests(tenfold_tests DISCOVERY_MODE PRE_TEST TEST_FILTER Cuda* TEST_PREFIX double.
  PROPERTIES ENVIRONMENT
  TENFOLD_TEST_CUDA_DOUBLE=${CMAKE_CURRENT_BINARY_DIR}/cuda_double/libcuda.so.1)

# Lets the Python tests compare each SIMD target with ml_dtypes and the gguf package.
add_executable(on_target kernels/on_target.cpp)
target_link_libraries(on_target PRIVATE tenfold_objects)

# Lets them open a format that is a folder, and that only this program knows, from each kind of store.
add_executable(bundle formats/bundle.cpp)
target_link_libraries(bundle PRIVATE tenfold_objects)
