# Assembles an importable package in <build>/python/ferrule.
if(NOT (WIN32 AND CMAKE_CROSSCOMPILING))
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
elseif(NOT EXISTS "${Python_ROOT_DIR}/include/Python.h")
  message(FATAL_ERROR "Set Python_ROOT_DIR to a Python for Windows, with include/ and libs/")
else()
  set(Python_INCLUDE_DIRS ${Python_ROOT_DIR}/include)
endif()
set(package_dir ${PROJECT_BINARY_DIR}/python/ferrule)

file(GLOB sources CONFIGURE_DEPENDS extension/*.c)
add_library(ferrule_python MODULE ${sources})
target_compile_definitions(ferrule_python PRIVATE Py_LIMITED_API=0x030B0000)
target_link_libraries(ferrule_python PRIVATE ferrule_ort_abi ferrule_static)
set_target_properties(ferrule_python PROPERTIES
  LINKER_LANGUAGE C OUTPUT_NAME _core PREFIX "" SUFFIX .abi3.so
  LIBRARY_OUTPUT_DIRECTORY ${package_dir})
if(WIN32)
  # Python::Module is the DLL of one version, and the stable ABI is in python3.dll.
  target_include_directories(ferrule_python SYSTEM PRIVATE ${Python_INCLUDE_DIRS})
  target_compile_definitions(ferrule_python PRIVATE MS_WIN64=)
  target_link_libraries(ferrule_python PRIVATE ${Python_INCLUDE_DIRS}/../libs/python3.lib)
  set_target_properties(ferrule_python PROPERTIES SUFFIX .pyd)
else()
  target_link_libraries(ferrule_python PRIVATE Python::Module)
endif()
if(NOT APPLE AND NOT WIN32)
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
