# The builds of `./dev sanitize` and `./dev fuzz`. Clang without optimisation, and with the common headers precompiled,
# takes less than half as long as GCC.
add_compile_options(-fsanitize=${FLOELINE_SANITIZE} -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS -gline-tables-only)
add_link_options(-fsanitize=${FLOELINE_SANITIZE})
if(FLOELINE_SANITIZE MATCHES fuzzer)
  # A faster fuzzer tries more inputs. Its few layers do not use Arrow, so they gain little from precompiled headers.
  add_compile_options(-O1 -fno-omit-frame-pointer)
  return()
elseif(FLOELINE_SANITIZE MATCHES address)
  add_compile_options(-fsanitize-address-outline-instrumentation)
else()
  # TSan checks every access that is not optimised away, which costs the tests more than optimising costs the build.
  add_compile_options(-O1)
endif()

# Every target must agree with the precompiled header on these, and ccache needs it to have no time in it.
add_compile_options(-fPIC -pthread "SHELL:-Xclang -fno-pch-timestamp")
file(CONFIGURE OUTPUT common_headers.cc CONTENT "")
add_library(common_headers OBJECT "${CMAKE_BINARY_DIR}/common_headers.cc")
target_link_libraries(common_headers PRIVATE fmt::fmt nlohmann_json::nlohmann_json)
target_precompile_headers(common_headers PRIVATE
  <algorithm> <chrono> <filesystem> <functional> <future> <map> <ranges> <set> <thread> <unordered_map> <unordered_set>
  <variant> <fmt/format.h> <fmt/ranges.h> <nlohmann/json.hpp> <arrow/api.h> <arrow/compute/api.h>)

function(floeline_share_headers folder)
  get_directory_property(targets DIRECTORY "${folder}" BUILDSYSTEM_TARGETS)
  list(REMOVE_ITEM targets common_headers floeline unit_tests)
  foreach(target IN LISTS targets)
    target_precompile_headers(${target} REUSE_FROM common_headers)
  endforeach()
endfunction()
cmake_language(DEFER CALL floeline_share_headers .)
cmake_language(DEFER CALL floeline_share_headers tests)
