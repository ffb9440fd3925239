# Release 1.0's examples and API tests, byte for byte. They stand for the programs that were written
# against it. If one stops compiling or passing, mend the library: these files never change.

add_test(NAME release_1_0_is_unchanged COMMAND sha256sum --check --strict --quiet SHA256SUMS
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
add_custom_target(release_1_0)

function(mullion_add_released_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINK;ARGUMENTS")
  set(name release_1_0_${name})
  mullion_add_program(${name} SOURCES ${arg_SOURCES}
                      LINK mullion::interop adapted_libraries TBB::tbb ${arg_LINK})
  target_include_directories(${name} BEFORE PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_compile_options(${name} PRIVATE -O0)
  target_compile_definitions(${name} PRIVATE MULLION_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  set_target_properties(${name} PROPERTIES UNITY_BUILD OFF)
  add_test(NAME ${name} COMMAND ${name} ${arg_ARGUMENTS})
  add_dependencies(release_1_0 ${name})
endfunction()

mullion_add_released_program(api SOURCES tests/scheduler/api_test.cpp tests/interop/api_test.cpp
                             LINK GTest::gtest_main ARGUMENTS --gtest_brief=1)
mullion_add_released_program(demo SOURCES examples/demo/demo.cpp ARGUMENTS demo.png)

# The examples come from the list of checksums, so that none can be dropped in silence.
file(STRINGS SHA256SUMS lines REGEX "examples/[0-9]")
foreach(line IN LISTS lines)
  string(REGEX MATCH "examples/(.*)[.]cpp" source "${line}")
  mullion_add_released_program(${CMAKE_MATCH_1} SOURCES ${source})
endforeach()
