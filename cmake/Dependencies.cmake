# Finds the system's libraries, and gathers them in the target tenfold_dependencies.

find_package(Threads REQUIRED)
find_package(PkgConfig QUIET)

set(missing_packages "")

# Defines PkgConfig::<module>, or notes the Debian package that would provide it.
macro(tenfold_find module debian_package)
  if(PKG_CONFIG_FOUND)
    pkg_check_modules(${module} QUIET IMPORTED_TARGET ${module})
  endif()
  if(NOT TARGET PkgConfig::${module})
    list(APPEND missing_packages ${debian_package})
  endif()
endmacro()

# For libraries that are only headers. Adds their folder to header_folders.
macro(tenfold_find_header header debian_package)
  find_path(${debian_package}_FOLDER ${header})
  if(${debian_package}_FOLDER)
    list(APPEND header_folders ${${debian_package}_FOLDER})
  else()
    list(APPEND missing_packages ${debian_package})
  endif()
endmacro()

# For libraries without a pkg-config file, or whose headers need no flags. Adds to plain_libraries.
macro(tenfold_find_library name debian_package)
  find_library(${debian_package}_LIBRARY ${name})
  if(${debian_package}_LIBRARY)
    list(APPEND plain_libraries ${${debian_package}_LIBRARY})
  else()
    list(APPEND missing_packages ${debian_package})
  endif()
endmacro()

if(NOT PKG_CONFIG_FOUND)
  list(APPEND missing_packages pkg-config)
endif()
tenfold_find(CLI11 libcli11-dev)
tenfold_find(fmt libfmt-dev)
tenfold_find(libcrypto libssl-dev)
tenfold_find(libhwy libhwy-dev)
tenfold_find(libisal libisal-dev)
tenfold_find(libutf8proc libutf8proc-dev)
tenfold_find(libxxhash libxxhash-dev)
tenfold_find(nlohmann_json nlohmann-json3-dev)
tenfold_find(pugixml libpugixml-dev)
tenfold_find(simdjson libsimdjson-dev)
tenfold_find(libzstd libzstd-dev)
tenfold_find(tomlplusplus libtomlplusplus-dev)
tenfold_find(zlib zlib1g-dev)
tenfold_find_header(curl/curl.h libcurl4-openssl-dev)
tenfold_find_header(dlpack/dlpack.h libdlpack-dev)
tenfold_find_header(flatbuffers/flatbuffers.h libflatbuffers-dev)
tenfold_find_library(lzf liblzf-dev)
tenfold_find_library(pcre2-8 libpcre2-dev)
tenfold_find_library(sz libaec-dev)
if(BUILD_TESTING)
  tenfold_find(gmock_main libgmock-dev)
endif()

if(missing_packages)
  list(JOIN missing_packages " " missing_packages)
  message(FATAL_ERROR "Tenfold needs libraries that are not installed. On Debian or Ubuntu, run:\n"
                      "  sudo apt-get install ${missing_packages}")
endif()

add_library(tenfold_dependencies INTERFACE)
target_include_directories(tenfold_dependencies SYSTEM INTERFACE ${header_folders})
target_link_libraries(tenfold_dependencies INTERFACE
  PkgConfig::fmt PkgConfig::libcrypto PkgConfig::libhwy PkgConfig::libisal PkgConfig::libutf8proc
  PkgConfig::libxxhash PkgConfig::nlohmann_json PkgConfig::pugixml PkgConfig::simdjson PkgConfig::zlib
  PkgConfig::libzstd PkgConfig::tomlplusplus ${plain_libraries} Threads::Threads ${CMAKE_DL_LIBS})

# Libraries that serve only some codecs of HDF5, Zarr and TensorFlow. Without one, what needs it says so.
find_library(snappy_LIBRARY snappy)
find_path(snappy_FOLDER snappy-c.h)
if(snappy_LIBRARY AND snappy_FOLDER)
  target_include_directories(tenfold_dependencies SYSTEM INTERFACE ${snappy_FOLDER})
  target_link_libraries(tenfold_dependencies INTERFACE ${snappy_LIBRARY})
  target_compile_definitions(tenfold_dependencies INTERFACE TENFOLD_HAS_SNAPPY)
endif()
foreach(module blosc liblz4)
  pkg_check_modules(${module} QUIET IMPORTED_TARGET ${module})
  if(TARGET PkgConfig::${module})
    string(TOUPPER ${module} name)
    target_link_libraries(tenfold_dependencies INTERFACE PkgConfig::${module})
    target_compile_definitions(tenfold_dependencies INTERFACE TENFOLD_HAS_${name})
  endif()
endforeach()

# xxHash picks its own SIMD code at run time where it was built to.
include(CheckLibraryExists)
check_library_exists("${libxxhash_LINK_LIBRARIES}" XXH3_64bits_update_dispatch "" TENFOLD_XXH3_DISPATCH)
if(TENFOLD_XXH3_DISPATCH)
  target_compile_definitions(tenfold_dependencies INTERFACE TENFOLD_XXH3_DISPATCH)
endif()

# Highway's shared library is never linked; see src/kernels/cpu_targets.cpp.
find_library(TENFOLD_hwy_LIBRARY libhwy.a)
if(TENFOLD_hwy_LIBRARY)
  target_link_libraries(tenfold_dependencies INTERFACE ${TENFOLD_hwy_LIBRARY})
  target_compile_definitions(tenfold_dependencies INTERFACE TENFOLD_HAS_STATIC_HWY)
endif()

# Few SIMD targets, since each must be built and tested: AVX-512, AVX2, SSE4 and the baseline.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(unwanted_targets "((HWY_AVX3-1)|HWY_SSSE3|(HWY_SSSE3<<1))")
else()
  set(unwanted_targets "(HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV)")
endif()
target_compile_definitions(tenfold_dependencies INTERFACE "HWY_DISABLED_TARGETS=${unwanted_targets}")
