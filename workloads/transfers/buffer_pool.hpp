#pragma once

#include <deque>
#include <map>

#include "workloads/device/device.hpp"

namespace mndiag::workload {

// Buffers of one size that last from round to round, because allocating takes longer than copying.
class BufferPool {
 public:
  explicit BufferPool(Device& device) : device_(device) {}

  // Makes every buffer free to take again. Nobody may have one open.
  void begin_round(std::size_t bytes, bool fresh) {
    if (fresh || bytes != bytes_) shelves_.clear();
    bytes_ = bytes;
    for (auto& shelf : shelves_) shelf.second.taken = 0;
  }

  const SharedBuffer& take(Sharing sharing) {
    Shelf& shelf = shelves_[sharing];
    if (shelf.taken == shelf.buffers.size()) {
      // What an earlier round used in another way may be all that stands in the way of this one's memory.
      for (auto& other : shelves_) other.second.buffers.resize(other.second.taken);
      shelf.buffers.push_back(device_.allocate_shared(bytes_, sharing));
    }
    return shelf.buffers[shelf.taken++];
  }

 private:
  struct Shelf {
    std::deque<SharedBuffer> buffers;
    std::size_t taken = 0;
  };

  Device& device_;
  std::size_t bytes_ = 0;
  std::map<Sharing, Shelf> shelves_;
};

}  // namespace mndiag::workload
