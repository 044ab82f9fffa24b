include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/tenfold)

install(TARGETS tenfold EXPORT tenfold)
install(TARGETS tenfold_cli)
install(DIRECTORY include/tenfold TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)

# The shared library hides its dependencies, so the exported target is the whole package.
install(EXPORT tenfold NAMESPACE tenfold:: FILE tenfoldConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(tenfoldConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/tenfoldConfigVersion.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH pkgconfig_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
configure_file(cmake/tenfold.pc.in tenfold.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/tenfold.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
