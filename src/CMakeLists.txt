set(layers os core io kernels codecs stores model transforms layouts formats passes architectures open
           save convert analyse load reports c)
list(TRANSFORM layers APPEND /*.cpp OUTPUT_VARIABLE patterns)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})

# Leaves out the files that match, unless `wanted`. A file in a folder absent/ may take their place.
macro(tenfold_keep_if wanted pattern)
  if(NOT ${wanted})
    list(FILTER sources EXCLUDE REGEX "/src/(${pattern})[^/]*$")
    foreach(stand_in ${ARGN})
      list(APPEND sources ${CMAKE_CURRENT_SOURCE_DIR}/${stand_in})
    endforeach()
  endif()
endmacro()

tenfold_keep_if(OFF "os/platform/|codecs/absent/|stores/absent/")
tenfold_keep_if(TENFOLD_REMOTE "stores/http/" stores/absent/servers.cpp)
tenfold_keep_if(needs_compression "codecs/compression/|codecs/zip_writer|stores/ocdbt"
                codecs/absent/compression.cpp)
tenfold_keep_if(needs_crypto "codecs/sha" codecs/absent/sha.cpp)
tenfold_keep_if(is_x86 "codecs/xxh3_avx2")
if(carton IN_LIST left_out_formats)
  tenfold_keep_if(OFF "codecs/toml")
endif()
foreach(format IN LISTS left_out_formats)
  tenfold_keep_if(OFF "formats/${format}/(writer/)?")
endforeach()

# One set of objects serves the library, the command, the Python extension and the tests.
add_library(tenfold_objects OBJECT ${sources})
tenfold_unite_by_folder(tenfold_objects)
target_include_directories(tenfold_objects PUBLIC ${PROJECT_SOURCE_DIR}/include .)
target_link_libraries(tenfold_objects PUBLIC tenfold_dependencies)
list(TRANSFORM left_out_formats TOUPPER OUTPUT_VARIABLE without)
if(without)
  list(APPEND without SOME)
endif()
list(TRANSFORM without PREPEND TENFOLD_WITHOUT_)
target_compile_definitions(tenfold_objects PRIVATE ${without})
# They let the linker drop what a program with a static Tenfold never calls.
target_compile_options(tenfold_objects PRIVATE -ffunction-sections -fdata-sections)
target_precompile_headers(tenfold_objects PRIVATE
  <algorithm> <array> <complex> <filesystem> <functional> <map> <memory> <mutex> <optional> <set>
  <span> <string> <thread> <variant> <vector> <fmt/format.h>)
# The report's page is compiled in as a string.
file(READ reports/page.html page)
file(CONFIGURE OUTPUT page.html.inc CONTENT "R\"page(@page@)page\"" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS reports/page.html)
set_source_files_properties(reports/results.cpp PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
set_source_files_properties(core/version.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON
  COMPILE_DEFINITIONS TENFOLD_VERSION="${PROJECT_VERSION}")
# After a precompiled header, GCC's target pragmas break AVX-512's intrinsics in unoptimised builds.
file(GLOB simd_sources kernels/simd_*.cpp)
set_source_files_properties(${simd_sources} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
set_source_files_properties(codecs/xxh3_avx2.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON
  COMPILE_OPTIONS -mavx2)

# The platform's file stays apart, so that a test program can bring the other in its place.
if(CMAKE_SYSTEM_NAME STREQUAL Linux AND NOT TENFOLD_PORTABLE)
  set(platform os/platform/linux.cpp)
else()
  set(platform os/platform/posix.cpp)
endif()
add_library(tenfold_platform STATIC ${platform})
target_include_directories(tenfold_platform PRIVATE .)
target_link_libraries(tenfold_objects INTERFACE tenfold_platform)

# The library is shared unless BUILD_SHARED_LIBS is set to off.
set(objects $<TARGET_OBJECTS:tenfold_objects> $<TARGET_OBJECTS:tenfold_platform>)
if(DEFINED BUILD_SHARED_LIBS AND NOT BUILD_SHARED_LIBS)
  add_library(tenfold STATIC ${objects})
else()
  add_library(tenfold SHARED ${objects})
endif()
add_library(tenfold::tenfold ALIAS tenfold)
target_link_libraries(tenfold PRIVATE $<BUILD_INTERFACE:tenfold_dependencies>)
target_compile_features(tenfold INTERFACE cxx_std_20)
target_include_directories(tenfold INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
set_target_properties(tenfold PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0 LINKER_LANGUAGE CXX)

if(PROJECT_IS_TOP_LEVEL)
  file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
  add_executable(tenfold_cli ${cli_sources})
  tenfold_unite_by_folder(tenfold_cli)
  target_link_libraries(tenfold_cli PRIVATE tenfold_objects)
  set_target_properties(tenfold_cli PROPERTIES
    OUTPUT_NAME tenfold RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()
