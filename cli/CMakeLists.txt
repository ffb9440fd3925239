find_package(CLI11 CONFIG REQUIRED)

mullion_glob(sources cli)
mullion_add_program(mullion_cli SOURCES ${sources}
                    LINK mullion::interop CLI11::CLI11 nlohmann_json::nlohmann_json TBB::tbb)
mullion_use_highway(mullion_cli)
set_target_properties(mullion_cli PROPERTIES OUTPUT_NAME mullion)
target_compile_definitions(mullion_cli PRIVATE MULLION_VERSION="${PROJECT_VERSION}")
# CLI11 is large and runs once. Optimising it would only slow the build.
set_source_files_properties(arguments.cpp PROPERTIES COMPILE_OPTIONS -O0)
