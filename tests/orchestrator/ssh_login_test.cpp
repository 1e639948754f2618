#include <dlfcn.h>
#include <gtest/gtest.h>

#include <string>
#include <thread>

namespace mndiag {
namespace {

TEST(SshLogin, LibrariesSplitLinesWithoutDisturbingOtherThreads) {
  // The function to which libssh is bound.
  const auto next_word = reinterpret_cast<char* (*)(char*, const char*)>(dlsym(RTLD_DEFAULT, "strtok"));
  std::string mine = "node04 ssh-ed25519";
  std::string theirs = "node01 ssh-rsa";
  next_word(mine.data(), " ");
  std::thread([&] { next_word(theirs.data(), " "); }).join();
  EXPECT_STREQ(next_word(nullptr, " "), "ssh-ed25519");
}

}  // namespace
}  // namespace mndiag
