# Most of a file's compile time goes to its headers, so the files of a folder are compiled as one. A new file then
# changes only its own folder's object, and the compiler cache keeps the others.
option(CMAKE_UNITY_BUILD "Compile the files of each folder as one" ON)
set(CMAKE_UNITY_BUILD_RELOCATABLE ON)

function(floeline_group_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties("${source}" PROPERTIES UNITY_GROUP "${group}")
  endforeach()
endfunction()
