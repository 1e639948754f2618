mndiag_tests(kubernetes_tests LABEL unit FOLDERS . USES mndiag_kubernetes)
target_compile_definitions(kubernetes_tests PRIVATE MNDIAG_CAPTURED="${CMAKE_CURRENT_SOURCE_DIR}/captured")
