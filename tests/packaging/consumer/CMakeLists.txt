# A project that uses an installed Ferrule.
cmake_minimum_required(VERSION 3.18)
project(consumer LANGUAGES C)

find_package(ferrule 0.1 REQUIRED)
foreach(library ferrule static)
  add_executable(with_${library} ${SOURCE})
  target_link_libraries(with_${library} PRIVATE ferrule::${library})
endforeach()
