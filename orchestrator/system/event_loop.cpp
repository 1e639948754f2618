#include "orchestrator/system/event_loop.hpp"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <array>
#include <cmath>

namespace mndiag::os {
namespace {

void control(int epoll, int operation, int descriptor, EventLoop::Interest interest, std::uint64_t id) {
  epoll_event event{};
  if (interest != EventLoop::Interest::write) event.events |= EPOLLIN;
  if (interest != EventLoop::Interest::read) event.events |= EPOLLOUT;
  event.data.u64 = id;
  checked(epoll_ctl(epoll, operation, descriptor, &event), "epoll_ctl");
}

}  // namespace

EventLoop::Watcher::Watcher(EventLoop& loop, int descriptor, Interest interest, std::function<void()> ready)
    : loop_(loop), descriptor_(descriptor), id_(loop.next_id_++), interest_(interest) {
  control(loop.epoll_.get(), EPOLL_CTL_ADD, descriptor, interest, id_);
  loop.callbacks_[id_] = std::make_shared<std::function<void()>>(std::move(ready));
}

EventLoop::Watcher::~Watcher() {
  epoll_ctl(loop_.epoll_.get(), EPOLL_CTL_DEL, descriptor_, nullptr);
  loop_.callbacks_.erase(id_);
}

void EventLoop::Watcher::change(Interest interest) {
  if (std::exchange(interest_, interest) != interest)
    control(loop_.epoll_.get(), EPOLL_CTL_MOD, descriptor_, interest, id_);
}

EventLoop::EventLoop()
    : epoll_(checked(epoll_create1(EPOLL_CLOEXEC), "epoll_create1")),
      wake_(checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd")),
      wake_watcher_(*this, wake_.get(), Interest::read, [this] { run_posted(); }) {}

void EventLoop::run_once(Seconds timeout) {
  std::array<epoll_event, 256> events{};
  const int milliseconds = static_cast<int>(std::ceil(std::max(timeout.count(), 0.0) * 1000));
  const int count = epoll_wait(epoll_.get(), events.data(), events.size(), milliseconds);
  for (int i = 0; i < count; ++i) {
    // A callback may end any watcher, its own included.
    const auto found = callbacks_.find(std::uint64_t{events.at(i).data.u64});
    if (found != callbacks_.end()) (*std::shared_ptr(found->second))();
  }
}

void EventLoop::post(std::function<void()> task) {
  const std::scoped_lock lock(mutex_);
  posted_.push_back(std::move(task));
  eventfd_write(wake_.get(), 1);
}

void EventLoop::run_posted() {
  std::unique_lock lock(mutex_);
  eventfd_t count = 0;
  eventfd_read(wake_.get(), &count);
  const auto tasks = std::exchange(posted_, {});
  lock.unlock();
  for (const auto& task : tasks) task();
}

}  // namespace mndiag::os
