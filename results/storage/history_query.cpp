#include "results/storage/history_query.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "results/baselines/baseline.hpp"
#include "results/baselines/series.hpp"
#include "results/model/text.hpp"
#include "results/storage/history.hpp"

namespace mndiag::storage {
namespace {

template <class Field>
void read_column(const SqlValue& column, Field& field) {
  if constexpr (detail::is_instance<Field, std::optional>) {
    if (!column.is_null()) read_column(column, field.emplace());
  } else if constexpr (std::is_same_v<Field, std::string>) {
    field = column.text();
  } else {
    field = static_cast<Field>(column.integer());
  }
}

// Each statement has the subject, the start and the limit as ?1 to ?3, and these tables:
//   recent  the entries in the window, which `place` sorts by time
//   final   the verdicts without those of runs that a sweep or an isolation has summed up
//   mine    the subject's rows of `devices`
class HistoryReader {
 public:
  HistoryReader(Database& database, const HistoryQuery& query) : database_(database), query_(query) {}

  rendering::HistoryView read() {
    rendering::HistoryView view;
    if (query_.subject.empty()) {
      view.runs = select<rendering::PastRun>(
          "SELECT id, kind, ended, workload, backend, drill, status, failure_stage, hosts FROM recent "
          "WHERE id = occasion OR occasion NOT IN (SELECT id FROM entries) ORDER BY place DESC LIMIT ?3");
    } else if (const char* column = column_of_gpu()) {
      view.gpu = query_.subject;
      column_ = column;
    } else {
      view.host = query_.subject;
    }
    if (!view.gpu) {
      view.hosts = tallies();
      view.diagnoses = select<rendering::PastDiagnosis>(
          "SELECT job, time, host, responsible, domain, xid, summary FROM diagnoses "
          "WHERE (?1 = '' OR host = ?1) AND time >= ?2 ORDER BY time DESC LIMIT ?3");
    }
    if (!query_.subject.empty()) {
      view.verdicts = verdicts(view.gpu.has_value());
      view.gpus = stays();
      view.trends = trends();
    }
    view.findings = findings();
    view.decay = decay();
    view.repeat_offenders = offenders();
    return view;
  }

 private:
  std::vector<SqlRow> rows(const std::string& statement) {
    return database_.query(statement_with_tables(statement), {query_.subject, query_.since, query_.limit});
  }

  [[nodiscard]] std::string statement_with_tables(const std::string& statement) const {
    return fmt::format(
        "WITH recent AS (SELECT *, ended || printf('%020d', rowid) AS place FROM entries WHERE ended >= ?2), "
        "final AS (SELECT v.* FROM verdicts v JOIN entries ON id = entry WHERE id = occasion OR NOT EXISTS "
        "(SELECT 1 FROM verdicts WHERE entry = occasion AND host = v.host)), "
        "mine AS (SELECT * FROM devices WHERE {} = ?1), every_parameter AS (SELECT ?3) {}",
        column_, statement);
  }

  // The columns are the item's fields, in their order.
  template <class Item>
  std::vector<Item> select(const std::string& statement) {
    std::vector<Item> items;
    for (const auto& row : rows(statement)) {
      std::size_t column = 0;
      std::apply([&](auto&... field) { (read_column(row.at(column++), field), ...); },
                 items.emplace_back().fields());
    }
    return items;
  }

  // Hosts too are often called gpu-something.
  const char* column_of_gpu() {
    for (const char* column : {"uuid", "serial COLLATE NOCASE"}) {
      if (!rows(fmt::format("SELECT 1 FROM devices WHERE {} = ?1 LIMIT 1", column)).empty()) return column;
    }
    return nullptr;
  }

  // SQLite takes the bare columns of a group from the row that has its max().
  std::vector<rendering::HostTally> tallies() {
    return select<rendering::HostTally>(fmt::format(
        "SELECT host, sum(v.status = 'Pass'), sum(v.status = 'Fail'), sum(v.status = 'Skip'), v.status, "
        "ended, "
        "max(place) FROM final v JOIN recent ON id = entry WHERE {} NOT drill AND v.status NOT NULL "
        "GROUP BY host ORDER BY host",
        query_.subject.empty() ? "" : "host = ?1 AND"));
  }

  std::vector<rendering::PastVerdict> verdicts(bool of_gpu) {
    return select<rendering::PastVerdict>(fmt::format(
        "SELECT entry, ended, workload, backend, drill, host, {}, v.status, suspect, reason_code, reason "
        "FROM {} v JOIN recent ON recent.id = entry WHERE {} = ?1 ORDER BY place DESC LIMIT ?3",
        of_gpu ? "v.id" : "NULL", of_gpu ? "devices" : "final", column_));
  }

  // Also where the host's GPUs have been before and since.
  std::vector<rendering::GpuStay> stays() {
    return select<rendering::GpuStay>(
        "SELECT uuid, max(serial), max(model), host, d.id, min(ended), max(ended), sum(blamed AND NOT drill) "
        "FROM devices d JOIN recent ON recent.id = entry "
        "WHERE backend = 'cuda' AND uuid IN (SELECT uuid FROM mine WHERE uuid != '') "
        "GROUP BY uuid, host, d.id ORDER BY uuid, min(place)");
  }

