# The package is laid out in the build folder, so that `PYTHONPATH=build/release/python python -m floeline` works.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module OPTIONAL_COMPONENTS Development.SABIModule)
file(GLOB nanobind_hints "$ENV{FLOELINE_PREFIX}/lib/python3.*/site-packages/nanobind/cmake")
find_package(nanobind CONFIG REQUIRED HINTS ${nanobind_hints} "${Python_SITELIB}/nanobind/cmake")

set(package "${CMAKE_CURRENT_BINARY_DIR}/floeline")
file(GLOB sources CONFIGURE_DEPENDS src/*.cc)
# nanobind's own files cannot be compiled in batches.
set(CMAKE_UNITY_BUILD OFF)
if(FLOELINE_QUICK)
  add_compile_options(-Og)
endif()
nanobind_add_module(floeline_python STABLE_ABI NB_DOMAIN floeline NB_SUPPRESS_WARNINGS ${sources})
set_target_properties(floeline_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY "${package}" UNITY_BUILD ON)
target_link_libraries(floeline_python PRIVATE floeline_api)

# nanobind's stable ABI begins with 3.12, so the wheel has a module for each older Python too.
add_custom_target(older_pythons)
set(FLOELINE_OLDER_PYTHONS "" CACHE PATH "Holds an installation of each, such as 3.10/. ./dev package sets it.")
if(FLOELINE_OLDER_PYTHONS)
  file(GLOB versions RELATIVE "${FLOELINE_OLDER_PYTHONS}" "${FLOELINE_OLDER_PYTHONS}/3.*")
endif()
foreach(version IN LISTS versions)
  string(REPLACE . "" digits ${version})
  set(target floeline_python${digits})
  add_library(${target} MODULE ${sources} "${NB_DIR}/src/nb_combined.cpp")
  set_source_files_properties("${NB_DIR}/src/nb_combined.cpp" PROPERTIES
    SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS "-w;-fno-strict-aliasing")
  target_include_directories(${target} SYSTEM PRIVATE
    "${FLOELINE_OLDER_PYTHONS}/${version}/include/python${version}" "${NB_DIR}/include" "${NB_DIR}/ext/robin_map/include")
  target_compile_definitions(${target} PRIVATE NB_DOMAIN=floeline NB_COMPACT_ASSERTIONS)
  # They only pass arguments on, and compile in half the time so.
  target_compile_options(${target} PRIVATE -Og)
  target_link_libraries(${target} PRIVATE floeline_api)
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME _native SUFFIX .cpython-${digits}-x86_64-linux-gnu.so
    LIBRARY_OUTPUT_DIRECTORY "${package}" UNITY_BUILD ON EXPORT_COMPILE_COMMANDS OFF EXCLUDE_FROM_ALL ON)
  add_dependencies(older_pythons ${target})
  install(TARGETS ${target} LIBRARY DESTINATION floeline COMPONENT older_pythons EXCLUDE_FROM_ALL)
endforeach()

# Links, so that an edit needs no build.
file(GLOB modules CONFIGURE_DEPENDS floeline/*.py floeline/*.pyi floeline/py.typed)
file(GLOB stale "${package}/*.py" "${package}/*.pyi")
file(REMOVE ${stale} "${package}/py.typed")
file(MAKE_DIRECTORY "${package}")
foreach(module IN LISTS modules)
  cmake_path(GET module FILENAME name)
  file(CREATE_LINK "${module}" "${package}/${name}" SYMBOLIC)
endforeach()
file(CREATE_LINK "${CMAKE_BINARY_DIR}/lib/floeline/libfloeline_azure.so" "${package}/libfloeline_azure.so" SYMBOLIC)
file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/dbt" "${CMAKE_CURRENT_BINARY_DIR}/dbt" SYMBOLIC)
# The build's own `floeline` program follows this link to find a Python that has the package.
file(CREATE_LINK "${Python_EXECUTABLE}" "${CMAKE_CURRENT_BINARY_DIR}/interpreter" SYMBOLIC)

install(TARGETS floeline_python LIBRARY DESTINATION floeline COMPONENT python EXCLUDE_FROM_ALL)
install(FILES ${modules} DESTINATION floeline COMPONENT python EXCLUDE_FROM_ALL)
install(DIRECTORY dbt DESTINATION . COMPONENT python EXCLUDE_FROM_ALL PATTERN __pycache__ EXCLUDE)
