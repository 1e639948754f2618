#include "orchestrator/operations/attribute/http_server.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <microhttpd.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <condition_variable>

#include "orchestrator/operations/attribute/request_body.hpp"
#include "orchestrator/system/signals.hpp"
#include "results/model/failure.hpp"
#include "results/model/text.hpp"

namespace mndiag::attribution {
namespace {

// Each connection has a thread. Only a request whose headers are accepted takes one of the turns, so clients
// without the token hold up nobody; where they are too many, the oldest goes.
constexpr std::ptrdiff_t requests_at_once = 32;
constexpr std::ptrdiff_t most_strangers = 256;
constexpr unsigned most_connections = 900;

int socket_of(MHD_Connection* connection) {
  return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

std::string header_of(MHD_Connection* connection, const char* name) {
  const char* value = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
  return value == nullptr ? "" : value;
}

Dictionary query_of(MHD_Connection* connection) {
  const auto add = [](void* query, MHD_ValueKind, const char* name, std::size_t name_size, const char* value,
                      std::size_t value_size) {
    static_cast<Dictionary*>(query)->emplace(std::string(name, name_size),
                                             value == nullptr ? "" : std::string(value, value_size));
    return MHD_YES;
  };
  Dictionary query;
  MHD_get_connection_values_n(connection, MHD_GET_ARGUMENT_KIND, add, &query);
  query.erase("");  // As in "?&a=b".
  return query;
}

MHD_Result send_reply(MHD_Connection* connection, RestReply reply) {
  const std::unique_ptr<MHD_Response, decltype(&MHD_destroy_response)> response(
      MHD_create_response_from_buffer(reply.body.size(), reply.body.data(), MHD_RESPMEM_MUST_COPY),
      MHD_destroy_response);
  if (!response) return MHD_NO;
  if (!reply.body.empty()) reply.headers["Content-Type"] = "application/json";
  reply.headers["Connection"] = "close";
  for (const auto& [name, value] : reply.headers)
    MHD_add_response_header(response.get(), name.c_str(), value.c_str());
  return MHD_queue_response(connection, reply.status, response.get());
}

// Closing with unread input resets the connection, and the client would never see why it was refused.
void discard_input(int socket) {
  shutdown(socket, SHUT_WR);
  std::array<char, 65536> unread{};
  for (const auto deadline = os::from_now(os::Seconds(2));
       os::Clock::now() < deadline && os::interruption() == 0;) {
    pollfd input{socket, POLLIN, 0};
    if (poll(&input, 1, 100) > 0 && recv(socket, unread.data(), unread.size(), MSG_DONTWAIT) <= 0) return;
  }
}

}  // namespace

class HttpServer::Clients {
 public:
  Clients(const os::Descriptor& listener, const RestApi& api, const RestLimits& limits)
      : api_(api), limits_(limits), daemon_(start(listener), MHD_stop_daemon) {
    if (!daemon_)
      throw CannotProceed(Stage::launch, "the REST service could not start its threads",
                          "Check the limits on open files, processes and memory (ulimit -a).");
  }

  void drop_late() {
    const std::scoped_lock lock(mutex_);
    for (const auto& [socket, exchange] : exchanges_) {
      if (os::Clock::now() > exchange.deadline) shutdown(socket, SHUT_RDWR);
    }
  }

 private:
  // Its connection's thread owns it, except that the first two members are under the mutex.
  struct Exchange {
    os::Clock::time_point deadline;
    std::optional<os::Clock::time_point> stranger_since;  // Until it is let in or dropped.
    bool has_turn = false;
    RestRequest request;
    std::optional<RequestBody> body;  // Once the headers are accepted.
  };

  // Unless it is lenient, version 1 empties a parameter that has a bare %, as in slurm-%j.out.
  MHD_Daemon* start(const os::Descriptor& listener) {
    return MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC, 0,
                            nullptr, nullptr, on_request, this, MHD_OPTION_LISTEN_SOCKET,
                            fcntl(listener.get(), F_DUPFD_CLOEXEC, 0),                      //
                            MHD_OPTION_CONNECTION_LIMIT, most_connections,                  //
                            MHD_OPTION_NOTIFY_COMPLETED, on_completed, this,                //
                            MHD_OPTION_CONNECTION_MEMORY_LIMIT, 16 * limits_.header_bytes,  //
                            MHD_OPTION_STRICT_FOR_CLIENT, -1,                               //
                            MHD_OPTION_NOTIFY_CONNECTION, on_connection, this, MHD_OPTION_END);
  }

  // The socket is still open when its end is announced.
  static void on_connection(void* self, MHD_Connection* connection, void** /*context*/,
                            MHD_ConnectionNotificationCode event) noexcept {
    auto& clients = *static_cast<Clients*>(self);
    const int socket = socket_of(connection);
    if (event == MHD_CONNECTION_NOTIFY_STARTED) return clients.admit(socket);
    const std::scoped_lock lock(clients.mutex_);
    clients.exchanges_.erase(socket);
  }

