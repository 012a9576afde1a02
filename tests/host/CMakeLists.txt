# Hosts that need a folder of their own or the stand-in for the driver. tests/cli/test_hosts.py runs them.
find_package(Threads REQUIRED)
foreach(name context threads allocation process)
  add_executable(${name}_host ${name}.c)
  target_link_libraries(${name}_host PRIVATE tilus_libtilus Threads::Threads ${CMAKE_DL_LIBS})
endforeach()
target_link_options(allocation_host PRIVATE LINKER:--wrap=arena_take)

# bench/launch.py builds its own copy on the machine that it measures. This one keeps the file compiling.
add_library(launch_bench OBJECT ${PROJECT_SOURCE_DIR}/bench/launch.c)
target_link_libraries(launch_bench PRIVATE tilus)
