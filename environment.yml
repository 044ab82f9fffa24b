# What building and testing Tenfold needs, for any Linux and without root. The scripts make this
# environment with micromamba where they cannot use Debian's packages, or use it if it is active.
name: tenfold
channels:
  - conda-forge
  - nodefaults
dependencies:
  # What this compiler and sysroot build runs with glibc 2.28 and later.
  - gcc=13
  - gxx=13
  - sysroot_linux-64=2.28
  - cmake>=3.26
  - ninja
  - pkg-config
  - python=3.12
  - pip

  # Every build needs these.
  - cli11
  - dlpack
  - fmt
  - libhwy
  - libutf8proc
  - nlohmann_json
  - pcre2
  - simdjson
  - xxhash

  # Some formats need these, or URLs do.
  - blosc
  - flatbuffers
  - isa-l
  - libaec
  - libcurl
  - liblzf
  - lz4-c
  - openssl
  - pugixml
  - snappy
  - tomlplusplus
  - zlib
  - zstd

  # The tests need these.
  - curl
  - fish
  - git
  - gmock
  - hdf5
  - nginx
  - strace
  - time
  - universal-ctags
  - zsh
