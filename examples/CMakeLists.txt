# Builds on its own against an installed Tenfold, or as part of Tenfold's tree.
cmake_minimum_required(VERSION 3.25)
project(tenfold_examples LANGUAGES C CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(tenfold REQUIRED)
endif()

foreach(source convert.cpp halve.cpp embedded.cpp engine.cpp engine_in_c.c sum.c)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE tenfold::tenfold)
endforeach()

# Any tensor file can be compiled in. This one is made at build time by a first program.
add_executable(make_weights make_weights.cpp)
target_link_libraries(make_weights PRIVATE tenfold::tenfold)
set(weights ${CMAKE_CURRENT_BINARY_DIR}/weights.safetensors)
add_custom_command(OUTPUT ${weights} COMMAND make_weights ${weights} DEPENDS make_weights)
set_source_files_properties(embedded.cpp PROPERTIES
  OBJECT_DEPENDS ${weights} COMPILE_DEFINITIONS WEIGHTS="${weights}")
