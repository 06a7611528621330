find_package(GTest REQUIRED)

if(FLOELINE_SANITIZE MATCHES fuzzer)
  file(GLOB fuzzers CONFIGURE_DEPENDS fuzz/*_fuzzer.cc)
  foreach(fuzzer IN LISTS fuzzers)
    cmake_path(GET fuzzer STEM name)
    add_executable(${name} "${fuzzer}")
    target_include_directories(${name} PRIVATE .)
    target_link_libraries(${name} PRIVATE floeline_iceberg -fsanitize=fuzzer)
  endforeach()
  # The tests below would take longer to optimise than to run.
  add_compile_options(-O0)
endif()

# One test program for each layer that has tests, and `unit_tests` to build them all.
add_custom_target(unit_tests)
get_property(layers GLOBAL PROPERTY floeline_layers)
foreach(layer IN LISTS layers)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${layer}/*.cc)
  if(sources)
    add_executable(${layer}_test ${sources})
    target_include_directories(${layer}_test PRIVATE .)
    target_link_libraries(${layer}_test PRIVATE floeline_${layer} floeline_io GTest::gtest_main GTest::gmock)
    add_dependencies(unit_tests ${layer}_test)
  endif()
endforeach()

# The conformance suites against real servers. tests/servers/test_conformance.py starts those and runs it.
file(GLOB sources CONFIGURE_DEPENDS servers/*.cc)
add_executable(servers_test ${sources})
target_include_directories(servers_test PRIVATE .)
target_link_libraries(servers_test PRIVATE floeline_config floeline_formats GTest::gtest_main GTest::gmock)

# The simulator runs pipelines and maintenance together. ./dev test runs a few hundred histories, ./dev simulate more.
file(GLOB sources CONFIGURE_DEPENDS simulation/*.cc)
add_executable(simulation_test ${sources})
target_include_directories(simulation_test PRIVATE .)
target_link_libraries(simulation_test PRIVATE floeline_lifecycle GTest::gtest_main GTest::gmock)
if(NOT FLOELINE_SANITIZE)
  target_compile_options(simulation_test PRIVATE -O1)
endif()
add_dependencies(unit_tests simulation_test)

add_executable(cpp_processors e2e/cpp_processors.cc)
target_link_libraries(cpp_processors PRIVATE floeline_library)
add_executable(cpp_session ../examples/cpp/session.cc)
target_link_libraries(cpp_session PRIVATE floeline_library)
add_dependencies(cpp_processors cpp_session)

# The Python tests start most commands through it. Under a sanitizer each gets a new process.
if(NOT FLOELINE_SANITIZE)
  add_library(fork_server MODULE support/fork_server.cc)
  set_target_properties(fork_server PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
  target_link_libraries(fork_server PRIVATE ${CMAKE_DL_LIBS})
  add_dependencies(floeline fork_server)
endif()
