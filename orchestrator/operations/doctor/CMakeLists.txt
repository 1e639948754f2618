mndiag_component(doctor . USES mndiag_run)
