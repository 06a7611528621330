#include "lifecycle/erasure/row_search.h"

#include <algorithm>
#include <mutex>

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include "base/error.h"
#include "base/text.h"
#include "config/columns.h"
#include "data/columns/arrow_types.h"
#include "data/columns/conformed_rows.h"
#include "data/columns/value_ranges.h"
#include "data/scan/table_scan.h"
#include "exec/batch_ops.h"
#include "exec/reshape.h"
#include "iceberg/manifests/manifest_list.h"
#include "iceberg/manifests/manifest_reader.h"
#include "maintenance/file_stage.h"
#include "pipeline/environment.h"
#include "sql/analysis/columns_read.h"

namespace floeline::lifecycle {
namespace {

using iceberg::DataFile;
using iceberg::Expression;
using iceberg::LiveFile;
using iceberg::PositionSet;

/// Bounds are cut after 16 characters, and the last of an upper one is raised.
constexpr std::size_t kBytesInBound = 15;

const sql::RelationName kStored{.name = "floeline_stored"};

std::string either(std::vector<std::string> conditions) {
  conditions.emplace_back("false");
  return fmt::format("coalesce(({}), false)", join(conditions, ") OR ("));
}

void add_field_ids(const Expression& filter, std::set<iceberg::FieldId>& ids) {
  if (filter.field_id != 0) {
    ids.insert(filter.field_id);
  }
  std::ranges::for_each(filter.children, [&](const Expression& child) { add_field_ids(child, ids); });
}

bool is_equality_delete(const DataFile& file) { return file.content == iceberg::FileContent::EqualityDeletes; }

}  // namespace

exec::RowSourcePtr keep_result(const Context& context, sql::Session& session, const std::string& select) {
  const std::shared_ptr<engine::Engine> engine = pipeline::engine_in_process(context);
  return engine->keep("Searching", engine->query(session, select, std::nullopt));
}

std::string column_list(std::span<const std::string> names) {
  return join(std::vector(std::from_range, names | std::views::transform(sql::quote_identifier)));
}

void for_each_entry(const Context& context, const iceberg::Table& table, std::vector<iceberg::FieldId> stats,
                    const std::function<void(const std::string&, const iceberg::ManifestEntry&)>& visit) {
  std::map<std::string, iceberg::ManifestFile> by_path;
  for (const iceberg::Snapshot& snapshot : table.metadata->snapshots) {
    for (iceberg::ManifestFile& manifest : iceberg::read_manifest_list(context, table, &snapshot)) {
      by_path.try_emplace(manifest.path, manifest);
    }
  }
  const std::vector manifests(std::from_range, std::views::values(by_path));
  const iceberg::StatsSelection selection{.ids = std::move(stats)};
  maintenance::run_file_stage(
      context, table, "Reading manifests", manifests.size(), [&](std::size_t i) { return &manifests[i].path; },
      [&](std::size_t i) {
        iceberg::ManifestReader reader(context, table, manifests[i], selection);
        while (const iceberg::ManifestEntry* entry = reader.next()) {
          visit(manifests[i].path, *entry);
        }
      });
}

RowSearch::RowSearch(const Context& context, sql::Session& session, Criteria criteria)
    : context_(context), session_(session), criteria_(std::move(criteria)) {}

void RowSearch::add_predicate(std::vector<Expression>& filters) {
  const sql::Query query(session_,
                         fmt::format("SELECT 1 FROM {} WHERE ({}\n)", kStored.to_sql(), *criteria_.predicate));
  try {
    session_.describe(query.text());
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Config) {
      throw;
    }
    return;
  }
  conditions_.emplace_back(*criteria_.predicate + "\n", true);
  filters.push_back(query.filter_on(kStored, schema_));
  field_ids_.insert_range(config::field_ids(schema_, sql::columns_read(query, schema_)));
}

