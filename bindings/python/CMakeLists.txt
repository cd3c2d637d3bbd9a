# Assembles an importable package in <build>/python/ferrule.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
set(package_dir ${PROJECT_BINARY_DIR}/python/ferrule)

file(GLOB sources CONFIGURE_DEPENDS extension/*.c)
add_library(ferrule_python MODULE ${sources})
target_compile_definitions(ferrule_python PRIVATE Py_LIMITED_API=0x030B0000)
target_link_libraries(ferrule_python PRIVATE ferrule_ort_abi ferrule_static Python::Module)
set_target_properties(ferrule_python PROPERTIES
  LINKER_LANGUAGE C OUTPUT_NAME _core PREFIX "" SUFFIX .abi3.so
  LIBRARY_OUTPUT_DIRECTORY ${package_dir})
if(NOT APPLE)
  # The copy of the library inside stays private, so it cannot clash with a libferrule.so.
  target_link_options(ferrule_python PRIVATE LINKER:--exclude-libs,ALL)
endif()

if(SKBUILD)
  install(TARGETS ferrule_python DESTINATION ferrule COMPONENT python)
  return()
endif()

# Links, so that an edit to the Python source needs no build.
file(GLOB_RECURSE old_links ${package_dir}/*.py ${package_dir}/*.pyi ${package_dir}/*.onnx)
file(REMOVE ${old_links} ${package_dir}/py.typed)
set(source_dir ${CMAKE_CURRENT_SOURCE_DIR}/ferrule)
file(GLOB_RECURSE package_files CONFIGURE_DEPENDS RELATIVE ${source_dir}
  ferrule/*.py ferrule/*.pyi ferrule/*.onnx ferrule/py.typed)
foreach(file ${package_files})
  get_filename_component(folder ${package_dir}/${file} DIRECTORY)
  file(MAKE_DIRECTORY ${folder})
  file(CREATE_LINK ${source_dir}/${file} ${package_dir}/${file} SYMBOLIC COPY_ON_ERROR)
endforeach()
