#include "cli/run_options.hpp"

#include <fmt/format.h>

#include "orchestrator/kubernetes/nodes.hpp"
#include "orchestrator/run/nvidia_program.hpp"
#include "orchestrator/system/subprocess.hpp"
#include "results/checks/gpu_models.hpp"
#include "results/model/rack_file.hpp"
#include "results/model/ranges.hpp"
#include "results/model/text.hpp"
#include "results/model/text_file.hpp"
#include "results/topology/hosts.hpp"
#include "results/topology/map_files.hpp"
#include "workloads/catalogue/parameters.hpp"
#include "workloads/catalogue/qualification.hpp"

namespace mndiag::cli {
namespace {

Dictionary key_values(const std::vector<std::string>& texts, const char* option) {
  Dictionary values;
  for (const auto& text : texts) {
    const std::string key = text.substr(0, text.find('='));
    const bool is_label = std::string_view(option) == "--label";
    const auto allowed = [&](unsigned char c) {
      return std::isalnum(c) != 0 || c == '_' || (is_label && (c == '-' || c == '.'));
    };
    if (key.empty() || key == text || !std::ranges::all_of(key, allowed)) {
      throw_usage(fmt::format("{} needs NAME=VALUE, with a name of letters, digits and '_', not {}", option,
                              quote(text)));
    }
    values[key] = text.substr(key.size() + 1);
  }
  return values;
}

// --rails is a plainer way to write NCCL_IB_HCA, which the ranks and triage both go by.
Dictionary environment_of(const RunOptions& options) {
  Dictionary environment = key_values(options.environment, "--env");
  if (options.rails.empty()) return environment;
  static constexpr std::string_view usage =
      "--rails needs RDMA adapters or ports, as mlx5_0,mlx5_1:1, not {}";
  const std::string list = join(options.rails, ",");
  const auto ports = words(list, ",; \t");
  if (ports.empty()) throw_usage(fmt::format(usage, quote(list)));
  for (const auto port : ports) {
    const auto parts = split(port, ':');
    const auto allowed = [](unsigned char c) {
      return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.';
    };
    if (parts[0].empty() || !std::ranges::all_of(parts[0], allowed) || parts.size() > 2 ||
        (parts.size() == 2 && parse_integer(parts[1]).value_or(0) < 1))
      throw_usage(fmt::format(usage, quote(port)));
  }
  if (!environment.emplace("NCCL_IB_HCA", "=" + join({ports.begin(), ports.end()}, ",")).second)
    throw_usage("--rails and --env NCCL_IB_HCA say the same thing", "Give one of them.");
  return environment;
}

Drill parse_drill(const std::string& text, const std::vector<HostChoice>& hosts) {
  const std::size_t colon = text.find(':');
  const auto kind = named<DrillKind>(lower_case(text.substr(0, colon)));
  if (!kind || colon == std::string::npos) {
    throw_usage(fmt::format(
        "--drill needs KIND:HOST[=GPU], where KIND is crash, hang, corrupt or slow, not {}", quote(text)));
  }
  const auto targets = parse_host_list(text.substr(colon + 1)).hosts;
  if (targets.size() != 1 || targets.front().devices.size() > 1)
    throw_usage(fmt::format("the drill {} must name one device", quote(text)));
  const HostChoice& target = targets.front();
  const auto host = std::ranges::find(hosts, lower_case(target.name),
                                      [](const HostChoice& h) { return lower_case(h.name); });
  const auto device = target.devices.empty() ? std::nullopt : std::optional(target.devices.front());
  if (host == hosts.end() ||
      (device && !host->devices.empty() && std::ranges::count(host->devices, *device) == 0)) {
    throw_usage(fmt::format("the drill's target {} is not in the host list", quote(text.substr(colon + 1))));
  }
  return {*kind, host->name, device};
}

MinBandwidth parse_min_bandwidth(const std::string& text) {
  const std::size_t equals = text.find('=');
  const auto path = named<Path>(lower_case(trim(text.substr(0, equals))));
  const auto rate = parse_real(trim(text.substr(equals + 1)));
  if (!rate || *rate <= 0 || (equals != std::string::npos && !path)) {
    throw_usage(
        fmt::format("--min-bandwidth needs a number of GB/s, alone or after nvlink=, pcie=, rdma=, socket= "
                    "or memory=, not {}",
                    quote(text)));
  }
  return {path, *rate};
}

Criteria criteria_of(const RunOptions& options) {
  Criteria criteria{.fail_slow = options.fail_slow,
                    .required_path = named<Path>(lower_case(options.required_path))};
  if (!options.required_path.empty() && criteria.required_path != Path::nvlink &&
      criteria.required_path != Path::rdma) {
    throw_usage(fmt::format("--require-path must be nvlink or rdma, not {}", quote(options.required_path)));
  }
  // The first that matches holds, so a later one goes in front.
  for (const auto& text : options.min_bandwidths)
    criteria.min_bandwidths.insert(criteria.min_bandwidths.begin(), parse_min_bandwidth(text));
  read_severities(options.tolerated, options.fail_on, criteria);
  if (!options.model_file.empty()) criteria.models = checks::read_model_file(options.model_file);
  return criteria;
}

// A cordoned node may be under repair, so it is tested only by name.
HostList nodes_in_service(const std::string& selector) {
  HostList list;
  std::vector<std::string> cordoned;
  for (const auto& [name, node] : kubernetes::node_objects(selector))
    kubernetes::is_cordoned(node) ? cordoned.push_back(name) : list.hosts.push_back({name});
  if (list.hosts.empty())
    throw_usage(fmt::format("no node in service has the labels {}", quote(selector)),
                "See 'kubectl get nodes --show-labels'.");
  if (!cordoned.empty())
    list.notices.push_back(
        fmt::format("These nodes are cordoned, and were not tested: {}. --hostList tests them.",
                    fold_host_names(cordoned)));
  return list;
}

void take_topology(const std::string& value, run::RunRequest& request) {
  std::vector<std::string> hosts;
  for (const auto& host : request.hosts) hosts.push_back(host.name);
  request.discovers_topology = is_automatic(value);
  if (!value.empty() && !request.discovers_topology)
    request.topology = topology::parse_map(topology::read_map_file(value), hosts);
  if (!request.topology.empty() && !hosts.empty() &&
      std::ranges::all_of(request.topology.nodes, &FabricNode::is_switch))
    throw_usage(fmt::format("the map {} has no host such as {}", quote(value), quote(hosts.front())),
                "See 'man mndiag-fabric'.");
  if (catalogue::traits_of(request.workload).uses_map && !request.has_map() && request.racks.empty()) {
    throw_usage(fmt::format("--run {} needs the network's map", request.workload),
                "Give --topology FILE, or --topology auto. See 'man mndiag-fabric'.");
  }
}

}  // namespace

Backend parse_backend(const std::string& text) {
  const auto backend = named<Backend>(lower_case(text));
  if (!backend) throw_usage(fmt::format("--backend must be cuda or cpu, not {}", quote(text)));
  return *backend;
}

void declare_topology(Options& options, std::string& value) {
  options.text("--topology", "FILE", value,
               "The network's map: ibnetdiscover's, Slurm's, a cable list, or auto");
}

void note_hosts_off_the_map(run::RunRequest& request) {
  std::vector<PlannedHost> hosts;
  for (const auto& host : request.hosts) hosts.push_back({host.name});
  if (!request.topology.empty()) topology::adapters_of_hosts(request.topology, hosts, request.notices);
}

bool is_automatic(const std::string& topology) { return lower_case(topology) == "auto"; }

void HostOptions::declare(Options& options) {
  options.repeatable("--hostList", "LIST", host_lists,
                     "Hosts and their GPUs, as 'a;b=0,2;node[01-04]' or @FILE");
  declare_access(options);
}

void HostOptions::declare_access(Options& options) {
  options.seconds("--stall-timeout", stall_timeout, "How long a rank or a host may show no progress (15)");
  options.text(
      "--transport", "NAME", transport,
      fmt::format("ssh, srun, {}or auto: srun within a Slurm job", may_use_pods ? "kubernetes, " : ""));
  options.text("--ssh-command", "CMD", ssh_command, "Reach the hosts with this command, such as ssh");
  options.text("--remote-prefix", "DIR", remote_prefix,
               "Where mndiag is installed on the hosts (as on the head)");
}

void HostOptions::declare_with_pods(Options& options) {
  may_use_pods = true;
  declare(options);
  options.text("--node-selector", "LABELS", node_selector,
               "On Kubernetes, these nodes in place of --hostList");
  options.text("--namespace", "NAME", pods.name_space, "For the agents' pods (kubectl's own)");
  options.text("--image", "IMAGE", pods.image, "The image of the agents' pods");
  options.integer("--max-nodes", "N", pods.most_nodes, 1, max_hosts,
                  "The most nodes with an agent at once (128)");
  options.text("--pod-template", "FILE", pod_template, "Members to add to the agents' pods, in YAML or JSON");
}

bool HostOptions::uses_kubernetes() const {
  return named<transport::Transport>(lower_case(transport)) == transport::Transport::kubernetes;
}

HostList HostOptions::hosts() const {
  if (!node_selector.empty() && !uses_kubernetes())
    throw_usage("--node-selector needs --transport kubernetes");
  if (!node_selector.empty() && host_lists.empty()) return nodes_in_service(node_selector);
  if (!node_selector.empty())
    throw_usage("--node-selector and --hostList both name the hosts", "Give one of them.");
  if (!host_lists.empty()) return parse_host_list(join(host_lists, ";"));
  if (may_be_empty) return {};
  const std::string job_hosts = os::environment_variable("SLURM_JOB_NODELIST");
  if (job_hosts.empty())
    throw_usage("--hostList is required", "Name the hosts, as in --hostList 'a;b'. See 'mndiag --help'.");
  return parse_host_list(job_hosts);
}

transport::Access HostOptions::access() const {
  if (!remote_prefix.empty() && !remote_prefix.starts_with('/')) {
    throw_usage(fmt::format("--remote-prefix must be an absolute path, not {}", quote(remote_prefix)));
  }
  transport::Access access{.remote_prefix = remote_prefix, .ssh_command = split_command(ssh_command)};
  transport::choose_transport(transport, access);
  if (!uses_kubernetes() || !may_use_pods) return access;
  if (pods.image.empty()) throw_usage("--transport kubernetes needs --image", "See docs/kubernetes.md.");
  constexpr std::size_t longest_template = std::size_t{64} << 10U;
  access.pods = pods;
  if (!pod_template.empty())
    access.pods.pod_template = read_user_file(pod_template, "pod template", longest_template);
  return access;
}

void RunOptions::declare(Options& options) {
  reach.declare_with_pods(options);
  options.text("-r,--run", "NAME", workload, "The workload (mnubergemm); see 'mndiag list'");
  options.repeatable("-p,--parameters", "TEST.NAME=VALUE", parameters, "Repeatable, or joined with ';'");
  options.text("--backend", "NAME", backend, "cuda (the default), or cpu to test without GPUs");
  options.seconds("--startup-timeout", startup_timeout, "The limit on launch and warm-up (300)");
  options.seconds("--timeout", timeout, "The limit on the whole run (time_to_run + start-up + 60)");
  options.integer("--expect-gpus", "N", expect_gpus, 1, max_device_id + 1,
                  "How many GPUs each host must have");
  options.flag("--allow-mixed", allow_mixed, "Allow hosts that differ in GPU model, count or driver");
  options.repeatable("--ignore-process", "NAME", ignored_processes,
                     "A process that does not make a GPU busy");
  options.flag("--allow-run-as-root", allow_root, "Allow running as root");
  options.repeatable("--drill", "KIND:HOST[=GPU]", drills, "Stage a harmless crash, hang, corrupt or slow");
  options.repeatable("--env", "K=V", environment, "Pass a variable to the ranks");
  options.repeatable("--label", "K=V", labels, "Tag the run");
  declare_severities(options);
  options.flag("--fail-slow", fail_slow, "Fail a part that is slower than its peers");
  options.repeatable("--min-bandwidth", "[PATH=]GB_PER_S", min_bandwidths, "Fail what is slower than this");
  options.text("--baseline", "NAME", baseline, "Fail what is slower than this saved baseline");
  options.text("--require-path", "PATH", required_path,
               "nvlink or rdma: fail on a lesser path between hosts");
  options.text("--racks", "FILE", rack_file, "A file with a host and its rack on each line");
  declare_topology(options, topology);
  options.repeatable("--rails", "PORTS", rails,
                     "The RDMA ports that carry the GPUs' traffic (NCCL_IB_HCA's)");
  options.text("--state-dir", "DIR", state_dir, "Where runs are kept (~/.local/state/mndiag)");
}

void RunOptions::declare_severities(Options& options) {
  options.repeatable("--tolerate", "CODES", tolerated, "These faults are warnings; see 'mndiag list faults'");
  options.repeatable("--fail-on", "CODES", fail_on, "These faults are errors; 'warning' stands for all");
  options.text("--models", "FILE", model_file, "What your GPU models should reach; see 'mndiag list models'");
}

run::RunRequest RunOptions::request() const {
  const Backend chosen_backend = parse_backend(backend);
  if (drills.size() > 1) throw_usage("--drill stages one fault, and was given more than once");
  const bool qualifies = may_qualify && lower_case(workload) == catalogue::qualification;
  const catalogue::ParameterGroup& group =
      qualifies ? catalogue::qualification_parameters() : catalogue::find_workload(workload);
  catalogue::ResolvedParameters resolved =
      qualifies ? catalogue::resolve_qualification(parameters)
                : catalogue::resolve_parameters(group, parameters, !run::nvidia_program_path().empty());
  HostList list = reach.hosts();
  RackFile racks = rack_file.empty() ? RackFile{} : read_rack_file(rack_file, list.hosts);
  std::ranges::move(racks.notices, std::back_inserter(list.notices));

  run::RunRequest request{
      .hosts = std::move(list.hosts),
      .workload = group.name,
      .parameters = std::move(resolved.values),
      .expect = {chosen_backend, expect_gpus > 0 ? std::optional(expect_gpus) : std::nullopt, allow_mixed,
                 ignored_processes},
      .criteria = criteria_of(*this),
      .racks = std::move(racks.racks),
      .access = reach.access(),
      .startup_seconds = startup_timeout,
      .stall_seconds = reach.stall_timeout,
      .timeout_seconds = timeout,
      .environment = environment_of(*this),
      .labels = key_values(labels, "--label"),
      .state_dir = state_dir,
      .baseline = baseline,
      .allow_root = allow_root,
      .notices = std::move(list.notices),
      .tuning = std::move(resolved.tuning)};
  request.notices.insert(request.notices.end(), resolved.notices.begin(), resolved.notices.end());
  request.access.pods.patience_s = startup_timeout;
  if (reach.uses_kubernetes())
    request.notices.emplace_back(
        "Not checked, since a pod cannot see them: the kernel's log, the node's services, and other pods' "
        "processes.");
  take_topology(topology, request);
  if (timeout == 0 && !qualifies) request.timeout_seconds = run::default_timeout(request);
  for (const auto& drill : drills) request.drills.push_back(parse_drill(drill, request.hosts));
  return request;
}

}  // namespace mndiag::cli
