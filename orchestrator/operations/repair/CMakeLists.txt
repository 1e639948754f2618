mndiag_component(repair . USES mndiag_run mndiag_repair_logic)