void RowSearch::add_match(const Match& match, std::vector<Expression>& filters) {
  std::vector<iceberg::Field> fields;
  for (const std::string& name : match.columns) {
    if (schema_.find_ignoring_case(name) == nullptr) {
      return;
    }
    fields.push_back(*schema_.find_ignoring_case(name));
  }
  std::vector<iceberg::Field> named = fields;
  std::vector<std::string> tests;
  for (std::size_t i = 0; i < fields.size(); ++i) {
    named[i] = {.name = match.values->schema()->field(static_cast<int>(i))->name(), .type = fields[i].type};
    tests.push_back(fmt::format("wanted.{} IS NOT DISTINCT FROM {}.{}", sql::quote_identifier(named[i].name),
                                kStored.to_sql(), sql::quote_identifier(fields[i].name)));
    field_ids_.insert(fields[i].id);
  }
  // A value that the table cannot hold is in none of its rows.
  const exec::RowSourcePtr values = data::conformed_rows(match.values, named, table_.name, data::Misfits::AreLeftOut);
  relations_.emplace_back(sql::RelationName{.name = fmt::format("floeline_wanted_{}", relations_.size())}, values);
  conditions_.emplace_back(
      fmt::format("EXISTS (FROM {} AS wanted WHERE {})", relations_.back().first.to_sql(), join(tests, " AND ")),
      match.takes_live_rows);
  std::vector<Expression> terms;
  for (int i = 0; const iceberg::Field& field : fields) {
    const exec::RowSourcePtr column = exec::select_columns(values, {i++});
    if (!iceberg::has_ordered_values(field.type)) {
      continue;
    }
    terms.push_back(
        pipeline::engine_in_process(context_)->ranges(column, {&field.type.id, 1}).front().covering(field.id));
    exec::for_each_batch(*column, [&](const exec::Batch& batch) {
      for (std::int64_t row = 0; match.takes_live_rows && row < batch->num_rows(); ++row) {
        if (batch->column(0)->IsValid(row)) {
          bounds_.emplace(
              field.id, iceberg::to_bytes(field.type, data::value_at(*batch->column(0), row)).substr(0, kBytesInBound));
        }
      }
    });
  }
  filters.push_back(Expression::all_of(std::move(terms)));
}

void RowSearch::prepare() {
  schema_ = table_.metadata->schema();
  std::ranges::for_each(schema_.fields, [](iceberg::Field& field) { field.required = false; });
  if (criteria_.mentions) {
    field_ids_.insert(schema_.fields[config::column_index(schema_, criteria_.text_column, "text", table_.name)].id);
    return;
  }
  session_.bind(kStored, exec::rows_of(data::to_arrow(schema_.fields), {}));
  std::vector<Expression> filters;
  if (criteria_.predicate) {
    add_predicate(filters);
  }
  for (const Match& match : criteria_.matches) {
    add_match(match, filters);
  }
  filter_ = Expression::any_of(std::move(filters));
  add_field_ids(filter_, field_ids_);
}

bool RowSearch::shows_value(const DataFile& file) const {
  const auto is_value = [&](iceberg::FieldId id, const std::optional<std::string>& bound) {
    return bound && (criteria_.mentions ? criteria_.mentions->are_in(*bound)
                                        : bounds_.contains({id, bound->substr(0, kBytesInBound)}));
  };
  return std::ranges::any_of(file.stats, [&](const iceberg::ColumnStats& stats) {
    return is_value(stats.field_id, stats.lower_bound) || is_value(stats.field_id, stats.upper_bound);
  });
}

