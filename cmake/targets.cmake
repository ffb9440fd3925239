# What all of Mullion's targets share. Every setting is made per target, so that none leaks into a
# project that includes this one.

# Headers sit beside their sources, and are included as "mullion/LAYER/NAME.h" through links.
set(MULLION_INCLUDE_DIR ${PROJECT_BINARY_DIR}/include)
file(MAKE_DIRECTORY ${MULLION_INCLUDE_DIR}/mullion)
foreach(entry core windows kernels scheduler interop mpi mullion.h)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${entry} ${MULLION_INCLUDE_DIR}/mullion/${entry} SYMBOLIC)
endforeach()

function(mullion_set_options target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF)
  # Implicit FMA contraction would make results depend on the tiling.
  target_compile_options(${target} PRIVATE -ffp-contract=off -Wall -Wextra
    -Wno-missing-field-initializers $<$<BOOL:${MULLION_WERROR}>:-Werror>)
  # GCC 12 reports these falsely inside std::string and std::vector, and notes old ABI changes.
  target_compile_options(${target} PRIVATE
    $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict -Wno-maybe-uninitialized -Wno-psabi>)
  # A preset may name targets that take longer to optimise than their tests take to run.
  if(target IN_LIST MULLION_UNOPTIMISED)
    target_compile_options(${target} PRIVATE -O0)
  endif()
  if(MULLION_STD_THREADS)
    target_compile_definitions(${target} PRIVATE MULLION_STD_THREADS)
  endif()
endfunction()

# Compiles the sources of each folder as one unit, which takes a quarter of the time. A large folder
# is dealt into several by a hash of the names, so that a new file disturbs only one.
function(mullion_join_sources target)
  if(NOT MULLION_UNITY)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET source FILENAME name)
    file(GLOB neighbours ${folder}/*.cpp)
    list(LENGTH neighbours count)
    string(MD5 hash ${name})
    string(SUBSTRING ${hash} 0 4 hash)
    math(EXPR unit "0x${hash} % (${count} / 20 * 2 + 1)")
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group}_${unit})
  endforeach()
endfunction()

# Sets `out` to the sources in `folder` and below it.
function(mullion_glob out folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.cpp)
  if(NOT sources)
    set(sources ${PROJECT_BINARY_DIR}/empty.cpp)
    file(CONFIGURE OUTPUT ${sources} CONTENT "")
  endif()
  set(${out} ${sources} PARENT_SCOPE)
endfunction()

# mullion_add_layer(NAME SOURCE...) adds the library mullion_NAME, also known as mullion::NAME.
function(mullion_add_layer name)
  add_library(mullion_${name} ${ARGN})
  add_library(mullion::${name} ALIAS mullion_${name})
  mullion_set_options(mullion_${name})
  mullion_join_sources(mullion_${name})
  target_include_directories(mullion_${name} PUBLIC $<BUILD_INTERFACE:${MULLION_INCLUDE_DIR}>
                             $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  # Position-independent, so that a static Mullion can go into a plugin, yet free to inline.
  target_compile_options(mullion_${name} PRIVATE -fno-semantic-interposition)
  set_target_properties(mullion_${name} PROPERTIES
    EXPORT_NAME ${name}
    POSITION_INDEPENDENT_CODE ON
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
endfunction()

# mullion_add_program(NAME SOURCES ... LINK ...) adds a tool, a test or an example. It may include
# any file by its path from the top of the checkout.
function(mullion_add_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINK")
  add_executable(${name} ${arg_SOURCES})
  mullion_set_options(${name})
  list(LENGTH arg_SOURCES count)
  if(count GREATER 1)
    mullion_join_sources(${name})
  endif()
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE ${arg_LINK})
endfunction()

# Lets `target` use Highway: SSSE3, AVX2 and AVX-512 on x86-64, and NEON on Arm. Each further
# instruction set is another copy of every kernel, and SVE's vectors cannot sit in arrays.
function(mullion_use_highway target)
  target_link_libraries(${target} PRIVATE hwy::hwy)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
    set(kept "HWY_SSSE3|HWY_AVX2|HWY_AVX3")
    target_compile_options(${target} PRIVATE -mssse3)
  elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
    # HWY_NEON and HWY_NEON_WITHOUT_AES, which Highway 1.0.3 does not name.
    set(kept 0x30000000LL)
  else()
    return()
  endif()
  target_compile_definitions(${target} PRIVATE "HWY_DISABLED_TARGETS=(~(${kept}))")
  set(options "")
  # These checks take the address of every vector, which makes a build several times slower. The
  # address sanitizer still sees each load and store.
  if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=[^ ]*undefined")
    set(options -fno-sanitize=alignment,null,object-size,pointer-overflow)
  endif()
  # A Highway source includes itself once per instruction set, so it cannot join a unity batch.
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    file(STRINGS ${source} includes_itself REGEX "define HWY_TARGET_INCLUDE")
    if(includes_itself)
      set_source_files_properties(${source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
      set_property(SOURCE ${source} APPEND PROPERTY COMPILE_OPTIONS ${options})
    endif()
  endforeach()
endfunction()
