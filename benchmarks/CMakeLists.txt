find_package(benchmark CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)

file(GLOB sources CONFIGURE_DEPENDS harness/*.cpp loops/*.cpp suites/*.cpp sweep/*.cpp)
mullion_add_program(mullion_benchmarks SOURCES main.cpp peers/loops.cpp ${sources}
  LINK mullion::interop benchmark::benchmark CLI11::CLI11 nlohmann_json::nlohmann_json TBB::tbb
  OpenMP::OpenMP_CXX)
target_compile_definitions(mullion_benchmarks PRIVATE MULLION_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                           MULLION_BINARY_DIR="${PROJECT_BINARY_DIR}")
mullion_add_program(mullion_first_plan SOURCES first_plan.cpp LINK mullion::interop)
mullion_add_program(mullion_long_stream SOURCES streams/long_stream.cpp LINK mullion::interop)
add_dependencies(mullion_benchmarks mullion_cli mullion_first_plan mullion_long_stream)

if(TARGET mullion::mpi)
  mullion_add_program(mullion_time_ranks SOURCES ranks/time_ranks.cpp
                      LINK mullion::interop mullion::mpi)
  add_dependencies(mullion_benchmarks mullion_time_ranks)
  target_sources(mullion_benchmarks PRIVATE ranks/suite.cpp)
  target_compile_definitions(mullion_benchmarks PRIVATE MULLION_MPIEXEC="${MPIEXEC_EXECUTABLE}")
endif()

# Code that Mullion is measured against, and users' kernels, get all that the compiler can give.
# Mullion itself is built as it is shipped.
set_source_files_properties(peers/loops.cpp suites/lambda.cpp suites/layers.cpp loops/openmp.cpp
  PROPERTIES COMPILE_OPTIONS "-O3;-march=native;-ffp-contract=fast" SKIP_UNITY_BUILD_INCLUSION ON)
# These parse large headers, and nothing in them is timed.
set_source_files_properties(main.cpp harness/pipeline_files.cpp harness/workload_files.cpp
  peers/halide_graph.cpp PROPERTIES COMPILE_OPTIONS -O0)

# mullion_add_peer(NAME LIBRARY...) builds in a peer whose library is installed.
function(mullion_add_peer name)
  string(TOUPPER ${name} upper)
  target_sources(mullion_benchmarks PRIVATE peers/${name}.cpp)
  set_source_files_properties(peers/${name}.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  target_compile_definitions(mullion_benchmarks PRIVATE MULLION_HAS_${upper})
  target_link_libraries(mullion_benchmarks PRIVATE ${ARGN})
endfunction()

find_library(OPENCV_imgproc_LIBRARY opencv_imgproc)
if(OPENCV_imgproc_LIBRARY)
  include(${PROJECT_SOURCE_DIR}/cmake/opencv.cmake)
  mullion_find_opencv(core)
  mullion_find_opencv(imgproc)
  mullion_add_peer(opencv opencv::imgproc opencv::core)
  mullion_add_peer(opencv_filters)
else()
  message(NOTICE "OpenCV's imgproc is not installed: its peer is neither built nor linted")
endif()

# Halide's own package file asks for a C compiler and for image libraries that the JIT does not use.
find_path(HALIDE_INCLUDE_DIR Halide.h PATH_SUFFIXES halide14)
find_library(HALIDE_LIBRARY NAMES Halide14 Halide)
if(HALIDE_INCLUDE_DIR AND HALIDE_LIBRARY)
  target_include_directories(mullion_benchmarks SYSTEM PRIVATE ${HALIDE_INCLUDE_DIR})
  mullion_add_peer(halide ${HALIDE_LIBRARY} ${CMAKE_DL_LIBS})
  target_sources(mullion_benchmarks PRIVATE peers/halide_graph.cpp)
else()
  message(NOTICE "Halide is not installed: its peer is neither built nor linted")
endif()
