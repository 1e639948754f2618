// Questions about a host, which change nothing on it, except that `hang` asks a job for its dumps. The agent
// answers each in a process of its own, which may hang or crash without harm.
//
// A question is a struct with MNDIAG_MESSAGE(NAME, ...) and `using Answer = ...`. The file NAME_answer.cpp
// defines `std::string NAME_answer(std::string_view question)`, from JSON to JSON, and the build lists those
// files. An exception becomes the answer's error.
#pragma once

#include <string>

namespace mndiag::agent {

// Reads the question from standard input, and writes a message::Reply to standard output.
int run_answer(const std::string& topic);

}  // namespace mndiag::agent