void RowSearch::read_files(const std::vector<DataFile>& files) {
  iceberg::Schema read = schema_;
  read.fields.push_back(iceberg::metadata_column(iceberg::kPositionId));
  arrow::FieldVector named = data::to_arrow(schema_.fields)->fields();
  named.insert(named.end(),
               {arrow::field("floeline_position", arrow::int64()), arrow::field("floeline_file", arrow::int64())});
  std::vector<exec::RowSourcePtr> scans;
  for (const DataFile& file : files) {
    const exec::Batch number =
        arrow::RecordBatch::Make(arrow::schema({named.back()}), 1, {exec::int64_array({std::ssize(scans)})});
    scans.push_back(
        exec::rearrange(std::make_shared<data::TableScan>(context_, table_, read, std::vector<LiveFile>{{.file = file}},
                                                          data::ScanOptions{.filter = filter_}),
                        arrow::schema(named), exec::leading_columns(named.size()), number));
  }
  const exec::RowSourcePtr rows = exec::concatenate(arrow::schema(named), std::move(scans));
  const auto note = [&](const exec::Batch& batch, std::int64_t row, bool is_taken) {
    const DataFile& file = files[exec::int64_values(batch->column(0))[row]];
    Found& found = found_.try_emplace(file.path, file).first->second;
    const std::span position = exec::int64_values(batch->column(1)).subspan(row, 1);
    found.all.add(position);
    found.taken.add(position.first(is_taken ? 1 : 0));
  };
  if (criteria_.mentions) {
    const int last = static_cast<int>(named.size()) - 1;
    exec::for_each_batch(
        *exec::select_columns(rows, {last, last - 1, rows->schema()->GetFieldIndex(criteria_.text_column)}),
        [&](const exec::Batch& batch) {
          for (std::int64_t row = 0; row < batch->num_rows(); ++row) {
            if (criteria_.mentions->are_in(static_cast<const arrow::BinaryArray&>(*batch->column(2)).GetView(row))) {
              note(batch, row, true);
            }
          }
        });
    return;
  }
  session_.bind(kStored, rows);
  std::ranges::for_each(relations_, [&](const auto& relation) { session_.bind(relation.first, relation.second); });
  std::vector<std::string> taking;
  for (const auto& [condition, takes_live_rows] : conditions_) {
    taking.push_back(takes_live_rows ? condition : "false");
  }
  exec::BatchStream stream =
      session_.query(fmt::format("SELECT floeline_file, floeline_position, {} FROM {} WHERE {}", either(taking),
                                 kStored.to_sql(), either({std::from_range, std::views::keys(conditions_)})));
  while (const exec::Batch batch = stream()) {
    for (std::int64_t row = 0; row < batch->num_rows(); ++row) {
      note(batch, row, static_cast<const arrow::BooleanArray&>(*batch->column(2)).Value(row));
    }
  }
}

void RowSearch::search(const iceberg::Table& table) {
  const bool is_first = !std::exchange(table_, table).metadata;
  if (is_first) {
    prepare();
  }
  std::mutex mutex;
  std::set<std::string> every_path;
  std::vector<DataFile> unread;
  for_each_entry(
      context_, table, searched_fields(), [&](const std::string& /*manifest*/, const iceberg::ManifestEntry& entry) {
        const DataFile& file = entry.file;
        if (entry.status == iceberg::EntryStatus::Deleted || file.content == iceberg::FileContent::PositionDeletes) {
          return;
        }
        const bool may_match = applies() && iceberg::might_match(filter_, [&](iceberg::FieldId id) {
                                 return file.range_of(*schema_.find(id));
                               });
        const std::scoped_lock lock(mutex);
        if (criteria_.takes_all_former_rows) {
          every_path.insert(file.path);
        }
        if (may_match && searched_.insert(file.path).second) {
          unread.emplace_back(file).drop_stats();
        }
      });
  if (!unread.empty()) {
    std::ranges::sort(unread, {}, &DataFile::path);
    read_files(unread);
  }
  set_against_main(every_path);
}

