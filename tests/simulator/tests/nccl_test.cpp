#include <nccl.h>

#include <array>
#include <atomic>
#include <thread>

#include "simulator/tests/cuda_helpers.hpp"

namespace mndiag::simulator::test {
namespace {

constexpr std::size_t few_words = few_quads * 4;

std::vector<Place> three_ranks() { return {{"node01", 0}, {"node01", 1}, {"node02", 0}}; }

struct Ranks {
  ncclComm_t communicator = nullptr;
  cudaStream_t stream = new_stream();
  Quad* input = fill(device_memory(), pattern_of(rank()));
  Quad* output = device_memory(3 * few_bytes);

  // Leaves the communicator in progress.
  explicit Ranks(int size) {
    setenv("NCCL_DEBUG", "INFO", 1);
    setenv("NCCL_DEBUG_FILE", (std::getenv("MNDIAG_SIM_STATE") + ("/log" + std::to_string(rank()))).c_str(),
           1);
    ncclUniqueId id{};
    if (rank() == 0) ncclGetUniqueId(&id);
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    EXPECT_EQ(ncclCommInitRankConfig(&communicator, size, broadcast(0, id), rank(), &config), ncclInProgress);
  }

  [[nodiscard]] ncclResult_t settle(ncclResult_t state = ncclInProgress) const {
    for (; state == ncclInProgress; sched_yield()) ncclCommGetAsyncError(communicator, &state);
    return state;
  }

  void finish(ncclResult_t state) const {
    EXPECT_TRUE(ok(settle(state)));
    EXPECT_TRUE(ok(cudaStreamSynchronize(stream)));
  }

