mndiag_tests(attribute_tests LABEL end-to-end FOLDERS . USES slurm_cluster mndiag_attribute mndiag_snapshot)
