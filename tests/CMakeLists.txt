# One GoogleTest program for each folder. It links only the layers that it may use.

find_package(GTest CONFIG REQUIRED)

mullion_glob(sources tests/support)
add_library(test_support STATIC ${sources})
mullion_set_options(test_support)
mullion_join_sources(test_support)
target_include_directories(test_support PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(test_support PUBLIC mullion::mullion GTest::gtest TBB::tbb)
target_compile_options(test_support PRIVATE -O1)

# Random programs, and what it takes to check them.
file(GLOB sources CONFIGURE_DEPENDS properties/*.cpp)
list(FILTER sources EXCLUDE REGEX "_test.cpp$")
add_library(random_programs STATIC ${sources})
mullion_set_options(random_programs)
mullion_join_sources(random_programs)
target_link_libraries(random_programs PUBLIC test_support)
target_compile_options(random_programs PRIVATE -O0)

add_custom_target(unit_tests)

# mullion_add_tests(FOLDER LIBRARY...) adds FOLDER_tests.
function(mullion_add_tests folder)
  mullion_glob(sources tests/${folder})
  if(folder STREQUAL properties)
    list(FILTER sources INCLUDE REGEX "_test.cpp$")
  endif()
  # The thread sanitizer does not survive the jump out of a handler that catches a crash.
  if(MULLION_STD_THREADS)
    list(FILTER sources EXCLUDE REGEX "/checked_crashes_test.cpp$")
  endif()
  if(NOT MULLION_HAS_ONNX)
    list(FILTER sources EXCLUDE REGEX "/onnx[^/]*_test.cpp$")
  endif()
  mullion_add_program(${folder}_tests SOURCES ${sources} LINK ${ARGN} GTest::gtest_main)
  # Optimising test bodies takes far longer than running them.
  target_compile_options(${folder}_tests PRIVATE -O0)
  target_compile_definitions(${folder}_tests PRIVATE MULLION_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  add_test(NAME ${folder} COMMAND ${folder}_tests --gtest_brief=1)
  set_tests_properties(${folder} PROPERTIES LABELS unit)
  add_dependencies(unit_tests ${folder}_tests)
endfunction()

mullion_add_tests(core mullion::core)
mullion_add_tests(windows mullion::windows)
mullion_add_tests(kernels test_support)
mullion_add_tests(scheduler test_support)
mullion_add_tests(properties random_programs)
mullion_use_highway(kernels_tests)
mullion_use_highway(properties_tests)

if(TARGET mullion::mpi)
  mullion_glob(sources tests/mpi)
  mullion_add_program(mpi_tests SOURCES ${sources} LINK random_programs mullion::mpi)
  target_compile_options(mpi_tests PRIVATE -O0)
  add_dependencies(unit_tests mpi_tests)
  foreach(ranks 1 2 3 4 7)
    mullion_add_mpi_test(mpi_${ranks} ${ranks} mpi_tests --gtest_brief=1)
  endforeach()
  # The sanitizers are slow, and one count shows what they can.
  set_tests_properties(mpi_3 PROPERTIES LABELS unit)
endif()

if(NOT MULLION_INTEROP)
  return()
endif()

find_package(dlpack CONFIG REQUIRED)
find_package(Eigen3 CONFIG REQUIRED)
include(${PROJECT_SOURCE_DIR}/cmake/opencv.cmake)
mullion_find_opencv(core)
add_library(adapted_libraries INTERFACE)
target_link_libraries(adapted_libraries INTERFACE dlpack::dlpack Eigen3::Eigen opencv::core)

set(file_libraries mullion::interop nlohmann_json::nlohmann_json PNG::PNG JPEG::JPEG TIFF::TIFF)
if(MULLION_HAS_ONNX)
  list(APPEND file_libraries ${MULLION_ONNX_LIBRARIES})
endif()
mullion_add_tests(interop test_support adapted_libraries ${file_libraries})
mullion_add_tests(cli test_support ${file_libraries})
target_compile_definitions(cli_tests PRIVATE MULLION_CLI="${PROJECT_BINARY_DIR}/mullion")
add_dependencies(cli_tests mullion_cli)
if(TARGET mullion::mpi)
  list(JOIN MULLION_MPI_TEST_ENVIRONMENT " " variables)
  target_compile_definitions(cli_tests PRIVATE
    MULLION_MPIRUN="${variables} ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG}")
  add_dependencies(cli_tests mullion_mpi_cli)
endif()

add_subdirectory(release_1_0)

include(${PROJECT_SOURCE_DIR}/cmake/doc_tests.cmake)
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
mullion_add_doc_tests(PAGES ${pages} LINK mullion::interop adapted_libraries TBB::tbb)
