# One set of objects serves the shared library, the command, the Python extension and the tests.
set(layers core io kernels codecs stores model transforms layouts formats passes architectures open
           save convert analyse load reports c)
list(TRANSFORM layers APPEND /*.cpp OUTPUT_VARIABLE patterns)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})

add_library(tenfold_objects OBJECT ${sources})
tenfold_unite_by_folder(tenfold_objects)
target_include_directories(tenfold_objects PUBLIC ${PROJECT_SOURCE_DIR}/include .)
target_link_libraries(tenfold_objects PUBLIC tenfold_dependencies)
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

add_library(tenfold SHARED $<TARGET_OBJECTS:tenfold_objects>)
add_library(tenfold::tenfold ALIAS tenfold)
target_link_libraries(tenfold PRIVATE tenfold_dependencies)
target_compile_features(tenfold INTERFACE cxx_std_20)
target_include_directories(tenfold INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
set_target_properties(tenfold PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(tenfold_cli ${cli_sources})
tenfold_unite_by_folder(tenfold_cli)
target_link_libraries(tenfold_cli PRIVATE tenfold_objects PkgConfig::CLI11)
set_target_properties(tenfold_cli PROPERTIES
  OUTPUT_NAME tenfold RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
