#include "orchestrator/run/fleet.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "results/model/text.hpp"

namespace mndiag::run {
namespace {

constexpr os::Seconds tick_interval(0.05);

Problem dropped_out(std::string_view cause, const transport::Access& access) {
  Problem problem = transport::unreachable("", access.transport);
  problem.message = cause;
  return problem;
}

// Running out half-way would look like the hosts' fault.
void require_descriptors(std::size_t hosts) {
  const std::size_t needed = 4 * hosts + 24;
  if (const std::size_t left = os::descriptors_left(); left < needed) {
    throw CannotProceed(Stage::launch,
                        fmt::format("the head needs {} more open files for {}, and its limit leaves {}",
                                    needed, count_of(hosts, "host"), left),
                        "Raise the hard limit (ulimit -Hn), or test fewer hosts at a time.");
  }
}

// The head keeps every record, so an agent may send only so many.
bool is_flood(std::size_t record_bytes, os::Seconds elapsed) {
  return static_cast<double>(record_bytes) > (4 << 20) + elapsed.count() * (16 << 10);
}

}  // namespace

Fleet::Fleet(os::EventLoop& loop, const std::vector<std::string>& hosts, const transport::Access& access,
             os::Seconds stall)
    : loop_(loop), access_(access), stall_(stall), connecting_(hosts.size()) {
  require_descriptors(hosts.size());
  transport::prepare_hosts(hosts, access);
  // Key exchanges share the head's processors.
  connect_deadline_ = os::from_now(stall + os::Seconds(2 + 0.05 * static_cast<double>(hosts.size())));
  sigcont_timer_.set(os::from_now(stall + os::Seconds(1)));
  for (const auto& name : hosts) {
    agents_.emplace_back().name = name;
    start_agent(agents_.size() - 1);
  }
  last_tick_ = last_renewal_ = os::Clock::now();
  has_leases_ = true;  // An agent's first lease runs before it has answered.
}

void Fleet::start_agent(std::size_t host) {
  Agent& agent = agents_[host];
  const std::string first_lease =
      fmt::format("{:.1f}", os::Seconds(connect_deadline_ - os::Clock::now()).count());
  agent.command =
      transport::start_mndiag_on(agent.name, {"agent", "--lease", first_lease}, access_, connect_deadline_);
  agent.channel.emplace(
      loop_, agent.command->take_socket(), [this, host](std::string_view line) { receive(host, line); },
      [this, host](const std::string& reason) { on_end(host, reason); });
}

std::vector<Problem> Fleet::problems() const {
  std::vector<Problem> problems;
  for (const auto& agent : agents_) {
    if (agent.problem) problems.push_back(*agent.problem);
  }
  return problems;
}

bool Fleet::has_faltered(std::size_t host) const {
  const auto& last = agents_.at(host).last_faltered;
  return last && os::Clock::now() - *last < 2 * stall_;
}

void Fleet::connect() {
  wait_until([&] { return connecting_ == 0; }, connect_deadline_);
  require_leases();
  has_leases_ = std::ranges::count(agents_, State::up, &Agent::state) > 0;
  for (std::size_t host = 0; host < size(); ++host) {
    if (agents_[host].state != State::connecting) continue;
    drop(host, transport::unreachable(agents_[host].command->logged_in()
                                          ? "the login worked, but mndiag did not answer in time"
                                          : "no answer in time",
                                      access_.transport));
  }
}

void Fleet::send(std::size_t host, const transport::ToAgent& message) {
  if (is_up(host)) agents_[host].channel->send(transport::encode_to_agent(message));
}

void Fleet::broadcast(const transport::ToAgent& message) {
  const std::string line = transport::encode_to_agent(message);
  for (auto& agent : agents_) {
    if (agent.state == State::up) agent.channel->send(line);
  }
}

void Fleet::collect(const std::function<std::optional<transport::ToAgent>(std::size_t)>& question,
                    os::Seconds patience, TakeAnswer take) {
  // However the wait ends, nothing may refer to the caller's answers afterwards.
  const std::unique_ptr<Fleet, void (*)(Fleet*)> forget(this, [](Fleet* fleet) {
    for (auto& agent : fleet->agents_) agent.owes_answer = false;
    fleet->take_answer_ = nullptr;
  });
  take_answer_ = std::move(take);
  owed_answers_ = 0;
  for (std::size_t host = 0; host < size(); ++host) {
    const auto message = is_up(host) ? question(host) : std::nullopt;
    if (!message) continue;
    agents_[host].owes_answer = true;
    ++owed_answers_;
    send(host, *message);
  }
  wait_until([&] { return owed_answers_ == 0; }, os::from_now(patience));
}

std::vector<transport::message::Reply> Fleet::query(std::string_view topic,
                                                    const std::vector<std::optional<std::string>>& questions,
                                                    os::Seconds patience) {
  const int id = ++queries_;
  std::vector<transport::message::Reply> replies(size());
  collect(
      [&](std::size_t host) -> std::optional<transport::ToAgent> {
        if (!questions.at(host)) return std::nullopt;
        return transport::message::Query{id, std::string(topic), *questions[host]};
      },
      patience,
      [&](std::size_t host, transport::FromAgent& message) {
        auto* reply = std::get_if<transport::message::Reply>(&message);
        if (reply == nullptr || reply->id != id) return false;
        replies[host] = std::move(*reply);
        return true;
      });
  for (std::size_t host = 0; host < size(); ++host) {
    if (replies[host].id == id || !questions[host]) continue;
    replies[host].error =
        problem(host) ? problem(host)->message : fmt::format("no answer within {:.0f} s", patience.count());
  }
  return replies;
}

bool Fleet::wait_until(const std::function<bool()>& done, os::Clock::time_point deadline) {
  while (!done()) {
    if (os::Clock::now() >= deadline) return false;
    loop_.run_once(
        std::min<os::Seconds>(tick_interval - (os::Clock::now() - last_tick_), deadline - os::Clock::now()));
    require_leases();
    if (os::Clock::now() - last_tick_ >= tick_interval) tick();
  }
  return true;
}

// When the head has not renewed the leases, the agents leave, and that is not to be held against their hosts.
void Fleet::require_leases() {
  const os::Seconds lapse = os::Clock::now() - last_renewal_;
  if (lapse <= stall_ || !std::exchange(has_leases_, false)) return;
  const Problem problem{
      Stage::connection, "",
      fmt::format("the head was held up for {:.0f} s, so the hosts gave up", lapse.count()),
      "Find out what held it up, such as Ctrl-Z or a stalled disk, and run the command again."};
  for (std::size_t host = 0; host < size(); ++host) drop(host, problem);
  leases_end_ = os::from_now(os::Seconds(0.5));
  throw CannotProceed(std::vector{problem});
}

void Fleet::tick() {
  const auto now = os::Clock::now();
  // Time in which the coordinator itself was held up says nothing about the hosts.
  const auto gap = now - std::exchange(last_tick_, now);
  const auto blind_time = gap > os::Seconds(0.5) ? gap : os::Clock::duration(0);
  for (std::size_t host = 0; host < size(); ++host) {
    Agent& agent = agents_[host];
    if (agent.state == State::connecting && agent.retry_at && now >= *agent.retry_at) {
      agent.retry_at.reset();
      start_agent(host);
    }
    agent.last_heard = std::min(agent.last_heard + blind_time, now);
    if (agent.state != State::up) continue;
    if (now - agent.last_heard > std::max(os::Seconds(2), stall_ / 4)) agent.last_faltered = now;
    if (now - agent.last_heard < stall_) continue;
    leases_end_ = os::from_now(os::Seconds(1));
    drop(host, dropped_out(fmt::format("its agent was silent for {:.0f} s", stall_.count()), access_));
  }
  // A thousand renewals a second are enough work for the head.
  const os::Seconds renewal_interval(std::max(0.4, static_cast<double>(size()) / 1000));
  if (now - last_renewal_ > std::min(stall_ / 8, renewal_interval)) {
    last_renewal_ = now;
    sigcont_timer_.set(os::from_now(stall_ + os::Seconds(1)));
    broadcast(transport::message::Renew{stall_.count()});
  }
  if (on_tick) on_tick();
}

void Fleet::greet(std::size_t host, std::string_view line) {
  constexpr std::size_t max_preamble_bytes = std::size_t{1} << 20U;
  Agent& agent = agents_[host];
  if (!contains(line, transport::message::Hello::tag)) {
    agent.preamble_bytes += line.size() + 1;
    if (agent.preamble_bytes > max_preamble_bytes)
      drop(host, transport::not_started("over 1 MiB of other output came instead"));
    return;
  }
  if (const auto problem =
          transport::other_version(std::get<transport::message::Hello>(transport::decode_from_agent(line))))
    return drop(host, *problem);
  agent.state = State::up;
  --connecting_;
  send(host, transport::message::Renew{stall_.count()});
}

void Fleet::receive(std::size_t host, std::string_view line) {
  Agent& agent = agents_[host];
  agent.last_heard = os::Clock::now();
  transport::FromAgent message;
  try {
    if (agent.state == State::connecting) return greet(host, line);
    message = transport::decode_from_agent(line);
  } catch (const std::exception& error) {
    return on_end(host, fmt::format("it sent something unintelligible ({})", printable(error.what())));
  }
  if (std::holds_alternative<Record>(message) &&
      is_flood(agent.record_bytes += line.size(), agent.last_heard - start_))
    return on_end(host, "it sent a flood of records");
  if (const auto* farewell = std::get_if<transport::message::GaveUp>(&message))
    return drop(host, dropped_out(printable(farewell->reason), access_));
  if (agent.owes_answer && take_answer_(host, message)) {
    agent.owes_answer = false;
    --owed_answers_;
  } else if (on_message && !std::holds_alternative<transport::message::Alive>(message)) {
    on_message(host, message);
  }
}

void Fleet::on_end(std::size_t host, const std::string& reason) {
  Agent& agent = agents_[host];
  if (agent.state == State::connecting) {
    Problem problem = reason.empty() ? agent.command->why_ended() : transport::not_started(reason);
    if (!agent.command->was_turned_away() || os::from_now(os::Seconds(2)) > connect_deadline_)
      return drop(host, std::move(problem));
    agent.retry_at =
        os::from_now(os::Seconds(0.2 + 0.05 * static_cast<double>(host % 16)));  // Not all at once.
    return;
  }
  if (auto failure = reason.empty() && agent.state == State::up ? agent.command->own_failure() : std::nullopt)
    return drop(host, std::move(*failure));
  drop(host, dropped_out(reason.empty() ? "the connection to its agent closed"
                                        : "its agent was cut off, because " + reason,
                         access_));
}

void Fleet::drop(std::size_t host, Problem problem) {
  Agent& agent = agents_[host];
  const State was = std::exchange(agent.state, State::gone);
  if (was == State::gone) return;
  problem.host = agent.name;
  agent.problem = std::move(problem);
  agent.channel->close();
  if (std::exchange(agent.owes_answer, false)) --owed_answers_;
  if (was == State::connecting) --connecting_;
  if (was == State::up && on_lost && os::Clock::now() - last_renewal_ <= stall_) on_lost(host);
}

}  // namespace mndiag::run
