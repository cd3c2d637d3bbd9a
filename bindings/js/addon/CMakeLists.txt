# The Node-API addon, as <build>/ferrule.node. ../scripts/build-addon.js copies it into the package.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(ferrule_node MODULE ${sources})
target_include_directories(ferrule_node SYSTEM PRIVATE ${FERRULE_NODE_API_DIR})
target_compile_definitions(ferrule_node PRIVATE NAPI_VERSION=8 _POSIX_C_SOURCE=200809L)
target_link_libraries(ferrule_node PRIVATE ferrule_static)
set_target_properties(ferrule_node PROPERTIES
  OUTPUT_NAME ferrule PREFIX "" SUFFIX .node LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(APPLE)
  target_link_options(ferrule_node PRIVATE LINKER:-undefined,dynamic_lookup)
else()
  # The copy of the library inside stays private. Node.js unloads an addon with the last worker that
  # used it, but the threads of the library's shared pool outlive that.
  target_link_options(ferrule_node PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,nodelete
                                           $<$<CONFIG:Release>:LINKER:--strip-all>)
endif()
