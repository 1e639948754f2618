#include "results/storage/history_query.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "results/baselines/series.hpp"
#include "results/model/text.hpp"
#include "results/storage/history.hpp"

namespace mndiag {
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

  HistoryView read() {
    HistoryView view;
    if (query_.subject.empty()) {
      view.runs = select<PastRun>(
          "SELECT id, kind, ended, workload, backend, drill, status, failure_stage, hosts FROM recent "
          "WHERE id = occasion OR occasion NOT IN (SELECT id FROM entries) ORDER BY place DESC LIMIT ?3");
    } else if (subject_is_gpu()) {
      view.gpu = query_.subject;
      column_ = "uuid";
    } else {
      view.host = query_.subject;
    }
    if (!view.gpu) {
      view.hosts = tallies();
      view.diagnoses = select<PastDiagnosis>(
          "SELECT job, time, host, responsible, domain, xid, summary FROM diagnoses "
          "WHERE (?1 = '' OR host = ?1) AND time >= ?2 ORDER BY time DESC LIMIT ?3");
    }
    if (!query_.subject.empty()) {
      view.verdicts = verdicts(view.gpu.has_value());
      view.gpus = stays();
      view.trends = trends();
    }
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
  bool subject_is_gpu() { return !rows("SELECT 1 FROM devices WHERE uuid = ?1 LIMIT 1").empty(); }

  // SQLite takes the bare columns of a group from the row that has its max().
  std::vector<HostTally> tallies() {
    return select<HostTally>(fmt::format(
        "SELECT host, sum(v.status = 'Pass'), sum(v.status = 'Fail'), sum(v.status = 'Skip'), v.status, "
        "ended, "
        "max(place) FROM final v JOIN recent ON id = entry WHERE {} NOT drill AND v.status NOT NULL "
        "GROUP BY host ORDER BY host",
        query_.subject.empty() ? "" : "host = ?1 AND"));
  }

  std::vector<PastVerdict> verdicts(bool of_gpu) {
    return select<PastVerdict>(fmt::format(
        "SELECT entry, ended, workload, backend, drill, host, {}, v.status, suspect, reason_code, reason "
        "FROM {} v JOIN recent ON recent.id = entry WHERE {} = ?1 ORDER BY place DESC LIMIT ?3",
        of_gpu ? "v.id" : "NULL", of_gpu ? "devices" : "final", column_));
  }

  // Also where the host's GPUs have been before and since.
  std::vector<GpuStay> stays() {
    return select<GpuStay>(
        "SELECT uuid, max(serial), max(model), host, d.id, min(ended), max(ended), sum(blamed AND NOT drill) "
        "FROM devices d JOIN recent ON recent.id = entry "
        "WHERE backend = 'cuda' AND uuid IN (SELECT uuid FROM mine WHERE uuid != '') "
        "GROUP BY uuid, host, d.id ORDER BY uuid, min(place)");
  }

  // A host's figure is that of its slowest device.
  std::vector<Trend> trends() {
    std::vector<Trend> all;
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
      trend.earlier_median = distribution_of({values.begin(), values.end() - 1}).p50;
      if (*trend.earlier_median > 0) trend.change_percent = 100 * (values.back() / *trend.earlier_median - 1);
    }
    return all;
  }

  // One sweep, or one run with its isolation, counts once.
  std::vector<RepeatOffender> offenders() {
    return select<RepeatOffender>(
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

HistoryView look_up_history(const std::filesystem::path& state_dir, const HistoryQuery& query) {
  if (std::error_code error; !std::filesystem::exists(state_dir, error) && !error) {
    return {.host = query.subject.empty() ? std::nullopt : std::optional(query.subject),
            .notices = {fmt::format("There is no folder {}.", state_dir.string())}};
  }
  History history(state_dir);
  std::vector<std::string> notices = history.read_folders();
  HistoryView view = HistoryReader(history.database(), query).read();
  view.notices = std::move(notices);
  return view;
}

}  // namespace mndiag
