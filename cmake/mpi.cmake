# mullion::mpi, where MPI is installed.

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
message(STATUS "Mullion's MPI layer: ${MPI_CXX_FOUND}")
if(NOT MPI_CXX_FOUND)
  return()
endif()

mullion_glob(sources mpi)
mullion_add_layer(mpi ${sources})
target_link_libraries(mullion_mpi PUBLIC mullion MPI::MPI_CXX)

# Lets Open MPI start more ranks than there are cores, as root too, and only on this machine. It
# frees little at exit, so leaks are not looked for.
set(MULLION_MPI_TEST_ENVIRONMENT
  OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
  OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_pml=ob1
  OMPI_MCA_btl=self,vader OMPI_MCA_btl_vader_single_copy_mechanism=none OMPI_MCA_plm_rsh_agent=false
  ASAN_OPTIONS=detect_leaks=0)

# mullion_add_mpi_test(NAME RANKS TARGET ARGUMENT...)
function(mullion_add_mpi_test name ranks target)
  add_test(NAME ${name} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks}
           $<TARGET_FILE:${target}> ${ARGN})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${MULLION_MPI_TEST_ENVIRONMENT}" TIMEOUT 600)
endfunction()
