// Runs kubectl, so that mndiag depends on no version of the API's clients, nor on how a site logs in.
#pragma once

#include <string>
#include <vector>

#include "results/model/failure.hpp"
#include "results/model/json.hpp"

namespace mndiag::kubernetes {

struct KubectlCall {
  std::vector<std::string> arguments;
  std::string name_space;  // Empty for kubectl's own.
  std::string input;
  bool is_cleanup = false;  // It goes on after an interruption.

  [[nodiscard]] std::vector<std::string> command() const;
};

// Returns its standard output. Throws CannotProceed with kubectl_problem(), `executable` without kubectl, or
// `signal`. Every function of this folder that calls kubectl throws likewise.
std::string ask_kubectl(const KubectlCall& call);
// The same with `--output json`. A `get` that finds no server is tried twice more.
Json kubectl_json(KubectlCall call);

// What it means that kubectl has ended with these words.
Problem kubectl_problem(std::string_view complaint);

// The member at a JSON pointer. Null, or empty, if there is none.
const Json& member_at(const Json& object, std::string_view pointer);
std::string text_at(const Json& object, std::string_view pointer);
// Of a pod or a node.
const Json& condition_of(const Json& object, std::string_view type);

}  // namespace mndiag::kubernetes
