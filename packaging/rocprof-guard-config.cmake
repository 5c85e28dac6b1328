# Defines rocprof-guard::rocprof-guard, the library, and rocprof-guard::command, the executable.
# Paths start from this file, so the installation can be moved.
if(TARGET rocprof-guard::rocprof-guard)
  return()
endif()

# Links are resolved first, since /lib is one on many systems.
get_filename_component(_rocprof_guard_here "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(_rocprof_guard_lib "${_rocprof_guard_here}/../.." ABSOLUTE)
get_filename_component(_rocprof_guard_prefix "${_rocprof_guard_lib}/.." ABSOLUTE)

add_library(rocprof-guard::rocprof-guard SHARED IMPORTED)
set_target_properties(rocprof-guard::rocprof-guard PROPERTIES
  IMPORTED_LOCATION "${_rocprof_guard_lib}/librocprof_guard.so"
  IMPORTED_SONAME librocprof_guard.so
  INTERFACE_INCLUDE_DIRECTORIES "${_rocprof_guard_prefix}/include"
  # A program that calls nothing in the library is watched too, so --as-needed must not drop it.
  INTERFACE_LINK_OPTIONS "LINKER:--push-state,--no-as-needed,${_rocprof_guard_lib}/librocprof_guard.so,--pop-state")

add_executable(rocprof-guard::command IMPORTED)
set_target_properties(rocprof-guard::command PROPERTIES IMPORTED_LOCATION "${_rocprof_guard_prefix}/bin/rocprof-guard")

unset(_rocprof_guard_here)
unset(_rocprof_guard_lib)
unset(_rocprof_guard_prefix)
