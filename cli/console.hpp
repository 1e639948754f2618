#pragma once

#include <string_view>

#include "results/model/failure.hpp"
#include "results/model/json.hpp"
#include "results/model/text.hpp"
#include "results/rendering/columns.hpp"

namespace mndiag::cli {

// Where a command's result goes.
class Console {
 public:
  bool json = false;

  // For standard output.
  [[nodiscard]] static rendering::Style style();

  // A failure to write is remembered, and told on standard error.
  void print(std::string_view text);
  [[nodiscard]] TextSink sink() {
    return [this](std::string_view text) { print(text); };
  }
  void print_document(const Json& document);
  static void print_error(std::string_view text);

  // A result's table. Without a verdict it goes to standard error, and with one that was not saved, the cause
  // does.
  void print_table(const std::function<std::string(const rendering::Style&)>& table,
                   const std::optional<Failure>& failure, bool has_verdict);

  [[nodiscard]] bool write_failed() const { return write_failed_; }

 private:
  bool write_failed_ = false;
};

rendering::Style style_of(int descriptor);

}  // namespace mndiag::cli
