# The engine, mullion::mullion: four layers, each of which links only the one before it.

find_package(asmjit CONFIG REQUIRED)
find_package(Boost 1.74 CONFIG REQUIRED)
find_package(hwy CONFIG REQUIRED)
find_package(TBB CONFIG REQUIRED)
find_package(Threads REQUIRED)

foreach(layer core windows kernels scheduler)
  mullion_glob(sources ${layer})
  mullion_add_layer(${layer} ${sources})
  target_link_libraries(mullion_${layer} PRIVATE $<BUILD_INTERFACE:Boost::headers>)
endforeach()

target_link_libraries(mullion_windows PUBLIC mullion_core)
target_link_libraries(mullion_kernels PUBLIC mullion_windows PRIVATE asmjit::asmjit)
target_link_libraries(mullion_scheduler PUBLIC mullion_kernels PRIVATE TBB::tbb Threads::Threads)
mullion_use_highway(mullion_kernels)
# The back ends give the same private names to their own parts.
set_source_files_properties(kernels/codegen/neon.cpp kernels/codegen/x86.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON)

add_library(mullion INTERFACE)
add_library(mullion::mullion ALIAS mullion)
target_link_libraries(mullion INTERFACE mullion_scheduler)
