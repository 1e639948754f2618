mndiag_component(log_reading reading USES mndiag_model PkgConfig::re2 LibArchive::LibArchive)

mndiag_component(log_matching matching USES mndiag_log_reading mndiag_settings)
mndiag_embed(mndiag_log_matching matching/nvlink5.tsv)
foreach(subject xid fabric host slurm launch nccl cuda application)
  mndiag_embed(mndiag_log_matching rules/${subject}.toml)
endforeach()

mndiag_component(attribution . USES mndiag_log_matching mndiag_rendering)
