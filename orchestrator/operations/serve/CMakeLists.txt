mndiag_component(serve . USES mndiag_operations mndiag_attribute mndiag_doctor mndiag_sweep mndiag_triage)