  // A host's figure is that of its slowest device.
  std::vector<rendering::Trend> trends() {
    std::vector<rendering::Trend> all;
    std::optional<std::int64_t> quantity;
    for (const auto& row :
         rows("SELECT q.id, name, unit, ended, CASE WHEN is_time THEN max(value) ELSE min(value) END FROM "
              "mine "
              "JOIN figures f ON f.entry = mine.entry AND f.host = mine.host AND f.device = mine.id "
              "JOIN recent ON recent.id = f.entry JOIN quantities q ON q.id = quantity "
              "GROUP BY q.id, place ORDER BY name, q.id, place")) {
      if (std::exchange(quantity, row[0].integer()) != row[0].integer())
        all.push_back({row[1].text(), row[2].text()});
      all.back().values.push_back(row[4].real());
      all.back().time = row[3].text();
    }
    for (auto& trend : all) {
      auto& values = trend.values;
      values.erase(values.begin(), values.end() - std::min<std::ptrdiff_t>(std::ssize(values), query_.limit));
      if (values.size() < 2) continue;
      trend.earlier_median = baselines::distribution_of({values.begin(), values.end() - 1}).p50;
      if (*trend.earlier_median > 0) trend.change_percent = 100 * (values.back() / *trend.earlier_median - 1);
    }
    return all;
  }

  // Without drills, and without those of runs that something larger has summed up.
  std::vector<rendering::PastFinding> findings() {
    return select<rendering::PastFinding>(
        fmt::format("SELECT entry, ended, backend, host, device, uuid, serial, code, severity, scope, xid, "
                    "message FROM findings "
                    "JOIN recent ON id = entry WHERE (?1 = '' OR {} = ?1) AND code LIKE '{}' AND NOT drill "
                    "AND (id = occasion OR occasion NOT IN (SELECT id FROM entries)) ORDER BY place DESC, "
                    "findings.rowid LIMIT ?3",
                    column_, query_.code ? name_of(*query_.code) : "%"));
  }

  // A GPU is followed from host to host. A collective's figure is the whole job's, and says nothing of one
  // device.
  std::vector<rendering::Decay> decay() {
    std::vector<rendering::Decay> found;
    const auto all = rows(
        fmt::format("SELECT f.host, device, uuid, serial, name, unit, ended, value, is_time, backend, uuid "
                    "|| ' ' || quantity AS series "
                    "FROM {} d JOIN figures f ON f.entry = d.entry AND f.host = d.host AND f.device = d.id "
                    "JOIN recent ON recent.id = f.entry JOIN quantities q ON q.id = quantity "
                    "WHERE conditions NOT LIKE '%|busbw|%' AND name NOT LIKE 'allreduce%' AND uuid != '' "
                    "ORDER BY series, place",
                    query_.subject.empty() ? "devices" : "mine"));
    std::vector<double> values;
    for (auto row = all.begin(); row != all.end(); ++row) {
      const SqlRow& last = *row;
      values.push_back(last[7].real());
      if (row + 1 != all.end() && row[1][10].text() == last[10].text()) continue;
      const double least_speed =
          1 - baselines::default_tolerance(named<Backend>(last[9].text()).value_or(Backend::cuda));
      if (auto trend = decay_in(std::exchange(values, {}), last[8].integer() != 0, least_speed)) {
        trend->quantity = last[4].text();
        trend->unit = last[5].text();
        trend->time = last[6].text();
        found.push_back(
            {last[0].text(), static_cast<int>(last[1].integer()), last[2].text(), last[3].text(), *trend});
      }
    }
    return found;
  }

  // The last of three or more values is well below the first half's median.
  [[nodiscard]] std::optional<rendering::Trend> decay_in(std::vector<double> values, bool is_time,
                                                         double least_speed) const {
    if (values.size() < 3) return std::nullopt;
    const double earlier =
        baselines::distribution_of({values.begin(), values.begin() + std::ssize(values) / 2}).p50;
    const double now = values.back();
    if (earlier <= 0 || (is_time ? earlier / now : now / earlier) >= least_speed) return std::nullopt;
    values.erase(values.begin(), values.end() - std::min<std::ptrdiff_t>(std::ssize(values), query_.limit));
    return rendering::Trend{
        .values = std::move(values), .earlier_median = earlier, .change_percent = 100 * (now / earlier - 1)};
  }

  // One sweep, one triage, or one run with its isolation, counts once.
  std::vector<rendering::RepeatOffender> offenders() {
    return select<rendering::RepeatOffender>(
        "SELECT host, uuid, count(DISTINCT occasion) AS failures, ended, reason, max(place) AS last FROM ("
        "  SELECT host, NULL AS uuid, lower(host) AS part, occasion, ended, reason, place"
        "  FROM verdicts v JOIN recent ON id = entry"
        "  WHERE v.status = 'Fail' AND NOT drill AND (?1 = '' OR host = ?1)"
        "  UNION ALL SELECT host, NULL, lower(host), 'job ' || job, time, summary, time FROM diagnoses"
        "  WHERE responsible AND time >= ?2 AND (?1 = '' OR host = ?1)"
        "  UNION ALL SELECT host, uuid, 'gpu ' || uuid, occasion, ended, reason, place"
        "  FROM devices JOIN recent ON recent.id = entry WHERE blamed AND NOT drill AND backend = 'cuda'"
        "  AND uuid != '' AND (?1 = '' OR uuid IN (SELECT uuid FROM mine))"
        ") GROUP BY part HAVING failures > 1 ORDER BY failures DESC, last DESC");
  }

  Database& database_;
  const HistoryQuery& query_;
  const char* column_ = "host";
};

}  // namespace

rendering::HistoryView look_up_history(const std::filesystem::path& state_dir, const HistoryQuery& query) {
  if (std::error_code error; !std::filesystem::exists(state_dir, error) && !error) {
    return {.host = query.subject.empty() ? std::nullopt : std::optional(query.subject),
            .notices = {fmt::format("There is no folder {}.", state_dir.string())}};
  }
  History history(state_dir);
  std::vector<std::string> notices = history.read_folders();
  rendering::HistoryView view = HistoryReader(history.database(), query).read();
  view.notices = std::move(notices);
  return view;
}

}  // namespace mndiag::storage
