cmake_minimum_required(VERSION 3.28)
# `./dev exec pip install .` builds with the same toolchain as ./dev.
if(DEFINED ENV{FLOELINE_PREFIX} AND NOT CMAKE_TOOLCHAIN_FILE)
  set(CMAKE_TOOLCHAIN_FILE "${CMAKE_CURRENT_SOURCE_DIR}/cmake/toolchain.cmake")
endif()
project(floeline VERSION 0.1.0 LANGUAGES CXX)
# pip builds in a folder of its own, whose path must not count in the compiler cache.
if(SKBUILD AND CMAKE_CXX_COMPILER_LAUNCHER MATCHES "ccache$")
  list(APPEND CMAKE_CXX_COMPILER_LAUNCHER "base_dir=${CMAKE_SOURCE_DIR}")
endif()

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
# The same objects make the program, the shared library and the Python module.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/bin")
# The toolchain's linker and search path serve every kind of binary.
string(APPEND CMAKE_SHARED_LINKER_FLAGS " ${CMAKE_EXE_LINKER_FLAGS}")
string(APPEND CMAKE_MODULE_LINKER_FLAGS " ${CMAKE_EXE_LINKER_FLAGS}")

include(cmake/dependencies.cmake)
include(cmake/embed.cmake)
include(cmake/unity.cmake)

# Designated initialisers leave fields at their defaults on purpose, and in a batch every file counts as a header.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers
  $<$<AND:$<BOOL:${CMAKE_UNITY_BUILD}>,$<CXX_COMPILER_ID:GNU>>:-Wno-subobject-linkage>)
# Messages name their source file, and a package must not name the folder that it was built in.
add_compile_options(-fmacro-prefix-map=${CMAKE_SOURCE_DIR}/=)

option(FLOELINE_QUICK "Optimise only the HOT layers fully, which shortens the build. ./dev build sets it." OFF)
option(FLOELINE_LTO "Optimise at link time too" OFF)
set(FLOELINE_SANITIZE "" CACHE STRING "A value for -fsanitize. ./dev sanitize and ./dev fuzz set it.")
if(FLOELINE_SANITIZE)
  include(cmake/sanitize.cmake)
elseif(NOT FLOELINE_QUICK)
  # A HOT layer then has the same command line as in the quick build, so the compiler cache serves both.
  add_compile_options(-O2)
endif()
if(FLOELINE_LTO)
  set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)
endif()

