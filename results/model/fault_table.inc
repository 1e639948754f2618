// One row for each fault that mndiag can report. faults.hpp says what the columns mean. A code that has been released is
// never renamed or removed.
//
// MNDIAG_FAULT(code, part, severity, remedy, sign, kind, topic, meaning, next step)

// A GPU's condition, as the driver reports it.
MNDIAG_FAULT(gpu_lost, gpu, error, reboot, state, error, xid,
             "The driver cannot reach the GPU, as after Xid 79",
             "Drain and reboot the host. If it happens again, reseat the GPU and check its power and riser.")
MNDIAG_FAULT(xid, gpu, error, varies, event, error, xid,
             "The driver reported any other Xid; its number decides the severity and the remedy", "")
MNDIAG_FAULT(recovery_needed, gpu, error, reset_gpu, state, error, other,
             "The driver asks for a reset or a reboot",
             "Drain the host, and do what the driver asks for.")
MNDIAG_FAULT(row_remap_failed, gpu, error, replace, state, error, ecc,
             "A faulty memory row could not be remapped",
             "Drain the host, and have the GPU replaced.")
MNDIAG_FAULT(row_remap_pending, gpu, error, reset_gpu, state, error, ecc,
             "A faulty memory row stays in use until the next reset",
             "Drain the host and reset the GPU.")
MNDIAG_FAULT(ecc_uncorrectable, gpu, error, reset_gpu, state, error, ecc,
             "The GPU has had uncorrectable ECC errors since the driver was loaded",
             "Drain the host and reset the GPU.")
MNDIAG_FAULT(ecc_corrected, gpu, warning, inspect, state, error, ecc,
             "Corrected ECC errors rose during the run, or were already at 100 or more",
             "Follow the counts with 'nvidia-smi -q -d ECC,ROW_REMAPPER'.")
MNDIAG_FAULT(thermal_slowdown, gpu, error, inspect, state, slow, speed,
             "The hardware cut the GPU's clocks because of heat",
             "Drain the host, and inspect the GPU's cooling. A reset will not help.")
MNDIAG_FAULT(power_brake, gpu, error, inspect, state, slow, speed,
             "The hardware cut the GPU's clocks to protect the power supply",
             "Drain the host, and inspect its power supplies and the GPU's power cables. A reset will not help.")
MNDIAG_FAULT(software_slowdown, gpu, warning, inspect, state, slow, speed,
             "The driver lowered the GPU's clocks because of heat; a power cap is normal, and is not reported",
             "Check the GPU's cooling before it gets worse.")

MNDIAG_FAULT(low_power, gpu, warning, inspect, speed, slow, speed,
             "Under the same load, the GPU draws less than 65% of the power that its peers draw",
             "Compare the power limits and clocks in 'nvidia-smi -q -d POWER,CLOCK', and check the GPU's power cables.")
MNDIAG_FAULT(low_clocks, gpu, warning, inspect, state, slow, speed,
             "Under the same load, the GPU's SM or memory clock is below 80% of its peers'",
             "Look in 'nvidia-smi -q -d CLOCK,PERFORMANCE' for a locked clock, or for what holds it down.")
MNDIAG_FAULT(high_temperature, gpu, warning, inspect, state, slow, speed,
             "Under the same load, the GPU is 25 C or more hotter than its peers",
             "Check the GPU's cooling before it gets worse.")
MNDIAG_FAULT(below_model, gpu, warning, inspect, speed, slow, speed,
             "The GPU has less memory, or a lesser PCIe link, than its model should have",
             "Compare 'nvidia-smi -q' with the model's row in 'mndiag list models'. If the host is built that way, give "
             "the model a row of your own with --models.")

// A GPU's links.
MNDIAG_FAULT(nvlink_down, nvlink, error, reset_gpu, state, error, nvlink,
             "The GPU has fewer NVLinks up than its model or its peers have, or lost one during the run",
             "Drain the host and reset the GPU. If 'nvidia-smi nvlink -s' still shows the link down, check its seating "
             "and the switch's log.")
MNDIAG_FAULT(peer_access_lost, nvlink, error, reset_gpu, state, error, nvlink,
             "The GPU reaches fewer of its host's GPUs than they reach",
             "Read 'nvidia-smi topo -p2p n' and Fabric Manager's log, then drain the host and reset the GPU.")
MNDIAG_FAULT(fabric_unhealthy, nvlink, error, reset_gpu, state, error, nvlink,
             "The NVLink fabric reports the GPU as unhealthy or degraded; a route that is recovering is a warning",
             "Read Fabric Manager's log, then drain the host and reset the GPU.")
MNDIAG_FAULT(nvlink_errors, nvlink, warning, inspect, state, error, nvlink,
             "An NVLink's error counters rose during the run, or were already at 100 or more",
             "Follow the counts with 'nvidia-smi nvlink -e', and read the switch's log.")
