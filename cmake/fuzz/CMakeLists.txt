# The programs in tests/fuzz and the layers they reach, under libFuzzer, ASan and UBSan. Built by `./dev fuzz`.
cmake_minimum_required(VERSION 3.28)
project(floeline_fuzzers LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

get_filename_component(root ../.. ABSOLUTE)
include(../dependencies.cmake)

add_compile_options(-O1 -gline-tables-only -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS
  -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
add_link_options(-fsanitize=fuzzer,address,undefined)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS
  "${root}/src/base/*.cc" "${root}/src/io/*.cc" "${root}/src/avro/*.cc" "${root}/src/iceberg/*.cc")
add_library(parsers STATIC ${sources})
target_include_directories(parsers PUBLIC "${root}/src" "${root}/tests")
target_link_libraries(parsers PUBLIC fmt::fmt Threads::Threads xxhash::xxhash nlohmann_json::nlohmann_json
  ZLIB::ZLIB zstd::libzstd_shared Snappy::snappy roaring::roaring)

file(GLOB fuzzers CONFIGURE_DEPENDS "${root}/tests/fuzz/*_fuzzer.cc")
foreach(fuzzer IN LISTS fuzzers)
  cmake_path(GET fuzzer STEM name)
  add_executable(${name} "${fuzzer}")
  target_link_libraries(${name} PRIVATE parsers)
endforeach()
