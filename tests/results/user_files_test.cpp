#include <fmt/format.h>
#include <gmock/gmock.h>

#include <fstream>

#include "orchestrator/system/machine.hpp"
#include "results/model/rack_file.hpp"
#include "results/model/racks.hpp"
#include "results/model/text_file.hpp"
#include "results/model/units.hpp"
#include "tests/results/usage_error.hpp"

namespace mndiag {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

class UserFiles : public ::testing::Test {
 protected:
  std::string saved(const std::string& contents) {
    std::ofstream(folder_.path() / "file", std::ios::binary) << contents;
    return folder_.path() / "file";
  }

  RackFile racks(const std::string& contents, const std::string& hosts = "n[1-3]") {
    return read_rack_file(saved(contents), parse_host_list(hosts).hosts);
  }

  std::vector<std::string> racks_of_three(const std::string& contents) {
    const Dictionary read = racks(contents).racks;
    return {rack_of(read, "n1"), rack_of(read, "N2"), rack_of(read, "n3")};
  }

 private:
  os::ScratchFolder folder_;
};

TEST_F(UserFiles, ARacksNameMayHaveSpaces) {
  for (const char* contents :
       {"n1 Rack 1\nn2 Rack 1\n", "\xef\xbb\xbfHost,Rack\r\n\"N1\",\"Rack 1\"\r\n\r\nn2,rack 1,\r\n",
        "n[1,2]\tRack 1 # both", "sep=;\nn1;Rack 1\n;\nn2 = Rack 1", "host rack\nn1 Rack 1\nn2: 'Rack 1'",
        "Rack 1 n[1-2]"}) {
    EXPECT_EQ(racks(contents, "n[1-2]").racks, (Dictionary{{"n1", "Rack 1"}, {"n2", "Rack 1"}})) << contents;
    EXPECT_THAT(racks(contents, "n[1-2]").notices, IsEmpty()) << contents;
  }
}

TEST_F(UserFiles, AHashInARacksNameIsNoComment) {
  EXPECT_THAT(racks_of_three("n1,\"Row #1\" # old\nn2,Rack #2\nn3 r3 #4\n"),
              ElementsAre("Row #1", "Rack #2", "r3"));
}

TEST_F(UserFiles, RacksAreFoundInAnyColumnAndUnderFullNames) {
  for (const char* contents :
       {"r1 n1\nr1 n2\nr2 n3\n", "r1: n[1-2]\nr2: n3\n", "n1.site.org r1\nn2.site.org r1\nn3.site.org r2\n",
        "host,rack_unit,rack\nn1,1,r1\nn2,2,r1\nn3,1,r2\n", "GPU nodes\nr1 n[1-2]\nr2 n3",
        "Rack,Hostname\nr1,n1\nr1,n2\nr2,n3\n",
        "Hall 4\n\nNode Name;Slot;Rack ID;Note\nn1;;r1;\"a;b\"\nn2;2;r1;\nn3;1;r2;\n",
        "| rack | u | host |\n|---|---|---|\n| r1 | 1 | n[1,2] |\n| r2 | 1 | n3 |\n",
        "NODELIST  U  RACK\nn[1-2]  7  r1\nn3  7  r2\n"}) {
    EXPECT_THAT(racks_of_three(contents), ElementsAre("r1", "r1", "r2")) << contents;
    EXPECT_THAT(racks(contents).notices, IsEmpty()) << contents;
  }
  EXPECT_EQ(rack_of({{"n1", "r1"}}, "n1.site.org"), "r1");
  EXPECT_EQ(rack_of({{"n1.east", "r1"}, {"n1.west", "r2"}}, "n1"), "");
  EXPECT_EQ(rack_of({{"n1.east", "r1"}}, "n1.west"), "");
}

TEST_F(UserFiles, WhatARackFileLeavesOpenIsSaid) {
  for (const char* contents : {"n1 r1 U1\nn2 r1 U2\nn3 r2 U1\n", "n1,r1,U1\nn2,r1,U2\nn3,r2,U1\n"}) {
    EXPECT_THAT(racks_of_three(contents), ElementsAre("r1", "r1", "r2")) << contents;
    EXPECT_THAT(racks(contents).notices, ElementsAre(HasSubstr("the rack is taken to be 'r1'")));
  }
  EXPECT_THAT(racks("n1 r1\nm2 r1\n").notices, ElementsAre(HasSubstr("does not have n[2-3]")));
  for (const auto& [contents, cause] : Dictionary{{"n1 a\nn2\n", "line 2"},
                                                  {"n1 a\nn1 b\n", "line 2"},
                                                  {"n1 a\nn$ b\n", "line 2"},
                                                  {"n1,n2 a\n", "several hosts"},
                                                  {"a: n1,n2\n", "several hosts"},
                                                  {"a,n1,n2,n3\n", "several hosts"},
                                                  {"1,n1,a\n", "which column"},
                                                  {"host,ip,row\nn1,10.0.0.1,a\n", "no column 'rack'"},
                                                  {"@other a\n", "not a host name"}}) {
    EXPECT_THAT(usage_error_of([&, &text = contents] { racks(text); }), HasSubstr(cause)) << contents;
  }
}

TEST_F(UserFiles, TheLimitsAreForAllOfAList) {
  std::string contents;
  for (int line = 0; line < 500; ++line) contents += fmt::format("r{0}n[1-16384] r{0}\n", line);
  EXPECT_THAT(usage_error_of([&] { racks(contents); }), HasSubstr("line 17: the file is past the limit"));
  EXPECT_THAT(usage_error_of([] { parse_host_list("n[1-16384]=0-255"); }), HasSubstr("limit of 262144 GPUs"));
  EXPECT_THAT(usage_error_of([&] { racks(std::string(5U << 20U, '#')); }), HasSubstr("limit of 4096 KiB"));
}

TEST_F(UserFiles, AHostFilesHeadingIsNoHost) {
  for (const char* contents :
       {"hostname\nn1\nn2\n", "Hosts:\n------\nn1\nn2\n", "NODELIST\nn[1-2]\n", "Host Name\nn1\nn2\n",
        "rack,node\nr1,n1\nr1,n2\n", "NODELIST STATE\nn1 idle\nn2 mix\n"}) {
    const HostList list = parse_host_list("@" + saved(contents));
    EXPECT_EQ(host_list_text(list.hosts), "n[1-2]") << contents;
    EXPECT_THAT(list.notices, ElementsAre(HasSubstr("is taken for a heading")));
  }
  for (const char* contents : {"server=*\nn1\n", "n1\nserver\n", "n1\nserver\nn2\n", "server\n"})
    EXPECT_THAT(host_list_text(parse_host_list("@" + saved(contents)).hosts), HasSubstr("server"))
        << contents;
}

TEST_F(UserFiles, NoHostOrGpuIsTakenForAColumn) {
  for (const auto& [contents, hosts] : Dictionary{{"GPU nodes:\nn1;n2\nn3;n4\n", "n[1-4]"},
                                                  {"Host list\nn1=0,1\nn2=0,1\n", "n[1-2]=0-1"},
                                                  {"Compute nodes\nn1=0-1\nn2=2-3\n", "n1=0-1;n2=2-3"},
                                                  {"GPU hosts\nn1 slots=4\nn2 slots=4\n", "n[1-2]"},
                                                  {"a;b\nserver;d\nn1;n2\n", "a,b,server,d,n[1-2]"},
                                                  {"host,note\n\"n1=0,1\",new\n", "n1=0-1"}}) {
    EXPECT_EQ(host_list_text(parse_host_list("@" + saved(contents)).hosts), hosts) << contents;
  }
  for (const char* contents :
       {"host,gpus\nn1=0,1\n", "host,rack\nn1,r1\n,r1\n", "host,note\nn1,a\nn2,n3,n4\n"})
    EXPECT_THAT(usage_error_of([&] { parse_host_list("@" + saved(contents)); }),
                HasSubstr("does not fit the heading"));
}

TEST_F(UserFiles, NoCharacterIsLostWhereABlockEnds) {
  std::string little = "\xff\xfe";
  std::string big = "\xfe\xff";
  std::string narrow;
  std::string expected;
  for (int line = 0; line < 100'000; ++line) {
    little.append("\x3d\xd8\x00\xde\xa0\0\r\0\n\0", 10);
    big.append("\xd8\x3d\xde\x00\0\xa0\0\r\0\n", 10);
    narrow += "a\xf0\x9f\x98\x80\xc2\xa0\r\n";
    expected += "\xf0\x9f\x98\x80 \n";
  }
  EXPECT_TRUE(read_user_file(saved(little), "file") == expected);
  EXPECT_TRUE(read_user_file(saved(big), "file") == expected);
  std::string read = read_user_file(saved(narrow), "file");
  std::erase(read, 'a');
  EXPECT_TRUE(read == expected);
}

TEST(Units, AreReadAsPeopleWriteThem) {
  for (const char* text : {"5400", "5400s", "90m", "90 Minutes", "1.5H", "1h30m", "1 hr 30 min"})
    EXPECT_EQ(parse_duration(text), 5400) << text;
  for (const char* text : {"1073741824", "1G", "1 GiB", "1024mb", "1073741824B"})
    EXPECT_EQ(parse_size(text), 1U << 30U) << text;
  for (const char* text : {"", "m", "1x", "1h30", "1:30", "-1m", "1..2s", "1gg"}) {
    EXPECT_EQ(parse_duration(text), std::nullopt) << text;
    EXPECT_EQ(parse_size(text), std::nullopt) << text;
  }
}

}  // namespace
}  // namespace mndiag
