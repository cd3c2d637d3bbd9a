file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(ferrule_cli ${sources})
target_compile_definitions(ferrule_cli PRIVATE _XOPEN_SOURCE=700)
target_link_libraries(ferrule_cli PRIVATE ferrule_static m)
set_target_properties(ferrule_cli PROPERTIES
  OUTPUT_NAME ferrule RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

if(SKBUILD)
  install(TARGETS ferrule_cli DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python)
else()
  install(TARGETS ferrule_cli)
endif()
