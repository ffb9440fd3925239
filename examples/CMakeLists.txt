mullion_glob(sources examples/demo)
mullion_add_program(mullion_demo SOURCES ${sources} LINK mullion::interop)

if(NOT BUILD_TESTING)
  return()
endif()
add_test(NAME demo COMMAND mullion_demo demo.png)

# Each example is a program that checks its own result, and so is also a test.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
if(NOT MULLION_HAS_ONNX)
  list(FILTER sources EXCLUDE REGEX "/12_upscale.cpp$")
endif()
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  mullion_add_program(example_${name} SOURCES ${source}
                      LINK mullion::interop adapted_libraries TBB::tbb)
  add_test(NAME example_${name} COMMAND example_${name})
endforeach()
if(MULLION_HAS_ONNX)
  target_compile_definitions(example_12_upscale
                             PRIVATE EXAMPLE_MODELS="${CMAKE_CURRENT_SOURCE_DIR}/models")
endif()

if(TARGET mullion::mpi)
  mullion_add_program(example_13_distributed_solver SOURCES mpi/13_distributed_solver.cpp
                      LINK mullion::mpi)
  mullion_add_mpi_test(example_13_distributed_solver 3 example_13_distributed_solver)
endif()
