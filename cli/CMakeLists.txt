mndiag_component(options options USES mndiag_settings mndiag_rendering CLI11::CLI11)
mndiag_component(cli . USES mndiag_options mndiag_answers mndiag_operations mndiag_serve mndiag_watch mndiag_repair
  mndiag_export)
mndiag_entries(mndiag_cli . command)
mndiag_program(mndiag main.cpp bin USES mndiag_cli)
add_dependencies(mndiag mndiag-launch-shim)
