# Assembles an importable package in <build>/python/ferrule.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
set(package_dir ${PROJECT_BINARY_DIR}/python/ferrule)

file(GLOB sources CONFIGURE_DEPENDS extension/*.c)
add_library(ferrule_python MODULE ${sources})
target_compile_definitions(ferrule_python PRIVATE Py_LIMITED_API=0x030B0000)
target_link_libraries(ferrule_python PRIVATE ferrule_static Python::Module)
set_target_properties(ferrule_python PROPERTIES
  OUTPUT_NAME _core PREFIX "" SUFFIX .abi3.so LIBRARY_OUTPUT_DIRECTORY ${package_dir})
if(NOT APPLE)
  # The copy of the library inside stays private, so it cannot clash with a libferrule.so.
  target_link_options(ferrule_python PRIVATE LINKER:--exclude-libs,ALL)
endif()

if(SKBUILD)
  install(TARGETS ferrule_python DESTINATION ferrule COMPONENT python)
  return()
endif()

# Links, so that an edit to the Python source needs no build.
file(GLOB old_links ${package_dir}/*.py ${package_dir}/*.pyi)
file(REMOVE ${old_links} ${package_dir}/py.typed)
file(MAKE_DIRECTORY ${package_dir})
file(GLOB python_files CONFIGURE_DEPENDS ferrule/*.py ferrule/*.pyi ferrule/py.typed)
foreach(file ${python_files})
  get_filename_component(name ${file} NAME)
  file(CREATE_LINK ${file} ${package_dir}/${name} SYMBOLIC COPY_ON_ERROR)
endforeach()
