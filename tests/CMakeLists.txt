file(GLOB sources CONFIGURE_DEPENDS */*_test.cpp)
find_package(GTest CONFIG REQUIRED)
add_library(tenfold_test_objects OBJECT ${sources})
tenfold_unite_by_folder(tenfold_test_objects)
target_include_directories(tenfold_test_objects PRIVATE .)
target_link_libraries(tenfold_test_objects PUBLIC tenfold_objects GTest::gmock_main)
# Optimising the tests themselves would only slow the build down.
target_compile_options(tenfold_test_objects PRIVATE -O0)
target_precompile_headers(tenfold_test_objects PRIVATE fixtures.h)

include(GoogleTest)
add_executable(tenfold_tests)
target_link_libraries(tenfold_tests PRIVATE tenfold_test_objects tenfold_objects)
gtest_discover_tests(tenfold_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 TEST_FILTER -CudaDouble.*)

# The same tests on the POSIX path, but for those of what only Linux does.
if(NOT TENFOLD_SANITIZE)
  add_executable(tenfold_posix_tests ../src/os/platform/posix.cpp)
  target_link_libraries(tenfold_posix_tests PRIVATE tenfold_test_objects tenfold_objects)
  add_test(NAME posix COMMAND tenfold_posix_tests --gtest_brief=1 --gtest_filter=-Cuda*:Linux*)

  add_executable(row_allocations load/row_allocations.cpp)
  target_link_libraries(row_allocations PRIVATE tenfold::tenfold)
  add_test(NAME row_allocations COMMAND row_allocations)
endif()

# The CUDA tests skip above where there is no GPU, and always run against a double of the driver.
add_library(cuda_double SHARED cuda/driver_double.cpp)
set_target_properties(cuda_double PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY cuda_double)
add_dependencies(tenfold_tests cuda_double)
gtest_discover_tests(tenfold_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 TEST_FILTER Cuda* TEST_PREFIX double.
  PROPERTIES ENVIRONMENT
  TENFOLD_TEST_CUDA_DOUBLE=${CMAKE_CURRENT_BINARY_DIR}/cuda_double/libcuda.so.1)

# Lets the Python tests compare each SIMD target with ml_dtypes and the gguf package.
add_executable(on_target kernels/on_target.cpp)
target_include_directories(on_target PRIVATE .)
target_link_libraries(on_target PRIVATE tenfold_objects)

# Lets them open a format that is a folder, and that only this program knows, from each kind of store.
add_executable(bundle formats/bundle.cpp)
target_link_libraries(bundle PRIVATE tenfold_objects)