  [[nodiscard]] ncclResult_t all_reduce(std::size_t words = few_words) const {
    return ncclAllReduce(input, output, words, ncclUint32, ncclSum, communicator, stream);
  }
};

// The weights of three contributions, added as integers.
constexpr Pattern sum_of_three{1, 3, 1 + 2 + 3};

Ranks joined(int size) {
  Ranks ranks(size);
  EXPECT_TRUE(ok(ranks.settle()));
  return ranks;
}

testing::AssertionResult logged(const std::string& text) {
  const std::string log = state_file("log" + std::to_string(rank()));
  return testing::AssertionResult(log.find(text) != std::string::npos) << log;
}

}  // namespace

TEST(Nccl, MovesDataAcrossHostsAndLogsItsPaths) {
  Simulation{.ranks = three_ranks()}.run([] {
    const Ranks all = joined(3);
    const auto [communicator, stream, input, output] = all;
    Pattern sum = sum_of_three;
    all.finish(all.all_reduce());
    EXPECT_EQ(wrong_words(output, sum), 0);
    all.finish(ncclReduceScatter(input, output, 16, ncclUint32, ncclSum, communicator, stream));
    sum.first_quad = 4ULL * rank();
    EXPECT_EQ(wrong_words(output, sum, 4), 0);
    all.finish(ncclAllGather(input, output, few_words, ncclUint32, communicator, stream));
    EXPECT_EQ(wrong_words(output + 2 * few_quads, pattern_of(2)), 0);
    all.finish(ncclBroadcast(input, output, few_words, ncclUint32, 1, communicator, stream));
    EXPECT_EQ(wrong_words(output, pattern_of(1)), 0);

    ncclGroupStart();
    for (int peer = 0; peer < 3; ++peer) {
      ncclSend(input, few_words, ncclUint32, peer, communicator, stream);
      ncclRecv(output + (2 - peer) * few_quads, few_words, ncclUint32, peer, communicator, stream);
    }
    all.finish(ncclGroupEnd());
    for (int peer = 0; peer < 3; ++peer)
      EXPECT_EQ(wrong_words(output + (2 - peer) * few_quads, pattern_of(peer)), 0);

    EXPECT_TRUE(logged(std::array{"NCCL INFO Channel 00/0 : 0[0] -> 1[1] via P2P/CUMEM\n",
                                  "Channel 00/0 : 1[1] -> 2[0] [send] via NET/IB/1/GDRDMA\n",
                                  "Channel 00/0 : 1[1] -> 2[0] [receive] via NET/IB/0/GDRDMA\n"}[rank()]));
    EXPECT_TRUE(ok(all.settle(ncclCommFinalize(communicator))));
    EXPECT_TRUE(ok(ncclCommDestroy(communicator)));
  });
}

TEST(Nccl, TakesTheBestPathThatIsLeft) {
  const auto expect_path = [](const Simulation& simulation, const char* variable, const char* path) {
    simulation.run([=] {
      setenv(variable, "1", 1);
      const Ranks both = joined(2);
      both.finish(both.all_reduce());
      EXPECT_TRUE(logged(path));
    });
  };
  const std::vector<Place> two_hosts{{"node01"}, {"node02"}};
  expect_path({.cluster = "gb200-nvl", .ranks = two_hosts}, "UNUSED", "via P2P/MNNVL");
  expect_path({.ranks = {{"node01", 0}, {"node01", 1}}}, "NCCL_P2P_DISABLE", "via SHM/direct/direct");
  expect_path({.ranks = two_hosts}, "NCCL_IB_DISABLE", "via NET/Socket/0");
  expect_path({.faults = {"kind='socket_fallback', host='node02'"}, .ranks = two_hosts}, "UNUSED",
              "via NET/Socket/0");
}

TEST(Nccl, TwoRanksShareAGpuOnlyAsTwoHosts) {
  const Simulation one_gpu{.cluster = "workstation", .ranks = {{}, {}}};
  one_gpu.run([] {
    EXPECT_EQ(Ranks(2).settle(), ncclInvalidUsage);
    EXPECT_TRUE(std::string(ncclGetLastError(nullptr)).starts_with("Duplicate GPU"));
  });
  one_gpu.run([] {
    setenv("NCCL_HOSTID", std::to_string(rank()).c_str(), 1);
    joined(2);
  });
}

TEST(Nccl, NothingMayFollowInProgress) {
  Simulation{}.run([] {
    const Ranks alone(1);
    EXPECT_TRUE(refused(alone.all_reduce(), "used after ncclInProgress"));
    EXPECT_TRUE(ok(alone.settle()));
    std::uint64_t* gate = close_gate(alone.stream);
    EXPECT_TRUE(refused(alone.all_reduce(), "connecting NCCL's ranks while a gate is closed"));
    std::atomic_ref(*gate).store(1);
    EXPECT_EQ(alone.all_reduce(), ncclInProgress);
    EXPECT_TRUE(refused(cudaStreamQuery(alone.stream), "NCCL has not yet enqueued"));
    alone.finish(ncclInProgress);
    EXPECT_TRUE(refused(ncclCommDestroy(alone.communicator), "finalized first"));
  });
}

TEST(Nccl, CollectivesMustMatch) {
  Simulation{.ranks = three_ranks()}.run([] {
    const Ranks all = joined(3);
    EXPECT_TRUE(ok(all.settle(all.all_reduce(rank() == 2 ? 8 : 4))));
    EXPECT_TRUE(refused(cudaStreamSynchronize(all.stream), "differs in kind, count"));
  });
  Simulation{.ranks = {{"node01"}, {"node02"}}}.run([] {
    const Ranks both = joined(2);
    both.finish(both.all_reduce());
    EXPECT_TRUE(ok(both.settle(rank() == 0 ? both.all_reduce() : ncclCommFinalize(both.communicator))));
    EXPECT_TRUE(rank() == 1 ||
                refused(cudaStreamSynchronize(both.stream), "finalized without calling collective 2"));
  });
}

TEST(Nccl, OneBadContributionSpoilsEveryResult) {
  Simulation{.faults = {"kind='flipped_bit', host='node02', gpu=0, in='all_reduce'"}, .ranks = three_ranks()}
      .run([] {
        const Ranks all = joined(3);
        all.finish(all.all_reduce());
        EXPECT_EQ(wrong_words(all.output, sum_of_three), 1);
      });
}

TEST(Nccl, AbortEndsTheKernelsOfAStuckRanksPeers) {
  Simulation{.faults = {"kind='stuck_collective', host='node02', gpu=0, after_collectives=1"},
             .ranks = three_ranks()}
      .run([] {
        const Ranks all = joined(3);
        all.finish(all.all_reduce());
        cudaMemset(all.output, 0, 4);
        EXPECT_EQ(first_word(all.output), 0);
        EXPECT_TRUE(ok(all.settle(all.all_reduce())));
        EXPECT_EQ(cudaStreamQuery(all.stream), cudaErrorNotReady);
        barrier();
        if (rank() != 2) {
          std::jthread(ncclCommAbort, all.communicator).join();
          EXPECT_TRUE(ok(cudaStreamQuery(all.stream)));
          EXPECT_EQ(first_word(all.output), 0);
          EXPECT_TRUE(refused(all.all_reduce(), "communicator was destroyed"));
        }
        barrier();
        EXPECT_EQ(cudaStreamQuery(all.stream), rank() == 2 ? cudaErrorNotReady : cudaSuccess);
      });
}

TEST(Nccl, PeersOfALostGpuHangWithoutAnError) {
  Simulation{.faults = {"kind='lost_gpu', host='node02', gpu=0, after_collectives=0"}, .ranks = three_ranks()}
      .run([] {
        const Ranks all = joined(3);
        EXPECT_TRUE(ok(all.settle(all.all_reduce())));
        EXPECT_TRUE(rank() != 2 || cudaStreamSynchronize(all.stream) == cudaErrorLaunchFailure);
        barrier();
        EXPECT_EQ(cudaStreamQuery(all.stream), rank() == 2 ? cudaErrorLaunchFailure : cudaErrorNotReady);
        EXPECT_TRUE(ok(all.settle()));
      });
}

TEST(Nccl, DeadNetworkLinkFailsItsTwoEndsAndHangsTheRest) {
  Simulation{.faults = {"kind='dead_link', host='node01', gpu=1, peer_host='node02', effect='error'"},
             .ranks = three_ranks()}
      .run([] {
        const Ranks all = joined(3);
        ncclResult_t state = all.settle(all.all_reduce());
        EXPECT_EQ(cudaStreamQuery(all.stream), cudaErrorNotReady);
        while (rank() != 0 && state == ncclSuccess) state = all.settle();
        barrier();
        EXPECT_EQ(all.settle(), rank() == 0 ? ncclSuccess : ncclRemoteError);
        EXPECT_TRUE(ok(ncclCommAbort(all.communicator)));
        EXPECT_TRUE(ok(cudaStreamQuery(all.stream)));
      });
}

TEST(Nccl, FailsToStartWithoutImex) {
  Simulation{
      .cluster = "gb200-nvl", .faults = {"kind='no_imex', host='node02'"}, .ranks = {{"node01"}, {"node02"}}}
      .run([] {
        const Ranks both(2);
        EXPECT_TRUE(rank() == 0 || both.settle() == ncclSystemError);
      });
}

}  // namespace mndiag::simulator::test
