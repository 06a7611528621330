#include "sources/files/file_ledger.h"

#include <algorithm>

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include "data/columns/arrow_types.h"
#include "data/columns/row_hashes.h"
#include "exec/batch_ops.h"
#include "formats/text/text_values.h"
#include "sources/columns.h"
#include "sources/files/released_list.h"
#include "sources/offset.h"

namespace floeline::sources {
namespace {

constexpr std::array<std::string_view, 4> kTakeStatuses = {"current", "former", "withdrawn", "gone"};

Take::Status status_named(std::string_view name) {
  const auto* found = std::ranges::find(kTakeStatuses, name);
  if (found == kTakeStatuses.end()) {
    throw Error(ErrorKind::Corrupt, "A file in the ledger has the status '{}'", printable(name));
  }
  return static_cast<Take::Status>(found - kTakeStatuses.begin());
}

/// An entry's columns. A path need not be valid text.
std::vector<iceberg::Field> entry_columns() {
  return iceberg::parse_type(fmt::format("struct<{}: long, version: long, path: binary, begin: long, size: long, "
                                         "modified_ns: long, etag: string, inode: long, hash: string, schema_id: long, "
                                         "status: string, revision: long>",
                                         formats::kTakeColumn))
      .fields;
}

std::vector<iceberg::Field> ledger_columns() {
  std::vector<iceberg::Field> columns = entry_columns();
  columns.push_back({.name = data::kRowHashesColumn, .type = iceberg::parse_type("list<long>")});
  return columns;
}

std::vector<iceberg::Value> entry_of(const Take& take) {
  return {take.number,
          take.version,
          take.path,
          take.begin,
          take.size,
          take.modified_ns,
          take.etag,
          static_cast<std::int64_t>(take.inode),
          take.hash,
          take.schema_id ? iceberg::Value(std::int64_t{*take.schema_id}) : iceberg::Value(),
          std::string(kTakeStatuses.at(std::to_underlying(take.status))),
          take.revision + 1};
}

/// `rows` have an entry's columns, in their order, and then its batch. Those without a status hold row hashes.
void append_takes(const arrow::RecordBatch& rows, std::vector<Take>& takes) {
  const std::vector<exec::Array>& columns = rows.columns();
  for (std::int64_t row = 0; row < rows.num_rows(); ++row) {
    const auto number = [&](int column) { return static_cast<const arrow::Int64Array&>(*columns[column]).Value(row); };
    const auto text = [&](int column) { return static_cast<const arrow::BinaryArray&>(*columns[column]).GetView(row); };
    if (columns[10]->IsNull(row)) {
      continue;
    }
    takes.push_back({.number = number(0),
                     .version = number(1),
                     .path = std::string(text(2)),
                     .begin = number(3),
                     .size = number(4),
                     .modified_ns = number(5),
                     .etag = std::string(text(6)),
                     .inode = static_cast<std::uint64_t>(number(7)),
                     .hash = std::string(text(8)),
                     .schema_id = columns[9]->IsNull(row) ? std::nullopt : std::optional(static_cast<int>(number(9))),
                     .status = status_named(text(10)),
                     .batch = number(12),
                     .revision = number(11)});
  }
}

Json json_of_take(const Take& take) {
  return {take.number,      take.version, take.path,  take.begin, take.size,
          take.modified_ns, take.etag,    take.inode, take.hash,  kTakeStatuses.at(std::to_underlying(take.status))};
}

Take take_from_json(const Json& json) {
  return {.number = json.at(0),
          .version = json.at(1),
          .path = json.at(2),
          .begin = json.at(3),
          .size = json.at(4),
          .modified_ns = json.at(5),
          .etag = json.at(6),
          .inode = json.at(7),
          .hash = json.at(8),
          .status = status_named(json.at(9).get<std::string>())};
}

std::string serialize_note(const LedgerNote& note, const std::string& pipeline, const std::string& source) {
  return dump_json({{"pipeline", pipeline},
                    {"source", source},
                    {"next-take", note.next_take},
                    {"columns", columns_to_json(note.columns)},
                    {"format", note.format},
                    {"has-other-rows", note.has_other_rows},
                    {"gone", note.gone},
                    {"rows-given", note.rows_given}});
}

LedgerNote parse_note(const Json& json) {
  return {.next_take = json.at("next-take"),
          .columns = columns_from_json(json.at("columns")),
          .format = json.at("format"),
          .has_other_rows = json.at("has-other-rows"),
          .gone = json.at("gone"),
          .rows_given = json.at("rows-given")};
}

}  // namespace

FilesOffset FilesOffset::parse(const commit::Offset* offset) {
  const auto of_journal = [](const Json& json) { return FilesOffset{.journal = json.at(kKey)}; };
  const auto of_list = [](const Json& json) { return FilesOffset{.released_list = json.at(kReleasedKey)}; };
  const auto of_takes = [](const Json& json) {
    std::ranges::for_each(json.at(kTakesKey), take_from_json);
    return FilesOffset{.few_takes = dump_json(json.at(kTakesKey))};
  };
  return parse_offset(offset, kKey, of_journal)
      .or_else([&] { return parse_offset(offset, kTakesKey, of_takes); })
      .or_else([&] { return parse_offset(offset, kReleasedKey, of_list); })
      .value_or(FilesOffset{});
}

commit::Offset FilesOffset::stored() const {
  if (!few_takes.empty()) {
    return {dump_json({{kTakesKey, parse_json(few_takes)}})};
  }
  return {dump_json(released_list.empty() ? Json{{kKey, journal}} : Json{{kReleasedKey, released_list}})};
}

FileLedger::FileLedger(ReadContext& reading, const config::TableRef& name, const iceberg::Table& target,
                       const std::string& source, FilesOffset offset)
    : reading_(reading),
      target_(target),
      source_(source),
      offset_(std::move(offset)),
      journal_(reading, name, kLedgerSuffix, source, offset_.journal),
      why_lost_(journal_.why_lost()) {
  if (!journal_.note().empty()) {
    note = parse_note(parse_json(journal_.note()));
  }
  for (const Json& take : offset_.few_takes.empty() ? Json::array() : parse_json(offset_.few_takes)) {
    note.next_take = takes.emplace_back(take_from_json(take)).number + 1;
  }
  if (offset_.released_list.empty()) {
    return;
  }
  try {
    ReleasedList list = ReleasedList::read(target, offset_.released_list);
    note.columns = std::move(list.columns);
    for (std::string& hash : list.hashes) {
      const std::int64_t number = note.next_take++;
      takes.push_back({.number = number,
                       .version = number,
                       .hash = std::move(hash),
                       .status = Take::Status::Former,
                       .edit = Take::Edit::Changed});
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::NotFound && error.kind() != ErrorKind::Corrupt) {
      throw;
    }
    why_lost_ = "its list of the files that it has taken cannot be read: " + error.message();
  }
}

void FileLedger::read() {
  if (why_lost_) {
    throw Error(ErrorKind::Config, "Cannot tell which files {} has taken: {}", target_.name, *why_lost_)
        .with_hint("Restore that. Or take the files all the same, with load --again or run --adopt recompute.");
  }
  if (offset_.journal.batch > 0) {
    read_takes();
  }
  index_takes();
}

void FileLedger::read_takes() {
  const iceberg::Schema schema = journal_.schema();
  std::vector<iceberg::Field> columns;
  for (const iceberg::Field& field : entry_columns()) {
    columns.push_back(*schema.find(field.name));
  }
  columns.push_back(*schema.find(Journal::kBatchColumn));
  const iceberg::Expression is_entry{.op = iceberg::Expression::Op::NotNull, .field_id = schema.find("status")->id};
  const exec::RowSourcePtr rows = journal_.rows(reading_.engine.local(), columns, {{1, note.next_take}}, is_entry);
  takes.reserve(std::min(rows->estimated_rows(), note.next_take) + 1024);
  exec::for_each_batch(*rows, [&](const exec::Batch& batch) { append_takes(*batch, takes); });
  const auto latest_first = [](const Take& take) { return std::tuple(take.number, -take.batch, -take.revision); };
  if (!std::ranges::is_sorted(takes, {}, latest_first)) {
    std::ranges::sort(takes, {}, latest_first);
  }
  takes.erase(std::ranges::unique(takes, {}, &Take::number).begin(), takes.end());
}

void FileLedger::index_takes() {
  // Most files have one take, whose number is their version.
  std::unordered_map<std::int64_t, std::size_t> last_of_grown;
  std::vector<bool> is_last(takes.size());
  for (std::size_t i = 0; i < takes.size(); ++i) {
    Take& take = takes[i];
    if (take.status == Take::Status::Withdrawn) {
      continue;
    }
    is_last[i] = true;
    if (take.version == take.number) {
      continue;
    }
    if (const auto grown = last_of_grown.find(take.version); grown != last_of_grown.end()) {
      take.previous = static_cast<std::int64_t>(grown->second);
    } else if (const auto first = std::ranges::lower_bound(takes, take.version, {}, &Take::number);
               first->number == take.version && first->status != Take::Status::Withdrawn) {
      take.previous = first - takes.begin();
    }
    if (take.previous >= 0) {
      is_last[take.previous] = false;
    }
    last_of_grown[take.version] = i;
  }
  by_path_.reserve(takes.size());
  for (std::size_t i = 0; i < takes.size(); ++i) {
    if (is_last[i]) {
      files_.push_back(i);
    }
    if (is_last[i] && takes[i].has_its_path()) {
      by_path_.emplace(std::hash<std::string_view>()(takes[i].path), i);
    }
  }
}

Take* FileLedger::at(std::string_view path) {
  for (auto [next, end] = by_path_.equal_range(std::hash<std::string_view>()(path)); next != end; ++next) {
    if (takes[next->second].path == path) {
      return &takes[next->second];
    }
  }
  return nullptr;
}

exec::RowSourcePtr FileLedger::row_hashes(engine::Engine& engine, const data::Intervals& numbers) const {
  return journal_.rows(engine, {*journal_.schema().find(data::kRowHashesColumn)}, numbers);
}

data::Intervals FileLedger::forgotten() const {
  if (!target_.metadata || !journal_.is_clean_up_due() ||
      !std::ranges::contains(takes, Take::Status::Withdrawn, &Take::status)) {
    return {};
  }
  std::int64_t oldest_batch = offset_.journal.batch;
  for (const iceberg::Snapshot& snapshot : target_.metadata->snapshots) {
    if (snapshot.summary.contains(commit::kStateKey)) {
      const commit::TableState state = commit::read_state(*target_.metadata, &snapshot);
      const FilesOffset then = FilesOffset::parse(commit::find_offset(state.find(reading_.pipeline), source_));
      oldest_batch = then.journal.batch > 0 ? std::min(oldest_batch, then.journal.batch) : oldest_batch;
    }
  }
  data::Intervals numbers;
  for (const Take& take : takes) {
    if (take.status == Take::Status::Withdrawn && take.edit == Take::Edit::None && take.batch <= oldest_batch) {
      data::append_number(numbers, take.number);
    }
  }
  return numbers;
}

exec::RowSourcePtr FileLedger::entries(bool only_amended) const {
  const std::vector<iceberg::Field> fields = entry_columns();
  const exec::SchemaPtr schema = data::to_arrow(fields);
  std::vector<exec::Batch> batches;
  std::vector<std::vector<iceberg::Value>> columns(fields.size());
  const auto flush = [&] {
    std::vector<exec::Array> arrays;
    for (std::size_t i = 0; i < fields.size(); ++i) {
      arrays.push_back(data::array_of(fields[i].type, std::exchange(columns[i], {})));
    }
    if (arrays.front()->length() > 0) {
      batches.push_back(arrow::RecordBatch::Make(schema, arrays.front()->length(), arrays));
    }
  };
  for (const Take& take : takes) {
    if ((take.edit == Take::Edit::None && offset_.journal.batch > 0) ||
        (only_amended && take.edit != Take::Edit::Amended)) {
      continue;
    }
    for (std::size_t i = 0; iceberg::Value& value : entry_of(take)) {
      columns[i++].push_back(std::move(value));
    }
    if (std::ssize(columns.front()) == reading_.context.tuning.batch_rows) {
      flush();
    }
  }
  flush();
  return exec::rows_of(schema, std::move(batches));
}

FilesOffset FileLedger::prepare(const exec::RowSourcePtr& row_hashes, bool needs_note) {
  constexpr std::size_t kMostTakesInOffset = 4;
  if (!needs_note && !row_hashes && offset_.journal.batch == 0 && takes.size() <= kMostTakesInOffset &&
      std::ranges::all_of(takes, formats::is_utf8, &Take::path)) {
    Json list = Json::array();
    std::ranges::transform(takes, std::back_inserter(list), json_of_take);
    return {.few_takes = dump_json(list)};
  }
  engine::Engine& engine = row_hashes ? reading_.engine : reading_.engine.local();
  std::vector rows = {engine.share(entries(/*only_amended=*/false))};
  if (row_hashes) {
    rows.push_back(row_hashes);
  }
  return {.journal = journal_.prepare(engine, ledger_columns(), rows, serialize_note(note, reading_.pipeline, source_),
                                      forgotten())};
}

void FileLedger::amend() {
  if (offset_.journal.batch > 0 && std::ranges::contains(takes, Take::Edit::Amended, &Take::edit)) {
    journal_.amend(ledger_columns(), entries(/*only_amended=*/true));
  }
}

}  // namespace floeline::sources
