#include "results/storage/database.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "tests/sweep/sweeps.hpp"

namespace mndiag::test {
namespace {

class SharedDatabase : public ::testing::Test {
 protected:
  static std::int64_t rows_in(storage::Database& database) {
    return database.query("SELECT count(*) FROM t")[0][0].integer();
  }

  // Returns the child's id.
  pid_t in_child(const std::function<void(storage::Database&)>& work) {
    const pid_t child = fork();
    if (child != 0) return child;
    try {
      storage::Database database(file, first);
      work(database);
    } catch (const std::exception&) {
      _exit(1);
    }
    _exit(0);
  }

  static os::ExitStatus ending_of(pid_t child) {
    int status = 0;
    waitpid(child, &status, 0);
    return os::ExitStatus::from_wait(status);
  }

  os::ScratchFolder scratch;
  std::filesystem::path file = scratch.path() / "new/history.db";
  storage::Schema first{"test", {"CREATE TABLE t (a UNIQUE)"}};
};

TEST_F(SharedDatabase, AnAreaIsMigratedWithItsRowsAndANewerOneIsRefused) {
  const std::string awkward("'; DROP TABLE t; --\0\xff", 21);
  storage::Database(file, first).execute("INSERT INTO t VALUES (?)", {awkward});
  const storage::Schema second{"test", {first.migrations[0], "ALTER TABLE t ADD b DEFAULT 7"}};
  const auto rows = storage::Database(file, second).query("SELECT a, b FROM t");
  EXPECT_EQ(rows.at(0)[0].text(), awkward);
  EXPECT_EQ(rows.at(0)[1].integer(), 7);
  EXPECT_THAT([&] { storage::Database(file, first); },
              ::testing::ThrowsMessage<storage::DatabaseError>(HasSubstr("newer mndiag")));
  EXPECT_NO_THROW(storage::Database(file, {"other", {"CREATE TABLE u (a)"}}));
}

TEST_F(SharedDatabase, AMigrationThatFailsLeavesNothing) {
  EXPECT_THROW(storage::Database(file, {"test", {first.migrations[0], "nonsense"}}), storage::DatabaseError);
  EXPECT_NO_THROW(storage::Database(file, first));
}

TEST_F(SharedDatabase, WritersThatStartTogetherLoseNothing) {
  std::vector<pid_t> writers(6);
  for (auto& writer : writers) {
    writer = in_child([](storage::Database& database) {
      for (int i = 0; i < 5; ++i)
        database.transaction([&] { database.execute("INSERT INTO t VALUES (?)", {rows_in(database)}); });
    });
  }
  for (const pid_t writer : writers) EXPECT_TRUE(ending_of(writer).success());
  storage::Database database(file, first);
  EXPECT_EQ(rows_in(database), 30);
}

TEST_F(SharedDatabase, AWriterThatIsKilledHalfWayLeavesOnlyWhatItHadCommitted) {
  const pid_t writer = in_child([](storage::Database& database) {
    database.execute("INSERT INTO t VALUES (0)");
    database.execute("PRAGMA cache_size = 1");  // So that the file itself is changed before the commit.
    database.transaction([&] {
      for (int i = 0; i < 200; ++i) database.execute("INSERT INTO t VALUES (randomblob(4000))");
      std::raise(SIGKILL);
    });
  });
  ASSERT_EQ(ending_of(writer).signal, SIGKILL);
  ASSERT_GT(file_size(file), 400'000);
  storage::Database database(file, first);
  EXPECT_EQ(rows_in(database), 1);
  EXPECT_EQ(database.query("PRAGMA integrity_check")[0][0].text(), "ok");
}

}  // namespace
}  // namespace mndiag::test
