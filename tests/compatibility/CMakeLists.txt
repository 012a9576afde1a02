add_executable(plant_record plant_record.c)
target_link_libraries(plant_record PRIVATE tilus_libtilus)
add_executable(operator_record operator_record.c)
target_link_libraries(operator_record PRIVATE tilus_libtilus)

# The release's program, built against the release's headers and linked with today's library.
add_executable(program_0_1_0 0.1.0/program.c)
target_include_directories(program_0_1_0 SYSTEM BEFORE PRIVATE 0.1.0/include)
target_link_libraries(program_0_1_0 PRIVATE $<TARGET_LINKER_FILE:tilus>)
set_target_properties(program_0_1_0 PROPERTIES BUILD_RPATH ${PROJECT_BINARY_DIR})
add_dependencies(program_0_1_0 tilus)
