mndiag_component(watch . USES mndiag_attribute mndiag_watch_logic)
