#pragma once

#include <chrono>
#include <string_view>
#include <utility>

namespace mndiag::os {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

inline Clock::time_point from_now(Seconds time) {
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(time);
}

// Returns `result`, unless it is -1: then it throws std::system_error for errno, naming `call`.
int checked(int result, std::string_view call);

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept;
  ~Descriptor() { close(); }

  [[nodiscard]] int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }
  void close();
  void make_non_blocking() const;

 private:
  int number_ = -1;
};

// Everything here is closed on exec.
std::pair<Descriptor, Descriptor> socket_pair();
Descriptor duplicate(int number);

// Up to the hard limit, since every host takes a few.
void raise_descriptor_limit();
// How many more this process may open.
std::size_t descriptors_left();

// Above 2. Libraries and callers leave some open across exec. Kernels before 5.11 cannot prevent that.
void close_other_descriptors_on_exec();

// Opens /dev/null on whichever of descriptors 0 to 2 is closed, so that no socket takes its place.
void fill_standard_descriptors();

}  // namespace mndiag::os
