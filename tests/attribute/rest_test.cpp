#include <arpa/inet.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>

#include "orchestrator/operations/attribute/attempts.hpp"
#include "orchestrator/operations/attribute/http_service.hpp"
#include "orchestrator/operations/attribute/service_settings.hpp"
#include "orchestrator/system/signals.hpp"
#include "results/model/failure.hpp"
#include "results/model/regex.hpp"
#include "tests/attribute/host_log_fixtures.hpp"

namespace mndiag::test {
namespace {

const std::string test_token = "a-token-for-tests-alone";

struct HttpReply {
  int status = 0;  // Zero if there was none.
  std::string location;
  std::string body;
};

class RestService : public ::testing::Test {
 protected:
  RestService() { write_token("\xEF\xBB\xBF" + test_token + "\r\n"); }

  void write_token(const std::string& text) const {
    std::ofstream(token_file) << text;
    permissions(token_file, std::filesystem::perms::owner_read | std::filesystem::perms::owner_write);
  }

  // In a process of its own, since it gives up root.
  void start(const attribution::RestLimits& limits = {}) {
    std::signal(SIGPIPE, SIG_IGN);
    attribution::HttpService service({.address = "0", .token_file = token_file}, limits);
    address = service.address();
    if ((server = fork()) == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      os::catch_interruptions();
      service.serve();
      _exit(0);
    }
  }

  void TearDown() override {
    if (server <= 0) return;
    int status = -1;
    kill(server, SIGTERM);
    waitpid(server, &status, 0);
    EXPECT_EQ(status, 0);
  }

  HttpReply curl(const std::string& path, const Arguments& options = {}) {
    const auto body = folder.path() / "received";
    std::ofstream(body).flush();
    const os::Captured said = os::run_and_capture(
        {.arguments = with({"curl", "--silent", "--noproxy", "*", "--output", body, "--write-out",
                            "%{http_code}", "--dump-header", folder.path() / "headers", "--header",
                            "Authorization: Bearer " + token, "http://" + address + path},
                           options)},
        os::Seconds(120));
    std::string location;
    RE2::PartialMatch(os::read_small_file(folder.path() / "headers"), R"(Location: (\S+))", &location);
    return {std::stoi(said.output), location, os::read_small_file(body)};
  }
  HttpReply post(const std::string& path, const std::string& body, const Arguments& options = {}) {
    std::ofstream(folder.path() / "sent") << body;
    return curl(path, with({"--data-binary", "@" + (folder.path() / "sent").string()}, options));
  }
  std::string create(const std::string& body = "") {
    const auto reply = post("/v1/attempts", body);
    EXPECT_EQ(reply.status, 201);
    return reply.location;
  }

  std::string gzipped(const std::string& text) const {
    std::ofstream(folder.path() / "plain") << text;
    os::run_and_capture({.arguments = {"gzip", "--force", folder.path() / "plain"}}, os::Seconds(120));
    return os::read_small_file(folder.path() / "plain.gz");
  }

  [[nodiscard]] os::Descriptor connect_and_send(std::string_view text) const {
    os::Descriptor client(socket(AF_INET, SOCK_STREAM, 0));
    const sockaddr_in service{
        AF_INET,
        htons(static_cast<std::uint16_t>(attribution::parse_listen_address(address).port)),
        {htonl(INADDR_LOOPBACK)}};
    os::checked(connect(client.get(), reinterpret_cast<const sockaddr*>(&service), sizeof service),
                "connect");
    EXPECT_EQ(send(client.get(), text.data(), text.size(), 0), std::ssize(text));
    return client;
  }

  // The body, if it is as the service's own description has it.
  Json described(const HttpReply& reply, const std::string& schema_name) {
    Json schema = parse_json(curl("/v1/openapi.json").body);
    schema["$ref"] = "#/components/schemas/" + schema_name;
    std::ofstream(folder.path() / "schema") << schema;
    std::ofstream(folder.path() / "reply") << reply.body;
    const os::Captured check =
        os::run_and_capture({.arguments = {"/usr/bin/python3", "-W", "ignore", "-m", "jsonschema", "-i",
                                           folder.path() / "reply", folder.path() / "schema"}},
                            os::Seconds(120));
    EXPECT_TRUE(check.status && check.status->success()) << check.output;
    return parse_json(reply.body);
  }

