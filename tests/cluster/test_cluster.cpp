#include "tests/cluster/test_cluster.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <fstream>
#include <thread>

#include "results/model/text.hpp"

namespace mndiag::test {
namespace {

constexpr os::Seconds test_patience = std::chrono::minutes(2);

std::string output_of(const os::Command& command) {
  const os::Captured captured = os::run_and_capture(command, test_patience);
  if (!captured.status || !captured.status->success()) {
    throw std::runtime_error(fmt::format("{} failed: {}", shell_command(command.arguments), captured.output));
  }
  return captured.output;
}

std::vector<Json> records_in(const std::filesystem::path& run, std::string_view type) {
  std::vector<Json> records;
  const std::string text = os::read_small_file(run / "records.jsonl");
  for (const auto line : split(text, '\n')) {
    if (contains(line, fmt::format(R"("type":"{}")", type)) && line.ends_with("}}"))
      records.push_back(parse_json(line));
  }
  return records;
}

std::vector<std::string> devices_where(const Json& document, const std::function<bool(const Json&)>& wanted) {
  std::vector<std::string> names;
  if (document.contains("stages")) {
    for (const auto& host : document.at("hosts")) {
      for (const auto& entity : host.at("entities")) {
        if (wanted(entity))
          names.push_back(
              fmt::format("{}={}", host.value("hostname", ""), entity.at("entity_id").get<int>()));
      }
    }
    return names;
  }
  for (const auto& result : document.at("test_categories").at(0).at("tests").at(0).at("results")) {
    const std::string host = document.at("hosts").at(result.at("host_id").get<std::size_t>()).at("hostname");
    if (wanted(result)) names.push_back(fmt::format("{}={}", host, result.at("entity_id").get<int>()));
  }
  return names;
}

}  // namespace

std::filesystem::path mpirun_under_test() {
  const std::string chosen = os::environment_variable("MNDIAG_TEST_MPIRUN");
  return chosen.empty() ? "/usr/bin/mpirun" : chosen;
}

std::string daemon_under_test() {
  const auto folder = mpirun_under_test().parent_path();
  return canonical(exists(folder / "prted") ? folder / "prted" : folder / "orted");
}

void eventually(const std::string& what, const std::function<bool()>& condition) {
  for (const auto deadline = os::from_now(test_patience); !condition();
       std::this_thread::sleep_for(std::chrono::milliseconds(20))) {
    if (os::Clock::now() > deadline) throw std::runtime_error("gave up waiting until " + what);
  }
}

Arguments with(Arguments first, const Arguments& more) {
  first.insert(first.end(), more.begin(), more.end());
  return first;
}

std::vector<std::string> Result::devices(std::string_view with_status) const {
  return devices_where(json, [&](const Json& result) { return result.at("status") == with_status; });
}

std::vector<std::string> Result::suspects() const {
  return devices_where(json, [](const Json& result) { return result.at("suspect").get<bool>(); });
}

std::vector<std::string> Result::findings(std::string_view severity) const {
  std::vector<std::string> summaries;
  for (const auto& finding : json.at("findings")) {
    if (finding.at("severity") != severity) continue;
    std::vector<std::string> parts{finding.at("kind"), finding.at("scope")};
    for (const auto& device : finding.at("devices")) parts.push_back(device);
    if (!finding.at("direction").is_null()) parts.push_back(finding.at("direction"));
    summaries.push_back(join(parts, " "));
  }
  return summaries;
}

std::vector<std::string> Result::codes(std::string_view severity) const {
  std::vector<std::string> all;
  for (const auto& finding : json.at("findings")) {
    const std::vector<std::string> places = finding.at(finding.at("devices").empty() ? "hosts" : "devices");
    if (finding.at("severity") == severity)
      all.push_back(finding.at("code").get<std::string>() + " " + join(places, " "));
  }
  return all;
}

std::vector<Json> Result::measurements(std::string_view testcase) const {
  std::vector<Json> found;
  for (const auto& measurement : json.at("measurements")) {
    if (measurement.at("testcase") == testcase) found.push_back(measurement);
  }
  return found;
}

std::string Result::failure() const {
  return json.at("failure").is_null() ? "" : json.at("failure").at("message");
}

std::ostream& operator<<(std::ostream& stream, const Result& result) {
  stream << "exit status " << result.status << "\n" << result.err;
  if (!result.json.contains("findings")) return stream << result.out;
  for (const char* key : {"status", "failure", "findings", "notices"})
    stream << key << ": " << json_text(result.json[key]) << "\n";
  return stream;
}

Running::Running(os::Command command, const std::filesystem::path& files) : files_(files) {
  const os::Descriptor out(creat((files.string() + ".out").c_str(), 0644));
  const os::Descriptor err(creat((files.string() + ".err").c_str(), 0644));
  command.output = out.get();
  command.errors = err.get();
  process_ = std::make_unique<os::Subprocess>(command);
}

Result Running::finish() {
  const auto status = process_->status(test_patience);
  if (!status) throw std::runtime_error("the command did not end");
  Result result{status->signal != 0 ? 128 + status->signal : status->code,
                os::read_small_file(files_.string() + ".out"), os::read_small_file(files_.string() + ".err")};
  if (result.out.starts_with("{\n")) result.json = parse_json(result.out);
  return result;
}

Result mndiag_at(const std::filesystem::path& home, const Arguments& arguments) {
  const os::ScratchFolder files;
  return Running({.arguments = with({built_mndiag}, arguments), .environment = {{"HOME", home}}},
                 files.path() / "command")
      .finish();
}

void OnCluster::SetUp() {
  const auto probe = os::run_and_capture(
      {.arguments = {"unshare", "--net", "--mount", "--pid", "--fork", "true"}}, test_patience);
  if (geteuid() == 0 && probe.status && probe.status->success()) return;
  if (!os::environment_variable("CI").empty()) FAIL() << "CI needs root and namespaces: " << probe.output;
  GTEST_SKIP() << "NOT TESTED: end-to-end tests need root and namespaces. " << probe.output;
}

void OnCluster::TearDown() {
  if (hosts_.empty()) return;
  // sshd's own processes take a moment to notice that a connection has closed.
  std::string left;
  for (const auto deadline = os::from_now(os::Seconds(10));
       !(left = leftovers()).empty() && os::Clock::now() < deadline;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  EXPECT_EQ(left, "");
  for (const auto& report : std::filesystem::directory_iterator(state() / "reports"))
    ADD_FAILURE() << os::read_small_file(report.path());
  if (HasFailure() && !newest_run().empty()) {
    std::cout << os::run_and_capture(
                     {.arguments = {"sh", "-c",
                                    R"(cd "$0"; grep -v figure records.jsonl | tail -n 80; tail -n 8 logs/*)",
                                    newest_run()}},
                     test_patience)
                     .output;
  }
  cluster_command({"down"});

  // DCGM's own schema is not ours to ship; MNDIAG_DCGM_SCHEMA names a copy to check against as well.
  for (const auto& schema : {std::string(MNDIAG_SOURCE_DIR "/docs/result.schema.json"),
                             os::environment_variable("MNDIAG_DCGM_SCHEMA")}) {
    if (schema.empty() || documents_.empty()) continue;
    Arguments validate{"/usr/bin/python3",
                       "-W",
                       "ignore",
                       "-m",
                       "jsonschema",
                       "--error-format",
                       "{error.json_path}: {error.message:.200}\n",
                       schema};
    for (const auto& document : documents_) validate.insert(validate.end(), {"-i", document});
    output_of({.arguments = validate});
  }
}

void OnCluster::start_hosts(int count) {
  hosts_ = {"head"};
  for (int number = 1; number <= count; ++number) hosts_.push_back(fmt::format("node{:02}", number));
  cluster_command({"up", std::to_string(count)});
}

os::Command OnCluster::cluster_script(const Arguments& arguments) const {
  os::Command command{.arguments = with({MNDIAG_SOURCE_DIR "/tests/cluster/cluster.sh"}, arguments)};
  command.environment["LAB_DIR"] = state();
  command.environment["LAB_BUILD"] = MNDIAG_BUILD_DIR;
  command.environment["LAB_KEX"] = "curve25519-sha256";
  command.environment["LAB_MPIRUN"] = os::environment_variable("MNDIAG_TEST_MPIRUN");
  command.environment["LAB_OWNER"] = std::to_string(getpid());
  return command;
}

void OnCluster::cluster_command(const Arguments& arguments) { output_of(cluster_script(arguments)); }

Running OnCluster::start(const Arguments& arguments, const std::string& user) {
  os::Command command =
      cluster_script(with(with({"run", "PATH=" + mpirun_under_test().parent_path().string() +
                                           ":/usr/local/bin:/usr/bin:/usr/sbin"},
                               default_variables),
                          arguments));
  command.environment["LAB_USER"] = user;
  return {command, scratch_.path() / fmt::format("command-{}", commands_++)};
}

Running OnCluster::start_mndiag(const Arguments& arguments, const Arguments& variables) {
  return start(with(with(variables, {build_on_hosts + "/bin/mndiag"}), arguments));
}

Result OnCluster::mndiag(const Arguments& arguments, const Arguments& variables) {
  Running running = start_mndiag(arguments, variables);
  return finish(running);
}

Result OnCluster::finish(Running& running) {
  Result result = running.finish();
  if (result.json.contains("test_categories")) {
    write(documents_.emplace_back(scratch_.path() / fmt::format("document-{}.json", documents_.size())),
          result.out);
  }
  return result;
}

std::string OnCluster::on(const std::string& host, const std::string& shell_command) {
  return std::string(trim(output_of(cluster_script({"on", host, "sh", "-c", shell_command}))));
}

void OnCluster::await_load(int ranks) {
  eventually("the load runs", [&] {
    const auto run = newest_run();
    return !std::filesystem::exists(run / "result.json") && std::ssize(records_in(run, "ready")) >= ranks;
  });
}

std::string OnCluster::pid_of_rank(int rank) {
  for (const auto& record : records_in(newest_run(), "started")) {
    if (record.at("rank") == rank) return json_text(record.at("observed").at("pid"));
  }
  throw std::runtime_error("that rank has not started");
}

std::string OnCluster::pid_of(const std::string& host, const std::string& command_line_pattern, bool newest) {
  return on(host, fmt::format("pgrep -U labuser {} -f {}", newest ? "-n" : "-o",
                              shell_quote(command_line_pattern)));
}

std::string OnCluster::leftovers() {
  std::string found;
  for (const auto& host : hosts_) {
    const std::string left =
        on(host,
           "ps -U labuser,labguest -o stat=,args= | grep -v -e '^Z' -e ' sshd[-a-z]*:'; grep "
           "-o '@mndiag/device.*' /proc/net/unix; "
           "find /tmp /dev/shm -mindepth 1 -maxdepth 1 -user labuser");
    if (!left.empty()) found += fmt::format("{}: {}\n", host, left);
  }
  return found;
}

std::filesystem::path OnCluster::newest_run() const {
  std::filesystem::path newest;
  std::error_code none_yet;
  for (const auto& run : std::filesystem::directory_iterator(home() / ".local/state/mndiag/runs", none_yet)) {
    if (newest.empty() || run.last_write_time() > last_write_time(newest)) newest = run.path();
  }
  return newest;
}

void OnCluster::write(const std::filesystem::path& path, const std::string& text) {
  std::ofstream(path) << text;
}

}  // namespace mndiag::test
