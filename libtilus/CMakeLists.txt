set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)

tilus_component(libtilus tilus_frontend tilus_passes tilus_backend_ptx tilus_sim tilus_runtime Threads::Threads)
target_include_directories(tilus_libtilus PUBLIC include)

# Builds the files under `folder` that match `pattern` into the library, as the array `name`.
function(tilus_embed name folder pattern)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${folder}/${pattern})
  # This list changes when a file is added or removed, which no file's own date shows.
  file(GENERATE OUTPUT ${name}.txt CONTENT "${files}")
  add_custom_command(
    OUTPUT ${name}.c
    COMMAND ${CMAKE_COMMAND} -DNAME=${name} -DFOLDER=${folder} -DPATTERN=${pattern} -DOUTPUT=${name}.c -P
            ${CMAKE_CURRENT_SOURCE_DIR}/embed_files.cmake
    DEPENDS embed_files.cmake ${files} ${CMAKE_CURRENT_BINARY_DIR}/${name}.txt
    VERBATIM)
  target_sources(tilus_libtilus PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name}.c)
endfunction()

tilus_embed(stdlib_files ${PROJECT_SOURCE_DIR}/stdlib *.tls)
tilus_embed(page_files ${CMAKE_CURRENT_SOURCE_DIR}/explain/page *)

set(patterns base/* lang/* ir/* frontend/* passes/* backend_ptx/* runtime/* libtilus/* stdlib/*)
list(TRANSFORM patterns PREPEND ${PROJECT_SOURCE_DIR}/)
file(GLOB_RECURSE compiler_files CONFIGURE_DEPENDS ${patterns})
list(FILTER compiler_files INCLUDE REGEX "/[^./][^/]*\\.(c|h|def|re|y|tls)$")
file(GENERATE OUTPUT compiler_files.txt CONTENT "${compiler_files}")
add_custom_command(
  OUTPUT compiler_digest.c
  COMMAND ${CMAKE_COMMAND} -DLIST=compiler_files.txt -DOUTPUT=compiler_digest.c -P
          ${CMAKE_CURRENT_SOURCE_DIR}/digest_sources.cmake
  DEPENDS digest_sources.cmake ${compiler_files} ${CMAKE_CURRENT_BINARY_DIR}/compiler_files.txt
  VERBATIM)
target_sources(tilus_libtilus PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/compiler_digest.c)

# Makes lib<name>.so and lib<name>.a, as the targets <name> and <name>_static, from the objects of COMPONENTS.
# ARCHIVES become part of both, and LIBRARIES are linked as usual.
function(tilus_public_library name)
  cmake_parse_arguments(arg "" "" "COMPONENTS;ARCHIVES;LIBRARIES;INCLUDES" ${ARGN})
  list(TRANSFORM arg_COMPONENTS PREPEND tilus_)
  list(TRANSFORM arg_COMPONENTS REPLACE "(.+)" "$<TARGET_OBJECTS:\\1>" OUTPUT_VARIABLE objects)
  # Merging the objects lets the static library hide its inner names as the shared one does.
  add_custom_command(
    OUTPUT ${name}.o
    COMMAND ${CMAKE_LINKER} -r --force-group-allocation -o ${name}.o "${objects}" ${arg_ARCHIVES}
    COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=tilus_* ${name}.o
    DEPENDS ${arg_COMPONENTS}
    COMMAND_EXPAND_LISTS VERBATIM)
  add_library(${name} SHARED ${objects})
  add_library(${name}_static STATIC ${CMAKE_CURRENT_BINARY_DIR}/${name}.o)
  target_link_libraries(${name} PRIVATE ${arg_ARCHIVES})
  # A CUDA graph calls back into the library when it is destroyed, which may be after a dlclose.
  target_link_options(${name} PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,nodelete)
  set_target_properties(${name} PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
  list(TRANSFORM arg_INCLUDES REPLACE "(.+)" "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/\\1>")
  foreach(target ${name} ${name}_static)
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} LINKER_LANGUAGE C
                          LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
    target_include_directories(${target} INTERFACE ${arg_INCLUDES})
    target_link_libraries(${target} PUBLIC ${arg_LIBRARIES})
  endforeach()
endfunction()

if(UTF8PROC_LIBRARY MATCHES "\\.a$")
  set(archives ${UTF8PROC_LIBRARY})
elseif(UTF8PROC_LIBRARY)
  set(libraries ${UTF8PROC_LIBRARY})
endif()
tilus_public_library(tilus_rt COMPONENTS runtime LIBRARIES ${CMAKE_DL_LIBS} INCLUDES ../runtime/include)
tilus_public_library(tilus COMPONENTS base lang ir frontend passes runtime backend_ptx sim libtilus
                     ARCHIVES ${archives} LIBRARIES ${libraries} m Threads::Threads ${CMAKE_DL_LIBS}
                     INCLUDES include ../runtime/include)
