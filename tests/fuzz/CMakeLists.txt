# Each NAME_fuzzer.cpp is a libFuzzer program.

add_custom_target(fuzzers)
file(GLOB sources CONFIGURE_DEPENDS *_fuzzer.cpp)
if(NOT MULLION_HAS_ONNX)
  list(FILTER sources EXCLUDE REGEX "/onnx_fuzzer.cpp$")
endif()
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  mullion_add_program(${name} SOURCES ${source} LINK mullion::interop)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers ${name})
endforeach()