MNDIAG_FAULT(pcie_degraded, pcie, error, inspect, state, slow, speed,
             "A PCIe link is narrower or, under load, slower than the slot and the card allow",
             "Read LnkSta in 'lspci -vv', reseat the card and its riser, and check the slot's settings in the BIOS.")
MNDIAG_FAULT(pcie_errors, pcie, error, inspect, state, error, speed,
             "A PCI device's error counters rose during a triage; 80 or more replays on a GPU's link in a run are a warning",
             "Look in dmesg for AER, and reseat the card.")

// What goes wrong in a workload.
MNDIAG_FAULT(wrong_data, gpu, error, varies, event, corruption, data,
             "A result or a transfer was wrong; this cannot be tolerated", "")
MNDIAG_FAULT(crash, gpu, error, restart_job, event, crash, aborted,
             "A rank's process died",
             "Read the rank's log and logs/mpirun.log in the run folder, and look in dmesg for an out-of-memory kill or "
             "an Xid.")
MNDIAG_FAULT(hang, gpu, error, varies, event, hang, aborted,
             "A rank or a transfer made no progress", "")
MNDIAG_FAULT(device_error, gpu, error, varies, event, error, cuda,
             "A call to the device failed", "")
MNDIAG_FAULT(transfer_failed, network, error, varies, event, error, nccl,
             "Data could not be moved between devices", "")
MNDIAG_FAULT(unreachable, host, error, reboot, event, unreachable, aborted,
             "A host dropped out while others stayed reachable",
             "Check the host's power, console and network.")
MNDIAG_FAULT(launcher_lost, software, error, inspect, event, crash, aborted,
             "mpirun, or its daemon on a host, ended; the host is only a suspect",
             "Read logs/mpirun.log in the run folder, find what ended it, and run again.")
MNDIAG_FAULT(workload_error, software, error, inspect, event, error, other,
             "The workload failed in a way that says nothing about the hardware",
             "Check that the hosts have the same CUDA and NCCL; if they do, report this as a bug.")
MNDIAG_FAULT(slow_compute, gpu, warning, varies, speed, slow, speed,
             "A device computes, or works its memory, more slowly than its peers, its model or a baseline",
             "Check its clocks, power limit and cooling.")
MNDIAG_FAULT(slow_transfer, network, warning, varies, speed, slow, speed,
             "Transfers are slower than their peers, their model, a baseline or --min-bandwidth", "")
MNDIAG_FAULT(threshold_unused, software, warning, configure, state, prerequisite, setup,
             "A --min-bandwidth matched no measurement, so it tested nothing",
             "Give --min-bandwidth a path that the measurements name, or choose a workload that uses its path.")

// How a host is set up. None of these is a verdict on its hardware.
MNDIAG_FAULT(socket_fallback, software, error, configure, event, prerequisite, nccl,
             "NCCL on this host could not use its adapters or NVLink, and took sockets",
             "Read why in NCCL's log, and check ibv_devinfo, NCCL_IB_HCA, the locked-memory limit and IMEX. To test over "
             "sockets, give --env NCCL_NET=Socket.")
MNDIAG_FAULT(wrong_path, software, error, configure, event, prerequisite, nccl,
             "Traffic between hosts took a lesser path than --require-path asks",
             "The measurements name the paths. Check the fabric or the network's set-up, or lower --require-path.")
MNDIAG_FAULT(fabric_not_ready, software, error, configure, state, prerequisite, fabric,
             "The GPU is not registered with the NVLink fabric, or is set up wrongly for it",
             "Check Fabric Manager, and 'nvidia-smi -q' under Fabric.")
MNDIAG_FAULT(fabric_split, software, error, configure, state, prerequisite, fabric,
             "The GPU is in another NVLink domain than the rest of its chassis",
             "Compare ClusterUUID and CliqueId in 'nvidia-smi -q', and check the NVLink partitions.")
MNDIAG_FAULT(imex_unavailable, software, error, configure, event, prerequisite, fabric,
             "Memory cannot be shared within the NVLink domain",
             "Check that 'nvidia-imex-ctl -N' shows every host READY, and that this user has the same channel in "
             "/dev/nvidia-caps-imex-channels on all.")
MNDIAG_FAULT(driver_unusable, software, error, configure, state, prerequisite, setup,
             "The NVIDIA driver is missing, too old, or does not answer",
             "Check with nvidia-smi that the driver is installed and sees the GPUs.")
MNDIAG_FAULT(mig_enabled, software, error, configure, state, prerequisite, setup,
             "The GPU is in MIG mode",
             "Switch MIG off with 'sudo nvidia-smi -mig 0', or leave the GPU out with host=IDS.")
