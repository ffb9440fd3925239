# One GoogleTest program for each folder. It links only the layers that it may use.

find_package(GTest CONFIG REQUIRED)

mullion_glob(sources tests/support)
add_library(test_support STATIC ${sources})
mullion_set_options(test_support)
mullion_join_sources(test_support)
target_include_directories(test_support PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(test_support PUBLIC mullion::mullion GTest::gtest TBB::tbb)
target_compile_options(test_support PRIVATE -O1)

add_custom_target(unit_tests)

# mullion_add_tests(FOLDER LIBRARY...) adds FOLDER_tests.
function(mullion_add_tests folder)
  mullion_glob(sources tests/${folder})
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
mullion_add_tests(properties test_support)
mullion_use_highway(kernels_tests)
mullion_use_highway(properties_tests)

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

add_subdirectory(release_1_0)

include(${PROJECT_SOURCE_DIR}/cmake/doc_tests.cmake)
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
mullion_add_doc_tests(PAGES ${pages} LINK mullion::interop adapted_libraries TBB::tbb)
