mndiag_tests(reports_tests LABEL reports FOLDERS . USES test_cluster mndiag_storage ${CMAKE_DL_LIBS})
