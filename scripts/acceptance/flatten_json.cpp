// Lets bash read JSON. For a document on standard input, prints a line "POINTER<tab>VALUE" for each scalar,
// and "POINTER/#<tab>LENGTH" for each array. Fractional numbers have six decimals and no exponent.
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

namespace {

std::string scalar_text(const nlohmann::json& value) {
  if (value.is_null()) return "";
  if (value.is_number_float()) return fmt::format("{:.6f}", value.get<double>());
  std::string text = value.is_string() ? value.get<std::string>() : value.dump();
  const auto is_control = [](unsigned char character) { return character < ' '; };
  std::ranges::replace_if(text, is_control, ' ');
  return text;
}

void print_flat(const std::string& pointer, const nlohmann::json& value) {
  if (value.is_primitive()) return fmt::print("{}\t{}\n", pointer, scalar_text(value));
  if (value.is_array()) fmt::print("{}/#\t{}\n", pointer, value.size());
  for (const auto& member : value.items()) print_flat(pointer + "/" + member.key(), member.value());
}

}  // namespace

int main() try {
  print_flat("", nlohmann::json::parse(stdin));
  return EXIT_SUCCESS;
} catch (const std::exception& error) {
  std::fprintf(stderr, "mndiag-flatten-json: %s\n", error.what());
  return EXIT_FAILURE;
}
