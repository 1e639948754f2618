#include "orchestrator/operations/attribute/rest_api.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "orchestrator/operations/attribute/rest_bodies.hpp"
#include "results/attribution/rendering.hpp"
#include "results/model/text.hpp"
#include "results/rendering/document.hpp"

namespace mndiag::attribution {
namespace {

constexpr const char* openapi_description =
#include "openapi.json.inc"
    ;

struct RestCall {
  Attempts& attempts;
  const RestRequest& request;
  std::string id;

  [[nodiscard]] std::string parameter(const char* name, const char* otherwise = "") const {
    return request.query.contains(name) ? request.query.at(name) : otherwise;
  }
};

RestReply json_reply(int status, const Json& members) {
  Json document{{"format_version", rendering::document_format_version}};
  document.update(members);
  return {status, rendering::document_text(document)};
}

RestReply create_attempt(const RestCall& call) {
  const Json attempt = call.attempts.create(parse_attempt(call.request.body));
  RestReply reply = json_reply(201, attempt);
  reply.headers["Location"] = "/v1/attempts/" + attempt.at("id").get<std::string>();
  return reply;
}

RestReply add_observations(const RestCall& call) {
  Observations observed;
  if (call.request.query.empty()) {
    observed = parse_observations(call.request.body);
  } else {
    observed.logs.push_back(
        checked_observation({call.parameter("source"), call.parameter("host"), call.request.body}));
  }
  return json_reply(200, call.attempts.add(call.id, observed.logs, observed.outcome));
}

RestReply get_attribution(const RestCall& call) {
  const std::string explain = lower_case(call.parameter("explain", "false"));
  if (explain != "true" && explain != "false") throw RestError(400, "'explain' must be true or false");
  Json document = rendering::document_header("attribute");
  document.update(attribution_json(call.attempts.attribution(call.id), explain == "true"));
  return {200, rendering::document_text(document)};
}

RestReply delete_attempt(const RestCall& call) {
  call.attempts.remove(call.id);
  return {204};
}

struct Route {
  std::string_view method;
  std::string_view path;
  std::vector<std::string_view> parameters;
  RestReply (*handle)(const RestCall&);
};

const std::vector<Route>& rest_routes() {
  static const std::vector<Route> routes{
      {"GET",
       "/v1/openapi.json",
       {},
       [](const RestCall&) {
         return RestReply{200, openapi_description};
       }},
      {"GET",
       "/v1/attempts",
       {},
       [](const RestCall& call) {
         return json_reply(200, {{"attempts", call.attempts.list()}});
       }},
      {"POST", "/v1/attempts", {}, create_attempt},
      {"GET",
       "/v1/attempts/{id}",
       {},
       [](const RestCall& call) { return json_reply(200, call.attempts.describe(call.id)); }},
      {"DELETE", "/v1/attempts/{id}", {}, delete_attempt},
      {"POST", "/v1/attempts/{id}/observations", {"source", "host"}, add_observations},
      {"GET", "/v1/attempts/{id}/attribution", {"explain"}, get_attribution}};
  return routes;
}

// The id in the path, which may be empty; nothing if the path is another route's.
std::optional<std::string> match_path(const Route& route, std::string_view path) {
  const auto wanted = words(route.path, "/");
  const auto given = words(path, "/");
  std::string id;
  const auto fits = [&](std::string_view pattern, std::string_view piece) {
    if (pattern == "{id}") id = piece;
    return pattern == "{id}" || pattern == piece;
  };
  return std::ranges::equal(wanted, given, fits) ? std::optional(id) : std::nullopt;
}

const Route* route_of(const RestRequest& request) {
  const auto route = std::ranges::find_if(rest_routes(), [&](const Route& candidate) {
    return candidate.method == request.method && match_path(candidate, request.path);
  });
  return route == rest_routes().end() ? nullptr : &*route;
}

RestReply no_such_route(const RestRequest& request) {
  std::vector<std::string> methods;
  for (const auto& route : rest_routes()) {
    if (match_path(route, request.path)) methods.emplace_back(route.method);
  }
  if (methods.empty())
    return rest_error(404, fmt::format("there is no {}; see /v1/openapi.json", quote(request.path)));
  RestReply reply = rest_error(405, "this path takes only " + join(methods, " and "));
  reply.headers["Allow"] = join(methods, ", ");
  return reply;
}

// The time that it takes tells nothing about the token.
bool bears_token(std::string_view authorization, std::string_view token) {
  const auto parts = words(authorization);
  if (parts.size() != 2 || lower_case(parts[0]) != "bearer") return false;
  volatile std::size_t difference = parts[1].size() ^ token.size();
  for (std::size_t i = 0; i < parts[1].size(); ++i)
    difference = difference | static_cast<unsigned char>(parts[1][i] ^ token[i % token.size()]);
  return difference == 0;
}

}  // namespace

RestReply rest_error(int status, const std::string& message) {
  return json_reply(status, {{"error", {{"status", status}, {"message", message}}}});
}

std::optional<RestReply> RestApi::refusal(const RestRequest& request) const {
  if (!bears_token(request.authorization, token_)) {
    RestReply reply = rest_error(401, "the header 'Authorization: Bearer TOKEN' is missing or wrong");
    reply.headers["WWW-Authenticate"] = "Bearer";
    return reply;
  }
  const Route* route = route_of(request);
  if (route == nullptr) return no_such_route(request);
  for (const auto& parameter : request.query) {
    if (std::ranges::count(route->parameters, parameter.first) == 0)
      return rest_error(400, fmt::format("there is no parameter {} here", quote(parameter.first)));
  }
  return std::nullopt;
}

RestReply RestApi::answer(const RestRequest& request) const try {
  if (auto refused = refusal(request)) return std::move(*refused);
  const Route& route = *route_of(request);
  return route.handle({attempts_, request, *match_path(route, request.path)});
} catch (const RestError& error) {
  return rest_error(error.status, error.what());
} catch (const std::exception& error) {
  return rest_error(500, printable(error.what()));
}

}  // namespace mndiag::attribution
