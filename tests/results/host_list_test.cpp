#include "results/model/host_list.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <fstream>
#include <set>

#include "orchestrator/system/machine.hpp"
#include "results/model/ranges.hpp"
#include "results/model/vocabulary.hpp"
#include "tests/results/seeded.hpp"
#include "tests/results/usage_error.hpp"

namespace mndiag {
namespace {

using ::testing::HasSubstr;

std::string expanded(std::string_view text) {
  std::string result;
  for (const auto& host : parse_host_list(text).hosts) {
    result += (result.empty() ? "" : " ") + host.name +
              (host.devices.empty() ? "" : "=" + fold_device_ids(host.devices));
  }
  return result;
}

TEST(HostList, ReadsEveryForm) {
  for (const auto& [text, hosts] : Dictionary{
           {"a;b", "a b"},
           {" a ; b = 2, 0-1 ,1;", "a b=0-2"},
           {"a,b=1;c=*", "a=1 b=1 c"},
           {"n[08-10,7],m=0,2-4", "n08=0,2-4 n09=0,2-4 n10=0,2-4 n7=0,2-4 m=0,2-4"},
           {"r[1-2]-n[1-2].x", "r1-n1.x r1-n2.x r2-n1.x r2-n2.x"},
           {"[fd00::1];[::1]:5555=3;10.0.0.[1-2]", "[fd00::1] [::1]=3 10.0.0.1 10.0.0.2"},
           {"a:5555=0;a:5556=2;b:unix:///run/x.sock=1;c:unix://", "a=0,2 b=1 c"},
           {"a:1=0;a:2", "a"},
           {"unix://", "localhost"},
       }) {
    EXPECT_EQ(expanded(text), hosts) << text;
  }
}

TEST(HostList, NamesTheCauseOfARefusal) {
  for (const auto& [text, cause] : Dictionary{
           {" ; ", "names no host"},
           {"a;A", "twice"},
           {"a=0;a=1", "twice"},
           {"n[1-3];n2", "twice"},
           {"a=", "no GPUs"},
           {"=0", "names no host"},
           {"a=0,b=1", "not a list of numbers"},
           {"a=-1", "not a list of numbers"},
           {"a=3-1", "backwards"},
           {"a=0-4000000000", "limit"},
           {"n[1-", "brackets"},
           {"n1]", "brackets"},
           {"n[1-99999999999]", "limit"},
           {"a[1-9999]b[1-9999]", "limit"},
           {"a[1-9000];b[1-9000]", "limit"},
           {"a:0", "port"},
           {"a:65536", "port"},
           {"a:unix://relative", "port"},
           {"fd00::1", "brackets"},
           {"[fd00::zz]", "IPv6"},
           {"-oProxyCommand", "not a host name"},
           {"a b", "not a host name"},
           {"$(id)", "not a host name"},
           {"a\x1b[1]", "\\x1b"},
           {"ops@a", "not a host name"},
           {std::string(300, 'a'), "longer"},
           {"@/no/such/file", "No such file"},
           {"@/dev/zero", "not text"},
       }) {
    EXPECT_THAT(usage_error_of([&list = text] { parse_host_list(list); }), HasSubstr(cause)) << text;
  }
  EXPECT_EQ(parse_host_list("n[1-16384]").hosts.size(), max_hosts);
}

TEST(HostList, ReadsFilesAsPeopleSaveThem) {
  const os::ScratchFolder folder;
  const std::string path = folder.path() / "hosts";
  const auto from_file = [&](const std::string& contents) {
    std::ofstream(path) << contents;
    return expanded("@" + path);
  };
  for (const std::string& contents : {
           std::string("a\nb=0,1\n"),
           std::string("\xef\xbb\xbf# rack 1\r\n\r\na slots=8 max_slots=8\r\n\tb=0-1\xc2\xa0 # spare"),
           std::string("a\rb=0,1\r"),
           std::string("\"a\"\n\"b=0,1\"\n"),
           std::string("\xff\xfe"
                       "a\0\n\0b\0=\0"
                       "0\0-\0"
                       "1\0",
                       16),
       }) {
    EXPECT_EQ(from_file(contents), "a b=0-1") << contents;
  }
  EXPECT_THAT(usage_error_of([&] { from_file("a\n\nb c\n"); }), HasSubstr("line 3"));
}

TEST(HostList, FoldingAndParsingAreInverses) {
  expect_property([] {
    std::map<std::string, HostChoice> hosts;
    for (int count = pick(1, 40); count > 0; --count) {
      const std::string name = fmt::format("{}{:0{}}{}", *rc::gen::element("n", "gpu-", "r1c", "10.0.0."),
                                           pick(0, 120), pick(1, 3), *rc::gen::element("", ".site"));
      std::set<int> devices;
      for (int ids = pick(0, 3); ids > 0; --ids) devices.insert(pick(0, 11));
      hosts[name] = {name, {devices.begin(), devices.end()}, !devices.empty()};
    }
    std::vector<HostChoice> list;
    for (const auto& host : hosts) list.push_back(host.second);
    auto parsed = parse_host_list(host_list_text(list)).hosts;
    std::ranges::sort(parsed, {}, &HostChoice::name);
    RC_ASSERT(parsed == list);
  });
}

TEST(HostList, AnyTextGivesHarmlessNamesOrAUsageError) {
  expect_property([] {
    std::string text;
    for (int pieces = pick(1, 7); pieces > 0; --pieces) {
      text += *rc::gen::element<std::string>("a", "n1", "7", "[", "]", "[1-3]", "-", ",", ";", "=", ":", "*",
                                             " ", "::1", "unix://", "'", "$", "\xff");
    }
    std::vector<HostChoice> hosts;
    RC_ASSERT(usage_error_of([&] { hosts = parse_host_list(text).hosts; }) != "another stage");
    for (const auto& host : hosts) {
      RC_ASSERT(!host.name.empty() && host.name.front() != '-');
      RC_ASSERT(host.name.find_first_of(" '$;,=*\xff") == std::string::npos);
    }
  });
}

}  // namespace
}  // namespace mndiag
