# The names that consumers link to, and what `cmake --install` puts in a prefix: the libraries, the
# header, a CMake package and a pkg-config file. The prefix can be moved afterwards.
include(CMakePackageConfigHelpers)

add_library(ferrule::ferrule ALIAS ferrule_shared)
add_library(ferrule::static ALIAS ferrule_static)
set_target_properties(ferrule_shared PROPERTIES EXPORT_NAME ferrule)
set_target_properties(ferrule_static PROPERTIES EXPORT_NAME static)

install(TARGETS ferrule_shared ferrule_static EXPORT ferrule
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES include/ferrule.h TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)

set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/ferrule)
install(EXPORT ferrule NAMESPACE ferrule:: FILE ferrule-targets.cmake DESTINATION ${config_dir})
write_basic_package_version_file(ferrule-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/ferrule-config.cmake ${PROJECT_BINARY_DIR}/ferrule-config-version.cmake
        DESTINATION ${config_dir})

file(RELATIVE_PATH include_from_pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/ferrule.pc.in ferrule.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/ferrule.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
