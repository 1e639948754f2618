#pragma once

#include <string>
#include <string_view>

namespace mndiag::attribution {

// Each is empty if the request lacks it.
struct BodyHeaders {
  std::string type;
  std::string encoding;
  std::string length;
};

// Collects a request's body. The limit holds for it both as it is sent and as it is unpacked.
class RequestBody {
 public:
  // Throws RestError if the headers show that the body is not worth reading.
  RequestBody(const BodyHeaders& headers, std::size_t max_bytes);

  // Keeps nothing past the limit.
  void add(std::string_view piece);
  // The whole body, unpacked. Throws RestError.
  std::string take();

 private:
  std::size_t max_bytes_;
  bool is_compressed_;
  std::size_t bytes_sent_ = 0;
  std::string sent_;
};

}  // namespace mndiag::attribution
