cmake_minimum_required(VERSION 3.20)
project(sum C CXX Fortran)

find_package(MPI 5.0 REQUIRED)
if(NOT (MPI_Fortran_HAVE_F77_HEADER AND MPI_Fortran_HAVE_F90_MODULE AND MPI_Fortran_HAVE_F08_MODULE))
  message(FATAL_ERROR "a Fortran style is missing")
endif()

enable_testing()
set(languages C CXX Fortran)
set(sources sum.c sum.cpp sum.f90)
foreach(language source IN ZIP_LISTS languages sources)
  add_executable(sum_${language} ${source})
  target_link_libraries(sum_${language} MPI::MPI_${language})
  add_test(NAME ${language}
    COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 3 $<TARGET_FILE:sum_${language}>)
  set_tests_properties(${language} PROPERTIES PASS_REGULAR_EXPRESSION "3 ranks sum to 3")
endforeach()
