mndiag_component(attribute . USES mndiag_run PkgConfig::microhttpd ZLIB::ZLIB)
mndiag_embed(mndiag_attribute "${PROJECT_SOURCE_DIR}/docs/openapi.json")
install(FILES "${PROJECT_SOURCE_DIR}/docs/openapi.json" DESTINATION share/mndiag)
install(PROGRAMS "${PROJECT_SOURCE_DIR}/scripts/slurm/attribute-epilog" DESTINATION share/mndiag)
