# mullion::interop: graph, tensor and image files, and ONNX models where ONNX is installed.

find_package(nlohmann_json 3.11 CONFIG REQUIRED)
find_package(PNG REQUIRED)
find_package(JPEG REQUIRED)
find_package(TIFF 4.5 REQUIRED)

set(MULLION_HAS_ONNX OFF)
if(MULLION_ONNX)
  # From version 22, protobuf needs Abseil, which only its own package file knows of. Debian 12 has
  # no such file.
  set(MULLION_PROTOBUF_MODE CONFIG)
  find_package(Protobuf CONFIG QUIET)
  if(NOT Protobuf_FOUND)
    set(MULLION_PROTOBUF_MODE MODULE)
    find_package(Protobuf MODULE QUIET)
  endif()
  if(Protobuf_FOUND)
    find_package(ONNX CONFIG QUIET)
  endif()
  # The target has a namespace from ONNX 1.16.
  foreach(target onnx_proto ONNX::onnx_proto)
    if(TARGET ${target})
      set(MULLION_HAS_ONNX ON)
      set(MULLION_ONNX_LIBRARIES ${target} protobuf::libprotobuf)
    endif()
  endforeach()
endif()
message(STATUS "Mullion's ONNX import: ${MULLION_HAS_ONNX}")

mullion_glob(sources interop)
if(NOT MULLION_HAS_ONNX)
  list(FILTER sources EXCLUDE REGEX "/interop/onnx/")
endif()
mullion_add_layer(interop ${sources})
target_link_libraries(mullion_interop PUBLIC mullion
  PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> PNG::PNG JPEG::JPEG TIFF::TIFF)
if(MULLION_HAS_ONNX)
  target_link_libraries(mullion_interop PRIVATE ${MULLION_ONNX_LIBRARIES})
  target_compile_definitions(mullion_interop PUBLIC MULLION_HAS_ONNX)
endif()
