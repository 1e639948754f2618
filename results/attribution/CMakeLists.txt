mndiag_component(log_reading reading USES mndiag_logs LibArchive::LibArchive)
mndiag_component(hangs hangs USES mndiag_logs)

mndiag_component(log_matching matching USES mndiag_log_reading mndiag_hangs mndiag_settings)
foreach(subject xid fabric host slurm kubernetes launch nccl cuda frameworks application hangs)
  mndiag_embed(mndiag_log_matching rules/${subject}.toml)
endforeach()

mndiag_component(attribution . USES mndiag_log_matching mndiag_rendering)