void RowSearch::set_against_main(const std::set<std::string>& every_path) {
  const iceberg::TableMetadata& metadata = *table_.metadata;
  if (found_.empty() && every_path.empty()) {
    return;
  }
  std::vector<LiveFile> live = iceberg::plan_scan(context_, table_, metadata.head(), metadata.schema());
  std::set<std::string> former = every_path;
  for (auto& [path, found] : found_) {
    former.insert(path);
    found.removed = found.surviving = {};
  }
  const data::FileReader reader(context_, table_, schema_);
  for (const LiveFile& one : live) {
    former.erase(one.file.path);
    const auto found = found_.find(one.file.path);
    if (criteria_.takes_all_former_rows && !one.deletes.empty()) {
      tainted_.insert(one.file.path);
    }
    if (found == found_.end()) {
      continue;
    }
    Found& rows = found->second;
    const std::shared_ptr<const PositionSet> deleted = data::DeletedRows(context_, table_, reader, {&one, 1}).of(0);
    rows.surviving = rows.all;
    rows.surviving -= *deleted;
    if (!criteria_.keeps_live_rows) {
      rows.removed = rows.taken;
      rows.removed -= *deleted;
      rows.surviving -= rows.removed;
    }
    if (rows.surviving.size() < rows.all.size()) {
      tainted_.insert(one.file.path);
    }
  }
  tainted_.merge(former);
  choose_files(std::move(live));
}

void RowSearch::choose_files(std::vector<LiveFile> live) {
  const auto is_tainted = [&](const auto& deletes) {
    return is_equality_delete(*deletes) && tainted_.contains(deletes->path);
  };
  std::map<std::string, const DataFile*> spent;
  std::set<std::string> needed;
  to_rewrite_.clear();
  for (LiveFile& one : live) {
    const bool is_rewritten = tainted_.contains(one.file.path) || std::ranges::any_of(one.deletes, is_tainted);
    for (const auto& deletes : one.deletes) {
      is_rewritten ? void(spent.emplace(deletes->identity(), deletes.get())) : void(needed.insert(deletes->identity()));
    }
    if (is_rewritten) {
      to_rewrite_.push_back(std::move(one));
    }
  }
  spent_deletes_.clear();
  for (const auto& [identity, file] : spent) {
    if (!needed.contains(identity)) {
      spent_deletes_.push_back(*file);
    }
  }
  // A tainted equality delete may apply to no file any more.
  std::vector<iceberg::ManifestFile> manifests = iceberg::read_manifest_list(context_, table_, table_.metadata->head());
  std::erase_if(manifests, [](const auto& manifest) { return manifest.content != iceberg::ManifestContent::Deletes; });
  spent_deletes_.append_range(iceberg::collect_from_live_files<DataFile>(
      context_, table_, manifests, {}, [&](const DataFile& file, auto& dangling) {
        if (is_tainted(&file) && !spent.contains(file.identity())) {
          dangling.push_back(file);
        }
      }));
}

const PositionSet* RowSearch::removed_from(std::string_view path) const {
  const auto found = found_.find(path);
  return found == found_.end() || found->second.removed.empty() ? nullptr : &found->second.removed;
}

std::int64_t RowSearch::removed_count() const {
  return std::ranges::fold_left(std::views::values(found_), std::int64_t{0},
                                [](std::int64_t sum, const Found& found) { return sum + found.removed.size(); });
}

exec::RowSourcePtr RowSearch::rows_at(PositionSet Found::* positions) const {
  std::vector<LiveFile> files;
  data::ScanOptions options;
  for (const auto& [path, found] : found_) {
    if (!(found.*positions).empty() && !is_equality_delete(found.file)) {
      files.push_back({.file = found.file});
      options.found.push_back({.positions = std::make_shared<PositionSet>(found.*positions)});
    }
  }
  return pipeline::engine_in_process(context_)->keep(
      "Reading rows",
      std::make_shared<data::TableScan>(context_, table_, schema_, std::move(files), std::move(options)));
}

exec::RowSourcePtr RowSearch::found_rows() const { return rows_at(&Found::all); }

exec::RowSourcePtr RowSearch::surviving_rows() const { return rows_at(&Found::surviving); }

}  // namespace floeline::lifecycle
