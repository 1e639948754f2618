#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "orchestrator/system/descriptor.hpp"

namespace mndiag::os {

// Calls back when descriptors are ready. It is for one thread; only post() may be called from others.
class EventLoop {
 public:
  enum class Interest { read, write, both };

  // Watches for as long as it exists, which must not be longer than the descriptor or the loop.
  class Watcher {
   public:
    Watcher(EventLoop& loop, int descriptor, Interest interest, std::function<void()> ready);
    Watcher(const Watcher&) = delete;
    Watcher& operator=(const Watcher&) = delete;
    ~Watcher();

    void change(Interest interest);

   private:
    EventLoop& loop_;
    int descriptor_;
    std::uint64_t id_;
    Interest interest_;
  };

  EventLoop();

  // Returns after one batch of callbacks, after `timeout`, or when a signal arrives.
  void run_once(Seconds timeout);
  void post(std::function<void()> task);

 private:
  void run_posted();

  Descriptor epoll_;
  Descriptor wake_;
  std::uint64_t next_id_ = 0;
  std::unordered_map<std::uint64_t, std::shared_ptr<std::function<void()>>> callbacks_;
  std::mutex mutex_;
  std::vector<std::function<void()>> posted_;
  Watcher wake_watcher_;
};

}  // namespace mndiag::os
