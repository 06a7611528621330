# Loading libraries would be most of a small run, so the program loads as few as it can. scripts/startup.py says how.
find_package(Python 3.12 REQUIRED COMPONENTS Interpreter)
find_program(PATCHELF patchelf REQUIRED)
set(script "${CMAKE_SOURCE_DIR}/scripts/startup.py")
set(run_script "${CMAKE_COMMAND}" -E env "PYTHONPATH=${CMAKE_SOURCE_DIR}" "${Python_EXECUTABLE}" -B -P "${script}")
set(depends "${script}" "${CMAKE_SOURCE_DIR}/scripts/package/elf.py")

set(trimmed_folder "${CMAKE_BINARY_DIR}/lib/floeline")
set(trimmed "${trimmed_folder}/libarrow.so.${ARROW_SO_VERSION}" "${trimmed_folder}/libduckdb.so")
add_custom_command(OUTPUT ${trimmed} DEPENDS ${depends} VERBATIM
  COMMAND ${run_script} trim "${PATCHELF}" "$<TARGET_FILE:Arrow::arrow_shared>" "${duckdb_LIBRARY}" ${trimmed})
install(PROGRAMS ${trimmed} DESTINATION lib/floeline)
# Before the toolchain's own search path.
string(PREPEND CMAKE_EXE_LINKER_FLAGS "-Wl,-rpath,'$ORIGIN/../lib/floeline' ")

set(loaded_on_demand duckdb::duckdb ArrowCompute::arrow_compute_shared CURL::libcurl PostgreSQL::PostgreSQL
  rdkafka::rdkafka aws-cpp-sdk-core AWS::aws-crt-cpp AWS::aws-c-auth AWS::aws-c-common)
list(TRANSFORM loaded_on_demand REPLACE ".+" "$<TARGET_FILE:\\0>")
get_property(layers GLOBAL PROPERTY floeline_layers)
list(TRANSFORM layers PREPEND floeline_)
list(TRANSFORM layers REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE archives)
set(stubs "${CMAKE_BINARY_DIR}/generated/stubs.cc")
add_custom_command(OUTPUT "${stubs}" DEPENDS ${depends} ${layers} VERBATIM
  COMMAND ${run_script} stubs "${CMAKE_NM}" "${PATCHELF}" "${stubs}" --libraries ${loaded_on_demand} --callers ${archives})
target_sources(floeline_program PRIVATE "${stubs}" ${trimmed})
set_target_properties(floeline_program PROPERTIES UNITY_BUILD OFF)