MNDIAG_FAULT(hosts_differ, software, error, configure, state, prerequisite, setup,
             "A host differs from the others in its hardware, versions or settings",
             "Make the hosts alike, or leave the odd ones out. If the mix is meant, give --allow-mixed.")
MNDIAG_FAULT(software_missing, software, error, configure, state, prerequisite, setup,
             "mndiag, Open MPI or a library is missing, or of the wrong version",
             "Install the same software on every host.")
MNDIAG_FAULT(login_failed, software, error, configure, state, prerequisite, setup,
             "The head cannot reach the host or log in",
             "Make 'ssh -o BatchMode=yes HOST true' work from the head.")
MNDIAG_FAULT(host_key_untrusted, software, error, configure, state, prerequisite, setup,
             "The host's SSH key is unknown or has changed",
             "Verify the key, and put it in known_hosts on the head.")
MNDIAG_FAULT(mpi_blocked, software, error, configure, state, prerequisite, setup,
             "MPI cannot start on the host, or cannot connect",
             "Check the routes and firewalls between the head and the hosts.")
MNDIAG_FAULT(clock_skew, software, error, configure, state, prerequisite, setup,
             "The host's clock is off",
             "Set the clock by NTP.")
MNDIAG_FAULT(not_set_up, software, error, configure, event, prerequisite, setup,
             "The host lacks something else that the work needs, such as free, locked or shared memory",
             "Run 'mndiag doctor' on the host, and check its free memory.")

// The network, as triage sees it.
MNDIAG_FAULT(port_down, network, error, reset_link, state, error, speed,
             "A port is down that is up on other hosts",
             "Check the port's cable, its transceiver and its switch port.")
MNDIAG_FAULT(port_slow, network, error, inspect, state, slow, speed,
             "A port runs at a lower rate than its peers",
             "Reseat or replace the port's cable, and check the speed that its switch port is set to.")
MNDIAG_FAULT(port_errors, network, error, inspect, state, error, speed,
             "A port's error counters rose under load; one that is stuck at its limit, or was already at 100 or more, is a warning",
             "Clean or replace the port's cable, and read the counters of its switch port.")
MNDIAG_FAULT(cable_missing, network, error, inspect, state, error, speed,
             "A cable or a switch of the saved map is gone; without one, a cable that a switch's peers have is a warning",
             "Check the cable, its transceivers and both its ports. If the change is meant, save the map again.")
MNDIAG_FAULT(cable_moved, network, warning, inspect, state, error, setup,
             "A cable is in another port than in the saved map",
             "Put the cable back, or save the map again if the change is meant.")
MNDIAG_FAULT(wrong_rail, network, warning, inspect, state, slow, speed,
             "An adapter is cabled to the leaf of another rail",
             "Move the cable to the leaf of its own rail.")
MNDIAG_FAULT(port_not_set_up, software, warning, configure, state, prerequisite, setup,
             "A port awaits its subnet manager, is unused, or has another MTU than its peers",
             "Compare the port's settings with those of the other hosts.")
MNDIAG_FAULT(device_missing, pcie, error, inspect, state, slow, speed,
             "A GPU or an adapter is gone, or is not where other hosts have it",
             "Look in lspci and dmesg for what became of it.")
MNDIAG_FAULT(gpudirect_off, software, error, configure, state, prerequisite, nccl,
             "GPUDirect RDMA is not set up, or NCCL does not use it",
             "Load nvidia-peermem, or use the open driver on Linux 5.12 or later, and read 'nvidia-smi topo -m'.")
MNDIAG_FAULT(gpudirect_slow, pcie, error, configure, state, slow, speed,
             "An adapter is much slower from a GPU's memory than from the host's",
             "Check that ACS is off on the PCIe switches (ACSCtl in 'lspci -vvv'), and that the IOMMU is off or passes "
             "through.")
MNDIAG_FAULT(adapters_unused, software, error, configure, event, prerequisite, nccl,
             "NCCL uses fewer adapters than the host or its peers have",
             "Compare ibstat on the host with the 'NET/IB : Using' line of its log.")

// What only a job's logs and processes show.
MNDIAG_FAULT(process_stopped, software, error, restart_job, event, hang, aborted,
             "A rank was stopped by a signal or a debugger",
             "Find out what stopped the process, and restart the job.")
MNDIAG_FAULT(host_error, host, error, reboot, event, error, other,
             "The host's kernel, processors or memory failed",
             "Drain the host, and read its kernel log.")
MNDIAG_FAULT(storage_error, host, error, inspect, event, error, other,
             "A disk or a shared file system failed",
             "Check the disk or the file server, and the host's mount of it.")
MNDIAG_FAULT(job_error, software, error, none, event, error, other,
             "The application failed, or the scheduler or a person ended it",
             "Read the job's own output.")
