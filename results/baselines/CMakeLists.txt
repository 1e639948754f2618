mndiag_component(baselines . USES mndiag_localisation mndiag_catalogue)
