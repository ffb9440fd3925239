# The Python package. It is put together in the build folder, from links to python/mullion, the
# extension, and the ops' functions, which are written from the extension's table.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

set(package ${CMAKE_CURRENT_BINARY_DIR}/mullion)
file(GLOB modules CONFIGURE_DEPENDS mullion/*.py mullion/*.pyi mullion/py.typed)
file(MAKE_DIRECTORY ${package})
foreach(module IN LISTS modules)
  cmake_path(GET module FILENAME name)
  file(CREATE_LINK ${module} ${package}/${name} SYMBOLIC)
endforeach()

mullion_glob(sources python/binding)
nanobind_add_module(mullion_native NB_SUPPRESS_WARNINGS ${sources})
set_target_properties(nanobind-static PROPERTIES EXPORT_COMPILE_COMMANDS OFF)  # Not ours to lint.
mullion_set_options(mullion_native)
mullion_join_sources(mullion_native)
set_target_properties(mullion_native PROPERTIES OUTPUT_NAME _native
                      LIBRARY_OUTPUT_DIRECTORY ${package})
target_include_directories(mullion_native PRIVATE ${PROJECT_SOURCE_DIR})
# Debian's NumPy puts its headers among Python's, and they may be of another version.
target_include_directories(mullion_native SYSTEM BEFORE PRIVATE ${Python_NumPy_INCLUDE_DIRS})
target_compile_definitions(mullion_native PRIVATE MULLION_PYTHON_VERSION="${PROJECT_VERSION}")
target_link_libraries(mullion_native PRIVATE mullion::interop)
# The engine's symbols stay private, so that another copy of it in the process cannot clash.
target_link_options(mullion_native PRIVATE LINKER:--exclude-libs,ALL)

set(written ${package}/ops.py ${package}/ops.pyi)
add_custom_command(OUTPUT ${written} DEPENDS mullion_native write_ops.py
  COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/write_ops.py $<TARGET_FILE:mullion_native>)
add_custom_target(mullion_python ALL DEPENDS ${written})

if(SKBUILD)
  install(TARGETS mullion_native LIBRARY DESTINATION mullion)
  install(FILES ${modules} ${written} DESTINATION mullion)
endif()

if(BUILD_TESTING)
  add_test(NAME python WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
           COMMAND ${Python_EXECUTABLE} -m pytest --quiet)
  set_property(TEST python PROPERTY ENVIRONMENT PYTHONPATH=${CMAKE_CURRENT_BINARY_DIR}
               MULLION_CLI=${PROJECT_BINARY_DIR}/mullion)
endif()