  os::ScratchFolder folder;
  std::filesystem::path token_file = folder.path() / "token";
  std::string address;
  pid_t server = 0;
  std::string token = test_token;
};

TEST_F(RestService, AnAttemptGetsTheCommandsAnswer) {
  start();
  EXPECT_THAT(address, ::testing::StartsWith("127.0.0.1:"));
  const std::string attempt = create(R"({"job_id": 12, "hosts": "node[01-02]"})");
  const std::string kernel_log = "[ 130.456250] " + lost_gpu_message + "\n";
  EXPECT_EQ(post(attempt + "/observations?source=dmesg&host=node02", kernel_log).status, 200);
  const Json observations{{"observations", {{{"source", "job.log"}, {"text", peer_output}}}},
                          {"outcome", "failed"}};
  EXPECT_EQ(described(post(attempt + "/observations", json_text(observations)), "Attempt")["sources"], 2);
  const Json served = described(curl(attempt + "/attribution?explain=true"), "Attribution");
  EXPECT_EQ(served["nodes"], Json({"node02"})) << served;

  append(folder.path() / "logs/job.log", peer_output);
  append(folder.path() / "logs/node02/dmesg", kernel_log);
  const Json printed = mndiag_at(folder.path(), {"attribute", "--json", folder.path() / "logs"}).json;
  for (const char* member : {"outcome", "domain", "nodes", "root_cause", "symptoms"})
    EXPECT_EQ(served[member], printed[member]);

  EXPECT_EQ(parse_json(curl("/v1/attempts").body)["attempts"][0]["job_id"], "12");
  EXPECT_EQ(curl(attempt, {"--request", "DELETE"}).status, 204);
  EXPECT_EQ(described(curl(attempt + "/attribution"), "Error")["error"]["status"], 404);
  if (geteuid() != 0) return;
  EXPECT_THAT(os::read_small_file(fmt::format("/proc/{}/status", server)),
              HasSubstr(fmt::format("Uid:\t{0}\t{0}\t{0}", getpwnam("nobody")->pw_uid)));
}

TEST_F(RestService, EveryDescribedOperationExistsAndNeedsTheToken) {
  start();
  const Json description = parse_json(curl("/v1/openapi.json").body);
  int operations = 0;
  for (const auto& [route, methods] : description["paths"].items()) {
    for (const auto& [method, operation] : methods.items()) {
      if (method == "parameters") continue;
      Arguments request{"--request", upper_case(method)};
      std::string path = route;
      if (const std::size_t id = route.find("{id}"); id != std::string::npos)
        path = create() + route.substr(id + 4);
      if (route.ends_with("observations")) request = with(request, {"--data", R"({"outcome": "hung"})"});
      for (const std::string& wrong : {std::string(), test_token + "x", test_token.substr(1)}) {
        token = wrong;
        EXPECT_EQ(curl(path, request).status, 401) << route;
      }
      token = test_token;
      EXPECT_EQ(std::to_string(curl(path, request).status), operation["responses"].begin().key()) << route;
      ++operations;
    }
  }
  EXPECT_EQ(operations, 7);
}

TEST_F(RestService, ABadRequestIsNamedAndAddsNothing) {
  start();
  const std::string attempt = create();
  const std::string add = attempt + "/observations";
  for (const auto& [path, body, complaint] : std::vector<std::array<std::string, 3>>{
           {"/v1/attempts", R"({"host": "a"})", "did you mean 'hosts'"},
           {"/v1/attempts", json_text({{"hosts", "@" + token_file.string()}}), "cannot have '@'"},
           {"/v1/attempts", R"({"since": "soonish"})", "since"},
           {"/v1/attempts", std::string(100000, '['), "too deep"},
           {add, "a log line", "?source=NAME"},
           {add, R"({"outcome": "broken"})", "failed, cancelled"},
           {add, R"({"observations": [{"source": "a", "text": "b"}, {"text": "c"}]})", "needs 'source'"},
           {add + "?source=a&host=b,c", "text", "one host's name"},
           {add + "?source=a&host=node%zz", "text", "not a host name"},
           {add + "?sorce=a", "text", "no parameter"}}) {
    const auto reply = post(path, body);
    ASSERT_EQ(reply.status, 400) << complaint;
    EXPECT_THAT(reply.body, HasSubstr(complaint));
  }
  EXPECT_EQ(post(add + "?source=a", "\x1f\x8b\x08").status, 415);
  EXPECT_EQ(curl(attempt, {"--request", "PUT"}).status, 405);
  EXPECT_EQ(curl("/").status, 404);

  EXPECT_EQ(curl(add, {"--form", "log=text"}).status, 415);
  EXPECT_EQ(parse_json(curl(attempt, {"--header", "Content-Type: multipart/form-data"}).body)["bytes"], 0);
}

TEST_F(RestService, ARequestPastItsSizeIsRefusedHoweverItIsSent) {
  start();
  const std::string attempt = create();
  const std::string add = attempt + "/observations?source=a";
  Arguments long_head;
  for (int i = 0; i < 10; ++i) long_head = with(long_head, {"--header", "X-Long: " + std::string(4000, 'x')});
  EXPECT_EQ(curl(attempt, long_head).status, 400);

  const std::string too_long(attribution::RestLimits().request_bytes + 1, 'x');
  for (const char* header : {"Expect: 100-continue", "Expect:", "Transfer-Encoding: chunked"})
    EXPECT_EQ(post(add, too_long, {"--header", header}).status, 413) << header;
  EXPECT_EQ(post(add, gzipped(too_long), {"--header", "Content-Encoding: gzip"}).status, 413);
  EXPECT_EQ(parse_json(curl(attempt).body)["bytes"], 0);
}

TEST_F(RestService, APackedBodyCountsOnlyIfItIsWhole) {
  start();
  const std::string add = create() + "/observations?source=a";
  const Arguments packed{"--header", "Content-Encoding: gzip"};
  const std::string line = gzipped("a line\n");
  EXPECT_EQ(post(add, line.substr(0, line.size() - 1), packed).status, 400);
  EXPECT_EQ(post(add, "a line\n", packed).status, 400);
  EXPECT_EQ(parse_json(post(add, line + line, packed).body)["bytes"], 14);
}

TEST_F(RestService, AClientThatDribblesIsDropped) {
  const std::string head = "POST /v1/attempts HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer " + token + "\r\n";
  start({.header_time = os::Seconds(1), .body_time = os::Seconds(1)});
  for (const std::string& beginning : {head + "X-Slow: ", head + "Content-Length: 1000000\r\n\r\n"}) {
    const os::Descriptor client = connect_and_send(beginning);
    eventually("it is dropped", [&] { return send(client.get(), " ", 1, MSG_NOSIGNAL) < 0; });
  }
}

TEST_F(RestService, MoreClientsThanItServesAtOnceWaitTheirTurn) {
  start({.header_time = os::Seconds(120)});
  std::vector<os::Descriptor> clients;
  for (int i = 0; i < 100; ++i)
    clients.push_back(connect_and_send("GET /v1/attempts HTTP/1.1\r\nHost: a\r\n"));
  const std::string rest = "Authorization: Bearer " + token + "\r\n\r\n";
  for (auto& client : clients) {
    send(client.get(), rest.data(), rest.size(), 0);
    std::string status(12, ' ');
    recv(client.get(), status.data(), status.size(), MSG_WAITALL);
    EXPECT_EQ(status, "HTTP/1.1 200");
    client.close();
  }
}

TEST_F(RestService, IdleClientsWithoutATokenHoldUpNobody) {
  start({.header_time = std::chrono::hours(1)});
  std::vector<os::Descriptor> idle;
  for (int i = 0; i < 400; ++i)
    idle.push_back(connect_and_send(i % 2 == 0 ? "" : "GET /v1/attempts HTTP/1.1\r\n"));
  EXPECT_EQ(curl("/v1/attempts").status, 200);
  char byte = 0;
  EXPECT_LE(recv(idle.front().get(), &byte, 1, 0), 0);
}

TEST_F(RestService, ItDoesNotStartWithUnsafeOrWrongSettings) {
  const auto complaint = [](const attribution::HttpServiceOptions& options) -> std::string {
    try {
      return attribution::HttpService(options).address();
    } catch (const CannotProceed& error) {
      return error.what();
    }
  };
  const attribution::HttpService first({"0", token_file});
  EXPECT_THAT(complaint({first.address(), token_file}), HasSubstr("in use"));
  EXPECT_THAT(complaint({"localhost", token_file}), HasSubstr("needs PORT"));
  EXPECT_THAT(complaint({"70000", token_file}), HasSubstr("needs PORT"));
  EXPECT_THAT(complaint({"0"}), HasSubstr("needs --token-file"));
  EXPECT_THAT(complaint({"0", token_file, "root"}), HasSubstr("does not run as root"));
  permissions(token_file, std::filesystem::perms::all);
  EXPECT_THAT(complaint({"0", token_file}), HasSubstr("open to every user"));
  write_token("short");
  EXPECT_THAT(complaint({"0", token_file}), HasSubstr("at least 16"));
}

TEST(RestAttempts, SizeCountAndAgeAreLimited) {
  os::Clock::time_point now;
  attribution::Attempts attempts(
      {}, {.attempt_bytes = 10, .total_bytes = 15, .sources = 2, .attempts = 2, .age = os::Seconds(60)},
      [&] { return now; });
  const auto refusal = [](const std::function<void()>& call) {
    try {
      call();
      return 0;
    } catch (const attribution::RestError& error) {
      return error.status;
    }
  };
  const auto add = [&](const std::string& id, const char* source, std::size_t bytes) {
    return refusal([&] { attempts.add(id, {{source, "", std::string(bytes, 'x')}}, std::nullopt); });
  };
  const std::string older = attempts.create({})["id"];
  now += std::chrono::seconds(30);
  const std::string newer = attempts.create({})["id"];
  EXPECT_EQ(refusal([&] { attempts.create({}); }), 429);
  EXPECT_EQ(add(older, "a", 11), 413);
  EXPECT_EQ(add(older, "a", 10), 0);
  EXPECT_EQ(add(older, "b", 0), 0);
  EXPECT_EQ(add(older, "c", 0), 413);
  EXPECT_EQ(add(newer, "a", 6), 429);
  now += std::chrono::seconds(30);
  EXPECT_EQ(add(older, "a", 0), 404);
  EXPECT_EQ(add(newer, "a", 6), 0);
}

}  // namespace
}  // namespace mndiag::test
