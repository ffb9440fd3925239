# Installs the libraries, their public headers and the command, with files for find_package and
# pkg-config, and packs them all as a .deb.

include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/mullion)
set(header_dir ${CMAKE_INSTALL_INCLUDEDIR}/mullion)

# mullion_install_layers(EXPORT LAYER...). A layer's public headers are those at the top of it.
function(mullion_install_layers export)
  foreach(layer IN LISTS ARGN)
    file(GLOB headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${layer}/*.h)
    list(FILTER headers EXCLUDE REGEX "/kernels/services.h$")
    install(FILES ${headers} DESTINATION ${header_dir}/${layer})
    set_target_properties(mullion_${layer} PROPERTIES INSTALL_RPATH $ORIGIN)
    install(TARGETS mullion_${layer} EXPORT ${export})
  endforeach()
  install(EXPORT ${export} NAMESPACE mullion:: DESTINATION ${package_dir})
endfunction()

# mullion_install_pc(NAME LIBS ... NEEDS ...). NEEDS are pkg-config modules that only the
# libraries' insides use, so a user links them only when the libraries are static.
function(mullion_install_pc name)
  cmake_parse_arguments(PARSE_ARGV 1 pc "" "BASE;CFLAGS;LIBS;NEEDS" "")
  set(pc_dir ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
  file(RELATIVE_PATH pc_to_headers ${pc_dir} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  if(BUILD_SHARED_LIBS)
    set(pc_NEEDS "")
  endif()
  configure_file(cmake/mullion.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

install(FILES mullion.h DESTINATION ${header_dir})
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/mullion RENAME copyright)
install(TARGETS mullion EXPORT mullion-engine)
mullion_install_layers(mullion-engine core windows kernels scheduler)
mullion_install_pc(mullion NEEDS "tbb libhwy"
  LIBS "-lmullion_scheduler -lmullion_kernels -lmullion_windows -lmullion_core -lasmjit -pthread")

if(MULLION_INTEROP)
  mullion_install_layers(mullion-interop interop)
  set(libs -lmullion_interop)
  set(needs "libpng libjpeg libtiff-4")
  set(cflags "")
  if(MULLION_HAS_ONNX)
    set(cflags -DMULLION_HAS_ONNX)
    string(APPEND needs " protobuf")
    if(NOT BUILD_SHARED_LIBS)
      string(APPEND libs " -lonnx_proto")
    endif()
  endif()
  mullion_install_pc(mullion-interop BASE mullion CFLAGS "${cflags}" LIBS ${libs} NEEDS ${needs})
endif()

if(TARGET mullion::mpi)
  mullion_install_layers(mullion-mpi mpi)
endif()

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
foreach(command mullion_cli mullion_mpi_cli)
  if(NOT TARGET ${command})
    continue()
  endif()
  if(BUILD_SHARED_LIBS)
    set_target_properties(${command} PROPERTIES INSTALL_RPATH $ORIGIN/${bin_to_lib})
  endif()
  install(TARGETS ${command})
endforeach()

configure_file(cmake/mullion-config.cmake.in package/mullion-config.cmake @ONLY)
write_basic_package_version_file(package/mullion-config-version.cmake COMPATIBILITY SameMajorVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${package_dir})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The Mullion project")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libasmjit-dev, libhwy-dev, libtbb-dev")
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS
      "libjpeg-dev, libonnx-dev, libpng-dev, libprotobuf-dev, libtiff-dev, pkg-config")
  include(CPack)
endif()