# A layer is one folder of src/, built as one library, with its tests in the same folder of tests/.
# HOT layers touch every row or manifest entry. The quick build optimises the others less.
function(floeline_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "HOT" "" "ABOVE;USES")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${name}/*.cc)
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  list(TRANSFORM layer_ABOVE PREPEND floeline_)
  add_library(floeline_${name} STATIC ${sources})
  floeline_group_by_folder(floeline_${name})
  target_include_directories(floeline_${name} PUBLIC src)
  target_link_libraries(floeline_${name} PUBLIC ${layer_ABOVE} ${layer_USES})
  if(FLOELINE_QUICK)
    target_compile_options(floeline_${name} PRIVATE $<IF:$<BOOL:${layer_HOT}>,-O2,-Og>)
  endif()
  set_property(GLOBAL APPEND PROPERTY floeline_layers ${name})
endfunction()

# For the few such files in a layer that is not HOT.
function(floeline_hot_files)
  if(NOT FLOELINE_SANITIZE)
    set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS -O2 SKIP_UNITY_BUILD_INCLUSION ON)
  endif()
endfunction()

floeline_layer(base HOT USES fmt::fmt Threads::Threads xxhash::xxhash nlohmann_json::nlohmann_json)
floeline_layer(io ABOVE base USES ZLIB::ZLIB zstd::libzstd_shared Snappy::snappy iconv::iconv)
floeline_layer(remote ABOVE io USES CURL::libcurl OpenSSL::Crypto aws-cpp-sdk-core ${CMAKE_DL_LIBS})
include(cmake/azure.cmake)
floeline_layer(avro HOT ABOVE io)
floeline_layer(iceberg HOT ABOVE avro USES roaring::roaring)
floeline_layer(catalog ABOVE iceberg remote USES SQLite3::SQLite3 PostgreSQL::PostgreSQL)
floeline_layer(exec HOT ABOVE base USES Arrow::arrow_shared ArrowCompute::arrow_compute_shared)
floeline_layer(data HOT ABOVE exec iceberg USES Parquet::parquet_shared)
floeline_layer(commit ABOVE catalog)
floeline_layer(sql ABOVE data USES duckdb::duckdb)
floeline_hot_files(src/sql/duckdb/column_builder.cc src/sql/duckdb/vector_writer.cc)
floeline_layer(config ABOVE catalog USES yaml-cpp::yaml-cpp)
floeline_layer(kafka ABOVE remote USES rdkafka::rdkafka)
floeline_layer(formats HOT ABOVE data kafka remote USES simdjson::simdjson)
floeline_layer(engine ABOVE formats sql)
floeline_layer(cluster ABOVE config engine)
floeline_hot_files(src/cluster/merge/merge_tasks.cc src/cluster/stages/shuffle.cc src/cluster/tasks/shuffle_file.cc)
floeline_layer(audit ABOVE config engine)
floeline_layer(maintenance HOT ABOVE cluster commit)
floeline_layer(sinks HOT ABOVE commit config data kafka)
floeline_layer(sources ABOVE commit config engine maintenance)
floeline_hot_files(src/sources/files/file_ledger.cc src/sources/files/file_matches.cc)
floeline_layer(deltas ABOVE sources)
floeline_layer(pipeline ABOVE audit cluster deltas sinks)
floeline_layer(observability ABOVE maintenance pipeline USES httplib::httplib)
set_source_files_properties(src/observability/http_server.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
floeline_layer(lifecycle ABOVE observability)
floeline_layer(env ABOVE lifecycle)
floeline_layer(app ABOVE env)
floeline_embed(app docs/pipeline.schema.json)
floeline_layer(ui ABOVE app)
file(GLOB page CONFIGURE_DEPENDS src/ui/page/*)
find_path(FLOELINE_PAGE_LIBRARIES dagre.esm.js PATH_SUFFIXES share/floeline-page REQUIRED)
file(GLOB page_libraries "${FLOELINE_PAGE_LIBRARIES}/*.js")
floeline_embed(ui ${page} ${page_libraries})
floeline_layer(cli ABOVE ui USES CLI11::CLI11)
target_compile_definitions(floeline_observability PUBLIC FLOELINE_VERSION="${PROJECT_VERSION}")

add_executable(floeline_program src/cli/main.cc)
set_target_properties(floeline_program PROPERTIES OUTPUT_NAME floeline)
target_link_libraries(floeline_program PRIVATE floeline_cli)
if(NOT FLOELINE_SANITIZE AND NOT SKBUILD)
  include(cmake/startup.cmake)
endif()

# The program, and the Python package that it hands over to.
add_custom_target(floeline)
add_dependencies(floeline floeline_program)

# The C++ API, as objects so that the shared library has all of it. The Python module is built on it too.
file(GLOB api CONFIGURE_DEPENDS src/api/*.cc)
add_library(floeline_api OBJECT ${api})
target_include_directories(floeline_api PUBLIC include)
target_link_libraries(floeline_api PUBLIC floeline_cli)
if(FLOELINE_QUICK)
  target_compile_options(floeline_api PRIVATE -Og)
endif()
add_library(floeline_library SHARED $<TARGET_OBJECTS:floeline_api>)
set_target_properties(floeline_library PROPERTIES
  OUTPUT_NAME floeline EXPORT_NAME floeline SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_include_directories(floeline_library
  PUBLIC $<BUILD_INTERFACE:${CMAKE_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_compile_features(floeline_library INTERFACE cxx_std_20)
target_link_libraries(floeline_library
  PRIVATE $<BUILD_LOCAL_INTERFACE:floeline_cli>
  INTERFACE $<BUILD_INTERFACE:Arrow::arrow_shared> $<BUILD_INTERFACE:ArrowCompute::arrow_compute_shared>)
include(cmake/install.cmake)

# Python cannot load a module that is built with a sanitizer.
option(FLOELINE_WITH_PYTHON "Build the Python package" ON)
if(FLOELINE_WITH_PYTHON AND NOT FLOELINE_SANITIZE)
  add_subdirectory(python)
  add_dependencies(floeline floeline_python)
endif()

add_executable(bare_producer EXCLUDE_FROM_ALL bench/bare_producer.cc)
target_link_libraries(bare_producer PRIVATE floeline_kafka)
target_compile_options(bare_producer PRIVATE -O2)

# Built by the tests against the installed package. It is here for the linter.
add_executable(channel_views EXCLUDE_FROM_ALL examples/cpp/channel_views.cc)
target_link_libraries(channel_views PRIVATE floeline_library)

add_subdirectory(tests EXCLUDE_FROM_ALL)
