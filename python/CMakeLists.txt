find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy
             OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS bindings/*.cpp)
# From Python 3.12 on, one build serves every later version. That takes CMake 3.26.
nanobind_add_module(_core STABLE_ABI NB_SUPPRESS_WARNINGS ${sources})
tenfold_unite_by_folder(_core)
target_link_libraries(_core PRIVATE tenfold_objects)
target_include_directories(_core SYSTEM PRIVATE ${Python_NumPy_INCLUDE_DIRS})
foreach(runtime nanobind-static nanobind-static-abi3)
  if(TARGET ${runtime})
    set_target_properties(${runtime} PROPERTIES UNITY_BUILD OFF)
    target_compile_options(${runtime} PRIVATE -w)
  endif()
endforeach()
# Other packages in the process bring their own copies of our dependencies, and of libstdc++.
file(CONFIGURE OUTPUT exports.map CONTENT "{ global: PyInit__core; local: *; };")
target_link_options(_core PRIVATE LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/exports.map)

if(SKBUILD)
  install(TARGETS _core LIBRARY DESTINATION tenfold)
  install(TARGETS tenfold_cli RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
else()
  # Makes this build folder a place to import the package from.
  set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY tenfold)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/tenfold)
  file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} tenfold/*.py* tenfold/safetensors)
  list(FILTER entries EXCLUDE REGEX __pycache__)
  foreach(entry IN LISTS entries)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${entry} ${CMAKE_CURRENT_BINARY_DIR}/${entry} SYMBOLIC)
  endforeach()
endif()