  void admit(int socket) {
    const std::scoped_lock lock(mutex_);
    exchanges_[socket] = {os::from_now(limits_.header_time), os::Clock::now()};
    const auto arrival = [](const auto& entry) {
      return entry.second.stranger_since.value_or(os::Clock::time_point::max());
    };
    if (std::ranges::count_if(exchanges_, [](const auto& entry) {
          return entry.second.stranger_since.has_value();
        }) <= most_strangers)
      return;
    auto& [oldest, exchange] = *std::ranges::min_element(exchanges_, {}, arrival);
    exchange.stranger_since.reset();
    shutdown(oldest, SHUT_RDWR);
  }

  void await_turn(Exchange& exchange) {
    std::unique_lock lock(mutex_);
    exchange.stranger_since.reset();
    exchange.deadline = os::Clock::time_point::max();
    turn_ended_.wait(lock, [this] { return turns_taken_ < requests_at_once; });
    ++turns_taken_;
    exchange.has_turn = true;
  }

  void end_turn(Exchange& exchange) {
    if (!std::exchange(exchange.has_turn, false)) return;
    exchange.body.reset();
    const std::scoped_lock lock(mutex_);
    --turns_taken_;
    turn_ended_.notify_one();
  }

  // On the connection's own thread, however its request ends.
  static void on_completed(void* self, MHD_Connection* connection, void** context,
                           MHD_RequestTerminationCode /*why*/) noexcept {
    if (*context != nullptr) static_cast<Clients*>(self)->end_turn(*static_cast<Exchange*>(*context));
    discard_input(socket_of(connection));
  }

  // Called for the headers, for each piece of the body, and then for its end.
  static MHD_Result on_request(void* self, MHD_Connection* connection, const char* path, const char* method,
                               const char* /*version*/, const char* piece, std::size_t* piece_size,
                               void** context) noexcept try {
    auto& clients = *static_cast<Clients*>(self);
    std::optional<RestReply> reply;
    if (auto* exchange = static_cast<Exchange*>(*context); exchange == nullptr) {
      *context = exchange = &clients.allow(socket_of(connection), clients.limits_.body_time);
      exchange->request = {method, path, query_of(connection), header_of(connection, "Authorization")};
      reply = clients.reply_to_headers(connection, *exchange);
      if (!reply) {
        clients.await_turn(*exchange);
        clients.allow(socket_of(connection), clients.limits_.body_time);
      }
    } else if (!exchange->body) {
      return MHD_NO;  // Its refusal was dropped, as the server is stopping.
    } else if (*piece_size != 0) {
      exchange->body->add({piece, std::exchange(*piece_size, 0)});
    } else {
      clients.allow(socket_of(connection), std::chrono::hours(1));
      reply = clients.reply_to_body(*exchange);
    }
    if (!reply) return MHD_YES;
    clients.allow(socket_of(connection), clients.limits_.body_time);
    return send_reply(connection, std::move(*reply));
  } catch (const std::exception&) {
    return MHD_NO;
  }

  Exchange& allow(int socket, os::Seconds time) {
    const std::scoped_lock lock(mutex_);
    Exchange& exchange = exchanges_[socket];
    exchange.deadline = os::from_now(time);
    return exchange;
  }

  // Nothing, for a request whose body is worth reading.
  std::optional<RestReply> reply_to_headers(MHD_Connection* connection, Exchange& exchange) const try {
    if (MHD_get_connection_info(connection, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE)->header_size >
        limits_.header_bytes)
      throw RestError(400, fmt::format("a request's headers may have {} KiB", limits_.header_bytes >> 10U));
    if (auto refused = api_.refusal(exchange.request)) return refused;
    const bool has_body = exchange.request.method == "POST";
    exchange.body.emplace(!has_body ? BodyHeaders{}
                                    : BodyHeaders{header_of(connection, "Content-Type"),
                                                  header_of(connection, "Content-Encoding"),
                                                  header_of(connection, "Content-Length")},
                          limits_.request_bytes);
    return std::nullopt;
  } catch (const RestError& error) {
    return rest_error(error.status, error.what());
  }

  RestReply reply_to_body(Exchange& exchange) const try {
    exchange.request.body = exchange.body->take();
    return api_.answer(std::exchange(exchange.request, {}));
  } catch (const RestError& error) {
    return rest_error(error.status, error.what());
  }

  const RestApi& api_;
  RestLimits limits_;
  std::mutex mutex_;
  std::condition_variable turn_ended_;
  std::ptrdiff_t turns_taken_ = 0;
  std::map<int, Exchange> exchanges_;                               // By socket.
  std::unique_ptr<MHD_Daemon, decltype(&MHD_stop_daemon)> daemon_;  // Last, as its threads use the rest.
};

HttpServer::HttpServer(const os::Descriptor& listener, const RestApi& api, const RestLimits& limits)
    : clients_(std::make_unique<Clients>(listener, api, limits)) {}

HttpServer::~HttpServer() = default;

void HttpServer::drop_late_clients() { clients_->drop_late(); }

}  // namespace mndiag::attribution
