# What `cmake --install` leaves: the program, the library with its header, and the CMake package.
include(CMakePackageConfigHelpers)

install(TARGETS floeline_program RUNTIME DESTINATION bin)
install(TARGETS floeline_library EXPORT floeline LIBRARY DESTINATION lib)
install(DIRECTORY include/floeline DESTINATION include)
install(EXPORT floeline NAMESPACE floeline:: FILE floeline-targets.cmake DESTINATION lib/cmake/floeline)
configure_file(cmake/floeline-config.cmake.in floeline-config.cmake @ONLY)
write_basic_package_version_file(floeline-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${CMAKE_BINARY_DIR}/floeline-config.cmake" "${CMAKE_BINARY_DIR}/floeline-config-version.cmake"
        DESTINATION lib/cmake/floeline)
