#include "results/repair/placeholders.hpp"

#include <fmt/format.h>

#include <functional>

#include "results/model/text.hpp"

namespace mndiag::repair {
namespace {

// Each {word} in turn becomes what `value_of` gives. Other braces, as in a shell's ${name}, are left alone.
std::string substituted(const std::string& text,
                        const std::function<std::string(const std::string&)>& value_of) {
  std::string result;
  std::size_t done = 0;
  for (std::size_t open = 0; (open = text.find('{', open)) != std::string::npos; ++open) {
    const std::size_t close = text.find_first_not_of("abcdefghijklmnopqrstuvwxyz_", open + 1);
    if (close == std::string::npos || close == open + 1 || text[close] != '}' ||
        (open > 0 && text[open - 1] == '$'))
      continue;
    result += text.substr(done, open - done) + value_of(text.substr(open + 1, close - open - 1));
    done = close + 1;
  }
  return result + text.substr(done);
}

}  // namespace

Dictionary placeholder_values(const Repair& repair) {
  const HostFault& fault = repair.fault;
  return {{"id", repair.id},
          {"host", fault.host},
          {"action", remedy_word(repair.remedy)},
          {"source", std::string(name_of(fault.kind().source))},
          {"code", fault.kind().code ? std::string(name_of(*fault.kind().code)) : ""},
          {"xid", fault.kind().xid ? std::to_string(*fault.kind().xid) : ""},
          {"gpu", join(fault.gpus, ",")},
          {"device", fault.device},
          {"service", fault.service}};
}

std::vector<std::string> with_known_placeholders(std::vector<std::string> arguments) {
  const Dictionary known = placeholder_values({});
  for (const auto& argument : arguments) {
    substituted(argument, [&](const std::string& name) {
      if (known.contains(name)) return name;
      std::vector<std::string> names;
      for (const auto& entry : known) names.push_back("{" + entry.first + "}");
      throw_usage(
          fmt::format("{} is unknown; the placeholders are {}", quote("{" + name + "}"), join(names, ", ")));
    });
  }
  return arguments;
}

std::string unfilled_placeholder(const std::vector<std::string>& arguments, const Dictionary& values) {
  std::string unfilled;
  for (const auto& argument : arguments) {
    // An empty Xid or code can misdirect no command.
    substituted(argument, [&](const std::string& name) {
      if (values.at(name).empty() && name != "xid" && name != "code") unfilled = name;
      return name;
    });
  }
  return unfilled;
}

std::vector<std::string> fill_placeholders(std::vector<std::string> arguments, const Dictionary& values) {
  for (auto& argument : arguments)
    argument = substituted(argument, [&](const std::string& name) { return values.at(name); });
  return arguments;
}

}  // namespace mndiag::repair
