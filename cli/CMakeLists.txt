find_package(CLI11 CONFIG REQUIRED)

# All but `main`, which mullion-mpi uses too.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main.cpp$")
add_library(mullion_commands STATIC ${sources})
mullion_set_options(mullion_commands)
mullion_join_sources(mullion_commands)
target_include_directories(mullion_commands PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(mullion_commands PUBLIC mullion::interop
                      PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json TBB::tbb)
mullion_use_highway(mullion_commands)
target_compile_definitions(mullion_commands PRIVATE MULLION_VERSION="${PROJECT_VERSION}")
# CLI11 is large and runs once. Optimising it would only slow the build.
set_source_files_properties(arguments.cpp PROPERTIES COMPILE_OPTIONS -O0)

mullion_add_program(mullion_cli SOURCES main.cpp LINK mullion_commands)
set_target_properties(mullion_cli PROPERTIES OUTPUT_NAME mullion)

if(TARGET mullion::mpi)
  mullion_glob(sources cli/mpi)
  mullion_add_program(mullion_mpi_cli SOURCES ${sources} LINK mullion_commands mullion::mpi)
  set_target_properties(mullion_mpi_cli PROPERTIES OUTPUT_NAME mullion-mpi)
endif()
