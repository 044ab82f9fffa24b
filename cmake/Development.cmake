# Options and flags for a build of Tenfold itself, which a parent project never sees.

option(BUILD_TESTING "Build the tests, examples and benchmarks" ON)
option(TENFOLD_PYTHON "Build the Python extension" OFF)
option(TENFOLD_FUZZ "Build the fuzzer, with clang. Such a build checks no checksum" OFF)
set(TENFOLD_SANITIZE "" CACHE STRING "Sanitizers to build with, as in address,undefined")
set(testing ${BUILD_TESTING})

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

add_compile_options(-Wall -Wextra -Wpedantic -Wconversion -Wshadow)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # These misfire inside std::string and std::variant.
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized -Wno-stringop-overflow -Wno-stringop-overread
                      -Wno-array-bounds -Wno-psabi)
  if(CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
    # This one misfires on every function that takes a temporary and returns a reference.
    add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-dangling-reference>)
  endif()
endif()
add_link_options(LINKER:--as-needed)
if(TENFOLD_SANITIZE)
  add_compile_options(-fsanitize=${TENFOLD_SANITIZE} -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${TENFOLD_SANITIZE})
endif()
if(TENFOLD_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link -DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
endif()
