#pragma once

#include <functional>
#include <string>
#include <vector>

namespace mndiag::cli {

// One option or positional argument of a command.
struct Option {
  enum class Kind { flag, single, repeatable, argument, arguments };

  Kind kind = Kind::flag;
  std::string names;  // As "-r,--run"; for an argument, its name in the usage line.
  std::string type;   // What the help calls the value. FILE and DIR are completed as such.
  std::string help;
  // Stores a value, or throws a usage failure. A flag gets "true" or "false".
  std::function<void(const std::string&)> take;
  bool required = false;

  [[nodiscard]] bool is_positional() const { return kind == Kind::argument || kind == Kind::arguments; }
  // Without the dashes.
  [[nodiscard]] std::string long_name() const;
};

// What a command accepts. The parser, the help, the configuration file and the shell's completion all read
// this. The variables must outlive it, and keep their values unless the user gives others.
class Options {
 public:
  void flag(std::string names, bool& value, std::string help);
  void text(std::string names, std::string type, std::string& value, std::string help);
  // In a configuration file it is an array, or a table for values of the form KEY=VALUE.
  void repeatable(std::string names, std::string type, std::vector<std::string>& values, std::string help);
  void number(std::string names, std::string type, double& value, double least, double most,
              std::string help);
  void integer(std::string names, std::string type, int& value, int least, int most, std::string help);
  // These take units too, as in 10m. The first is for up to 60 days.
  void seconds(std::string names, double& value, std::string help, double least = 1);
  void days(std::string names, int& value, std::string help);
  void argument(std::string name, std::string& value, std::string help, bool required = true);
  void arguments(std::string name, std::vector<std::string>& values, std::string help, bool required = true);
  // One that was declared for another command.
  void adopt(Option option) { all_.push_back(std::move(option)); }

  [[nodiscard]] const std::vector<Option>& all() const { return all_; }

 private:
  std::vector<Option> all_;
};

}  // namespace mndiag::cli
