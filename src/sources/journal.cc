#include "sources/journal.h"

#include <ranges>

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <nlohmann/json.hpp>

#include "commit/publisher.h"
#include "data/columns/arrow_types.h"
#include "data/columns/conformed_rows.h"
#include "exec/batch_ops.h"
#include "exec/reshape.h"
#include "formats/files.h"
#include "iceberg/types/schema_evolution.h"
#include "maintenance/automatic.h"

namespace floeline::sources {
namespace {

using iceberg::Expression;

constexpr const char* kJournalVersion = "1";
/// A hash of the pipeline's and the source's names.
constexpr const char* kWriterColumn = "_floeline_writer";
constexpr std::int64_t kBatchesBetweenCleanUps = 32;

/// They come first, so that they have statistics however wide the table is.
std::vector<iceberg::Field> own_journal_columns() {
  const iceberg::Type number{.id = iceberg::TypeId::Long};
  return {{.name = kWriterColumn, .type = number},
          {.name = Journal::kBatchColumn, .type = number},
          {.name = formats::kTakeColumn, .type = number},
          {.name = kNoteColumn, .type = {.id = iceberg::TypeId::String}}};
}

iceberg::TableDefinition journal_definition(int format_version) {
  iceberg::TableDefinition definition{.schema = {.fields = own_journal_columns()},
                                      .properties = {{kJournalProperty, kJournalVersion},
                                                     {"write.merge.mode", "copy-on-write"},
                                                     {"write.parquet.compression-codec", "zstd"}},
                                      .format_version = format_version};
  iceberg::FieldId last_id = 0;
  iceberg::assign_fresh_ids(definition.schema.fields, last_id);
  return definition;
}

iceberg::Schema journal_schema_with(const iceberg::TableMetadata& metadata, std::span<const iceberg::Field> columns) {
  iceberg::Evolution evolution =
      iceberg::evolve(metadata.schema(), columns, metadata.last_column_id, metadata.format_version);
  if (!evolution.changes.empty()) {
    evolution.schema.id = std::ranges::max(metadata.schemas, {}, &iceberg::Schema::id).id + 1;
  }
  return std::move(evolution.schema);
}

}  // namespace

void to_json(Json& json, const JournalOffset& offset) {
  json = {{"table-uuid", offset.table_uuid}, {"batch", offset.batch}, {"parent", offset.parent}};
}

void from_json(const Json& json, JournalOffset& offset) {
  offset = {.table_uuid = json.at("table-uuid"), .batch = json.at("batch"), .parent = json.at("parent")};
}

Journal::Journal(ReadContext& reading, config::TableRef target, std::string_view suffix, const std::string& source,
                 JournalOffset offset)
    : reading_(reading),
      name_(std::move(target)),
      writer_(fmt::format("{}/{}", reading.pipeline, source)),
      writer_key_(static_cast<std::int64_t>(fingerprint(writer_).low)),
      offset_(std::move(offset)) {
  name_.name.table += suffix;
  if (std::optional<iceberg::Table> found = reading.catalogs.of(name_).find(name_.name)) {
    if (found->metadata->property(kJournalProperty, "") != kJournalVersion) {
      throw Error(ErrorKind::Config,
                  "Floeline keeps its own rows in {}, but that is another table or a later release's", name())
          .with_hint("Rename that table, or use the release that wrote it.");
    }
    table_ = std::move(*found);
    exists_ = true;
  }
  if (offset_.batch > 0 && (!exists_ || table_.metadata->uuid != offset_.table_uuid)) {
    why_lost_ = fmt::format("the table {}, which goes with it, was dropped or does not have that name", name());
  } else if (exists_) {
    find_batches();
  }
}

Journal::~Journal() = default;

iceberg::Schema Journal::schema() const { return exists_ ? table_.metadata->schema() : iceberg::Schema{}; }

void Journal::find_batches() {
  const iceberg::Schema read{.fields = {column(kWriterColumn), column(kBatchColumn), column(kNoteColumn)}};
  const Expression filter = Expression::all_of({data::covering({{writer_key_, writer_key_}}, read.fields[0].id),
                                                data::covering({{offset_.batch, INT64_MAX}}, read.fields[1].id),
                                                {.op = Expression::Op::NotNull, .field_id = read.fields[2].id}});
  const auto visit = [&](const exec::Batch& rows) {
    const auto& notes = static_cast<const arrow::StringArray&>(*rows->column(2));
    const std::span writers = exec::int64_values(rows->column(0));
    const std::span batches = exec::int64_values(rows->column(1));
    for (std::int64_t row = 0; row < rows->num_rows(); ++row) {
      if (notes.IsValid(row) && writers[row] == writer_key_) {
        last_batch_ = std::max(last_batch_, batches[row]);
        note_ = batches[row] == offset_.batch ? notes.GetString(row) : std::move(note_);
      }
    }
  };
  exec::for_each_batch(*reading_.engine.local().scan(table_, table_.metadata->head(), read, filter, std::nullopt),
                       visit);
  if (offset_.batch > 0 && note_.empty()) {
    why_lost_ = fmt::format("the table {}, which goes with it, no longer holds batch {}", name(), offset_.batch);
  }
}

exec::RowSourcePtr Journal::rows(engine::Engine& engine, std::vector<iceberg::Field> columns,
                                 const data::Intervals& takes, const Expression& filter,
                                 const std::optional<engine::KeyMatch>& match) const {
  if (offset_.batch == 0 || takes.empty()) {
    return exec::rows_of(data::to_arrow(columns), {});
  }
  const auto wanted = static_cast<int>(columns.size());
  std::vector<std::pair<int, data::Intervals>> tests;
  std::vector terms = {filter};
  const auto require = [&](std::string_view name, const data::Intervals& values) {
    if (!std::ranges::contains(columns, name, &iceberg::Field::name)) {
      columns.push_back(column(name));
    }
    const auto found = std::ranges::find(columns, name, &iceberg::Field::name);
    tests.emplace_back(static_cast<int>(found - columns.begin()), values);
    terms.push_back(data::covering(values, found->id));
  };
  require(kWriterColumn, {{writer_key_, writer_key_}});
  require(kBatchColumn, {{0, offset_.parent}, {offset_.batch, offset_.batch}});
  require(formats::kTakeColumn, takes);
  const exec::RowSourcePtr all = engine.scan(table_, table_.metadata->head(), {.fields = std::move(columns)},
                                             Expression::all_of(std::move(terms)), match);
  return exec::first_columns(data::rows_within(all, std::move(tests)), wanted);
}

void Journal::begin(engine::Engine& engine, std::span<const iceberg::Field> columns, std::int64_t expected_rows,
                    int format_version) {
  if (!exists_) {
    // Two sources that both find no table must not each create their own.
    iceberg::Table& prepared = reading_.state_of<iceberg::Table>("table " + name());
    if (!prepared.metadata) {
      catalog::Catalog& catalog = reading_.catalogs.of(name_);
      iceberg::TableDefinition definition = journal_definition(format_version);
      maintenance::make_self_maintaining(definition, catalog.abilities(name_.name));
      prepared = catalog.prepare(name_.name, definition);
    }
    table_ = prepared;
  }
  next_schema_ = journal_schema_with(*table_.metadata, columns);
  additions_ = engine.new_changes(table_, next_schema_, {}, expected_rows, nullptr);
}

void Journal::add(const exec::RowSourcePtr& rows, std::int64_t batch) {
  const exec::Batch constants =
      arrow::RecordBatch::Make(arrow::schema({{kWriterColumn, arrow::int64()}, {kBatchColumn, arrow::int64()}}), 1,
                               {exec::int64_array({writer_key_}), exec::int64_array({batch})});
  additions_->add(data::conformed_rows(exec::with_constants(rows, constants), next_schema_.fields, name()));
}

void Journal::remove_later(std::string_view column, const data::Intervals& values) {
  std::vector<std::int64_t> numbers;
  for (const auto& [first, last] : values) {
    numbers.append_range(std::views::iota(first, last + 1));
  }
  if (numbers.empty()) {
    return;
  }
  const iceberg::Field* field = next_schema_.find(column);
  const std::vector places = {0, static_cast<int>(field - next_schema_.fields.data())};
  const exec::Batch keys = arrow::RecordBatch::Make(
      arrow::schema({{kWriterColumn, arrow::int64()}, {field->name, arrow::int64()}}), std::ssize(numbers),
      {exec::int64_array(std::vector(numbers.size(), writer_key_)), exec::int64_array(numbers)});
  // Rows that do not count do no harm, so too many to remove may stay, but not those of a batch that would count later.
  std::optional<data::Region> region =
      reading_.engine.local().region(exec::rows_of(keys->schema(), {keys}), places, {});
  ensure(region || column != kBatchColumn, "the numbers of abandoned batches fit in memory");
  if (region) {
    region->bounds = data::covering(values, field->id);
    removals_.regions.push_back(std::move(*region));
  }
}

JournalOffset Journal::prepare(engine::Engine& engine, std::span<const iceberg::Field> columns,
                               std::span<const exec::RowSourcePtr> rows, const std::string& note,
                               const data::Intervals& forgotten, int format_version) {
  begin(engine, columns, rows.empty() ? 0 : rows.front()->estimated_rows(), format_version);
  const exec::Batch noted =
      arrow::RecordBatch::Make(arrow::schema({{kNoteColumn, arrow::utf8()}}), 1, {exec::repeated_string(note, 1)});
  add(engine.share(exec::rows_of(noted->schema(), {noted})), next_batch());
  for (const exec::RowSourcePtr& some : rows) {
    add(some, next_batch());
  }
  // The batches after the offset's may yet be published by a run that is under way. Those just before it cannot.
  remove_later(kBatchColumn, {{offset_.parent + 1, std::max(offset_.parent, offset_.batch - 1)}});
  remove_later(formats::kTakeColumn, forgotten);
  return {.table_uuid = table_.metadata->uuid, .batch = next_batch(), .parent = offset_.batch};
}

iceberg::FileChanges Journal::removals_from(const iceberg::Table& table) const {
  if (removals_.is_empty()) {
    return {};
  }
  const std::unique_ptr<engine::Changes> none =
      reading_.engine.local().new_changes(table, next_schema_, {.compared = {0}}, 0, nullptr);
  none->finish();
  none->merge(table, table.metadata->head(), removals_);
  return none->write();
}

bool Journal::commit() {
  if (!additions_) {
    return has_committed_.value_or(true);
  }
  additions_->finish();
  additions_->merge(table_, nullptr, {});
  const iceberg::FileChanges added = std::exchange(additions_, nullptr)->write();
  const auto propose = [&](const iceberg::Table& table) {
    commit::Proposal proposal{.files = removals_from(table),
                              .state = commit::read_state(*table.metadata, table.metadata->head())};
    proposal.files.added.append_range(added.added);
    // The publisher sees by this that another run has taken the batch's number.
    proposal.state.pipelines[writer_] = {.run_id = reading_.run_id};
    return proposal;
  };
  commit::Participant participant{.catalog = &reading_.catalogs.of(name_),
                                  .name = name_.name,
                                  .table = table_,
                                  .is_new = !exists_,
                                  .schema = next_schema_,
                                  .uses_branch = false,
                                  .propose = propose};
  has_committed_ = commit::publish(reading_.context, {.pipeline = writer_, .id = reading_.run_id}, {&participant, 1});
  committed_ = participant.table;
  return *has_committed_;
}

void Journal::amend(std::span<const iceberg::Field> columns, const exec::RowSourcePtr& rows) {
  begin(reading_.engine.local(), columns, rows->estimated_rows(), table_.metadata->format_version);
  add(rows, offset_.batch);
  std::ignore = commit();
}

bool Journal::is_clean_up_due() const { return next_batch() % kBatchesBetweenCleanUps == 0; }

void Journal::maintain_if_due() {
  constexpr std::int64_t kLongestRunMs = 86'400'000;
  if (has_committed_ == true) {
    maintenance::maintain_own_table(reading_.context, {&reading_.catalogs.of(name_), name_.name, committed_},
                                    kLongestRunMs);
  }
}

}  // namespace floeline::sources
