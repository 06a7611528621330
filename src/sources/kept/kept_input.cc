#include "sources/kept/kept_input.h"

#include <algorithm>

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "data/columns/arrow_types.h"
#include "data/columns/retyped_rows.h"
#include "exec/batch_ops.h"
#include "exec/reshape.h"
#include "formats/json/name_index.h"
#include "iceberg/types/schema_evolution.h"
#include "sources/columns.h"
#include "sources/kept/kept_columns.h"
#include "sources/kept/kept_rows.h"
#include "sources/offset.h"

namespace floeline::sources {
namespace {

using iceberg::Field;

/// What the source is told of the target: it adds rows to a log, whatever the target does with its result.
std::shared_ptr<TargetInfo> as_keeping(const TargetInfo& target) {
  auto own = std::make_shared<TargetInfo>(target);
  own->mode.applies_changes = own->mode.keeps_versions = false;
  own->keeping.emplace();
  return own;
}

class KeptInput final : public VersionedInput {
 public:
  KeptInput(ReadContext& reading, const Source& source, const TargetInfoPtr& target)
      : VersionedInput(source, target, {.reads_rows = true}),
        reading_(reading),
        keeper_(as_keeping(*target)),
        inner_(source.open(reading, keeper_, use)) {}

  bool can_give_again() const override { return inner_->can_give_again(); }
  bool can_replay(const std::string& origin) const override { return inner_->can_replay(origin); }
  std::vector<std::string> origins_read_again() const override { return inner_->origins_read_again(); }

  std::optional<std::string> why_cannot_continue(const commit::Offset* stored) const override {
    const KeptRows& kept = kept_at(stored);
    if (stored != nullptr && lacks_rows(kept) && !(inner_->can_give_again() && target_->mode.replaces_rows)) {
      return fmt::format("the query needs all that {} has given, and that was not kept whole", name());
    }
    return kept.journal().why_lost().or_else([&] { return inner_->why_cannot_continue(stored); });
  }

  bool could_own(const commit::Offset& other) const override {
    return parse_json(other.json).contains(KeptRows::kKey) || inner_->could_own(other);
  }

  std::string adoption_choices() const override {
    if (!is_stream()) {
      return "";
    }
    std::string choices;
    if (target_->mode.replaces_rows) {
      choices = fmt::format("\n  --adopt recompute  makes it from the records that {} still holds", name());
    }
    return choices + (kept_ && would_lose_rows(*kept_)
                          ? "\nTo keep the rows that it has, say write: upsert or append first."
                          : inner_->adoption_choices());
  }

  std::optional<commit::Offset> adopt(std::string_view place, const commit::Offset* stored) const override {
    const KeptRows& kept = kept_at(stored);
    return inner_->adopt(place, stored).transform([&](const commit::Offset& offset) {
      return kept.journal().why_lost() || would_lose_rows(kept) ? offset : kept.joined_to(offset);
    });
  }

  bool can_start_from(const commit::Offset* adopted) const override {
    const KeptRows& kept = kept_at(adopted);
    return !kept.journal().why_lost() && !would_lose_rows(kept) && inner_->can_start_from(adopted);
  }

  void start_from(const commit::PipelineState* previous) override {
    KeptRows& kept = kept_at(commit::find_offset(previous, name()));
    starts_afresh_ = lacks_rows(kept) && (!kept.are_named() || inner_->can_give_again());
    keeper_->keeping = {.columns = kept.columns, .starts_afresh = starts_afresh_};
    earlier_schema_ = schema_ = exposed_schema();
    inner_->start_from(previous);
  }

  void find_new() override {
    // A topic can be asked only for what is new.
    if (!reading_.as_of.contains(name()) || inner_->can_give_again() || reading_.replayed != nullptr) {
      inner_->find_new();
    }
  }

  BatchColumns open_batch() override {
    if (!inner_->has_new_rows() && (is_stream() || !kept_->columns.empty())) {
      return {};
    }
    BatchColumns columns = inner_->open_batch();
    if (!inner_->has_new_rows() && !kept_->columns.empty()) {
      return {};
    }
    if (const Takes* takes = inner_->takes(); takes != nullptr && takes->count() > 0 && takes->standing().empty()) {
      kept_->columns.clear();
    }
    if (starts_afresh_) {
      kept_->left_out.clear();
    }
    kept_->left_out.insert_range(columns.left_out);
    kept_->columns = merge_columns(std::move(kept_->columns), columns, *target_);
    for (Field& field : data::from_arrow(*inner_->batch().rows->schema(), 3)) {
      if (!formats::find_field(columns.shown, field.name) && !formats::find_field(kept_->added, field.name)) {
        kept_->added.push_back(std::move(field));
      }
    }
    has_batch_ = true;
    schema_ = exposed_schema();
    columns.shown = kept_->columns;
    columns.has_retyped = has_retyped_column(earlier_schema_.fields, schema_.fields);
    columns.lacks_types &= earlier_schema_.fields.empty();
    std::erase_if(columns.untyped, [&](const std::string& name) {
      const Field* column = formats::find_field(kept_->columns, name);
      return column != nullptr && column->type.id != iceberg::TypeId::Unknown;
    });
    return columns;
  }

  bool has_moved() const override { return inner_->has_moved(); }
  /// With the columns known, the query can always be run.
  bool has_new_rows() const override { return inner_->has_new_rows() || !schema_.fields.empty(); }
  bool has_changes() const override { return inner_->has_new_rows(); }
  bool has_same_schema() const override { return !has_retyped_column(earlier_schema_.fields, schema_.fields); }
  bool is_retyped_since(const commit::Offset* /*stored*/) const override { return false; }
  bool goes_back() const override { return false; }

  std::optional<Obstacle> why_recompute() const override {
    if (starts_afresh_) {
      return Obstacle{fmt::format("the rows of {} are kept from now on", name())};
    }
    return has_same_schema() ? std::nullopt
                             : std::optional(Obstacle{fmt::format("a column of {} changed its type", name())});
  }
  std::optional<Obstacle> why_not_by_changes() const override { return why_recompute(); }

  std::optional<std::string> logic() const override { return inner_->logic(); }
  std::string fingerprint() const override { return inner_->fingerprint(); }

  void explain(Extent extent, Explanation& explanation) const override { inner_->explain(extent, explanation); }

  Batch read(bool /*by_part*/) const override { return has_batch_ ? inner_->read(false) : Batch{}; }

  void bind(sql::Session& session, const sql::Query& query, const Batch& /*batch*/) const override {
    session.bind(relation(), whole(query.filter_on(relation(), schema_), std::nullopt));
  }

  const iceberg::Schema& schema() const override { return schema_; }
  std::vector<std::string> identifier() const override { return {}; }
  std::vector<iceberg::FieldId> unique_by() const override { return {}; }
  std::vector<Field> known_columns() const override { return schema_.fields; }
  std::vector<Field> typed_columns() const override { return schema_.fields; }
  std::map<std::string, bool> added_columns() const override { return inner_->added_columns(); }

  void check_result(const arrow::Schema& result) const override {
    if (!target_->config.write && target_->mode.owns_table && !target_->identifier.empty() && !is_stream() &&
        result.GetFieldIndex(data::kChangeTypeColumn) >= 0) {
      throw Error(ErrorKind::Config, "The result has {}, which could be a column or say which rows to delete",
                  data::kChangeTypeColumn)
          .with_hint("Say write: upsert to obey it, or write: sync to store it.");
    }
  }

  void check_deletes(std::int64_t deleted) const override { inner_->check_deletes(deleted); }

  exec::RowSourcePtr whole(const iceberg::Expression& filter,
                           const std::optional<engine::KeyMatch>& match) const override {
    return all_rows(schema_.fields, filter, match);
  }

  /// Within a file only a sequence column lets one row replace another.
  std::vector<std::string> arrival_columns() const override {
    const std::string suffix = floeline::fingerprint(name()).hex().substr(0, 8);
    std::vector<std::string> names = {formats::kTakeColumn + suffix};
    if (is_stream() || target_->config.sequence_by) {
      names.push_back(kRowColumn + suffix);
    }
    return names;
  }

  exec::RowSourcePtr with_arrivals(const iceberg::Expression& filter,
                                   const std::optional<engine::KeyMatch>& match) const override {
    std::vector<Field> read = schema_.fields;
    std::vector<Field> named = schema_.fields;
    for (const std::string& column : arrival_columns()) {
      const iceberg::Type type{.id = iceberg::TypeId::Long};
      read.push_back({.name = read.size() == schema_.fields.size() ? formats::kTakeColumn : kRowColumn, .type = type});
      named.push_back({.name = column, .type = type});
    }
    return exec::rearrange(all_rows(read, filter, match), data::to_arrow(named), exec::leading_columns(named.size()));
  }

  exec::RowSourcePtr whole_before() const override {
    return exec::concatenate(data::to_arrow(schema_.fields),
                             {kept_->read(schema_.fields, standing()), withdrawn_rows()});
  }

  const data::RowDiff& changes(const std::vector<int>& /*columns*/, const std::vector<int>& /*key*/) const override {
    if (changes_) {
      return *changes_;
    }
    engine::Engine& engine = reading_.engine;
    const exec::RowSourcePtr before = engine.keep("Reading stored rows", used_columns_of(withdrawn_rows()));
    const exec::RowSourcePtr after = used_columns_of(new_rows(schema_.fields));
    // A row that comes again has a later take, with which it may now win against another that has its identifier.
    if (before->estimated_rows() > 0 && (target_->identifier.empty() || !target_->mode.replaces_rows)) {
      return changes_.emplace(engine.diff(before, engine.keep("Reading rows", after)));
    }
    return changes_.emplace(
        data::RowDiff{.removed = data::all_as(data::ChangeType::Delete, before),
                      .added = data::all_as(data::ChangeType::Insert, after),
                      .counts = {.inserted = after->estimated_rows(), .deleted = before->estimated_rows()}});
  }

  std::optional<commit::Offset> store_offset(const iceberg::Table& target) const override {
    if (has_batch_ && (inner_->has_new_rows() || !kept_->are_named())) {
      kept_->passed_on.clear();
      for (const Field& column : kept_->columns) {
        if (!target_->computes(column.name)) {
          kept_->passed_on.push_back(column.name);
        }
      }
      kept_->prepare(numbered_batch(), inner_->takes() != nullptr ? inner_->takes()->forgotten() : data::Intervals{},
                     target_->format_version());
    }
    return kept_->joined_to(inner_->store_offset(target).value());
  }

  /// The source forgets a take only once its rows are gone from here.
  bool before_publishing(const iceberg::Table& target) const override {
    return kept_->journal().commit() && inner_->before_publishing(target);
  }

  void after_publishing(const iceberg::Table& target) const override {
    inner_->after_publishing(target);
    kept_->journal().maintain_if_due();
  }

 private:
  KeptRows& kept_at(const commit::Offset* stored) const {
    const std::string text = stored == nullptr ? "" : stored->json;
    if (!kept_ || kept_offset_ != text) {
      kept_ = std::make_unique<KeptRows>(reading_, target_->config.table, name(), stored);
      kept_offset_ = text;
    }
    return *kept_;
  }

  /// Whether the query needs anything of the earlier rows that was not kept.
  [[nodiscard]] bool lacks_rows(const KeptRows& kept) const {
    const auto is_missing = [&](const auto& entry) {
      return target_->names.mentions(entry.first) && !kept.columns.empty() &&
             !formats::find_field(kept.added, entry.first) && !formats::find_field(kept.columns, entry.first);
    };
    return !kept.are_named() || std::ranges::any_of(inner_->added_columns(), is_missing) ||
           std::ranges::any_of(kept.left_out, [&](const std::string& column) { return target_->uses(column); });
  }

  /// Whether going on from the middle of a stream would make a target that equals its query drop what it has.
  [[nodiscard]] bool would_lose_rows(const KeptRows& kept) const {
    return is_stream() && target_->mode.owns_table && target_->holds_rows() &&
           (!kept.are_named() || kept.journal().why_lost());
  }

  /// The added columns are there only if the query names them, or else DISTINCT * would see them.
  [[nodiscard]] iceberg::Schema exposed_schema() const {
    iceberg::Schema schema{.fields = kept_->columns};
    std::ranges::copy_if(kept_->added, std::back_inserter(schema.fields),
                         [&](const Field& field) { return target_->names.mentions(field.name); });
    for (Field& field : schema.fields) {
      field = {.name = field.name, .type = with_text_for_unknown(field.type)};
    }
    iceberg::FieldId last_id = 0;
    iceberg::assign_fresh_ids(schema.fields, last_id);
    return schema;
  }

  /// A source without takes has one for each batch, and withdraws none.
  [[nodiscard]] data::Intervals standing() const {
    return inner_->takes() != nullptr ? inner_->takes()->standing() : data::Intervals{{1, INT64_MAX}};
  }

  [[nodiscard]] exec::RowSourcePtr withdrawn_rows() const {
    return kept_->read(schema_.fields, inner_->takes() != nullptr ? inner_->takes()->withdrawn() : data::Intervals{});
  }

  /// The others are NULL, since their old values need not fit their types.
  [[nodiscard]] exec::RowSourcePtr used_columns_of(const exec::RowSourcePtr& rows) const {
    std::vector<int> places = exec::leading_columns(schema_.fields.size());
    std::ranges::replace_if(
        places, [&](int place) { return !target_->uses(schema_.fields[place].name); }, exec::kNullColumn);
    return exec::rearrange(rows, rows->schema(), std::move(places));
  }

  [[nodiscard]] exec::RowSourcePtr numbered_batch() const {
    const Batch& batch = inner_->batch();
    const exec::Batch take = arrow::RecordBatch::Make(arrow::schema({{formats::kTakeColumn, arrow::int64()}}), 1,
                                                      {exec::int64_array({kept_->journal().next_batch()})});
    const exec::RowSourcePtr rows =
        exec::with_arrivals(batch.with_takes ? batch.with_takes : exec::with_constants(batch.rows, take), kRowColumn);
    return target_->erased
               ? target_->erased->leave_out(rows, ErasedGroup::Place::KeptRows, data::from_arrow(*rows->schema(), 3))
               : rows;
  }

  [[nodiscard]] exec::RowSourcePtr new_rows(const std::vector<Field>& fields) const {
    if (!has_batch_) {
      return exec::rows_of(data::to_arrow(fields), {});
    }
    const exec::RowSourcePtr rows = numbered_batch();
    const std::vector<Field> given = data::from_arrow(*rows->schema(), 3);
    std::vector<std::vector<int>> places;
    for (const Field& field : fields) {
      const Field* same = formats::find_field(given, field.name);
      places.push_back(same == nullptr ? std::vector<int>{} : std::vector{static_cast<int>(same - given.data())});
    }
    return data::retyped_rows(rows, fields, std::move(places), "The new rows of " + name());
  }

  [[nodiscard]] exec::RowSourcePtr all_rows(const std::vector<Field>& fields, const iceberg::Expression& filter,
                                            const std::optional<engine::KeyMatch>& match) const {
    return exec::concatenate(data::to_arrow(fields),
                             {kept_->read(fields, standing(), filter, match), new_rows(fields)});
  }

  ReadContext& reading_;
  std::shared_ptr<TargetInfo> keeper_;
  std::unique_ptr<Input> inner_;
  /// Opened by whichever call first names an offset.
  mutable std::unique_ptr<KeptRows> kept_;
  mutable std::string kept_offset_;
  bool starts_afresh_ = false;
  bool has_batch_ = false;
  iceberg::Schema earlier_schema_;
  iceberg::Schema schema_;
  mutable std::optional<data::RowDiff> changes_;
};

}  // namespace

std::unique_ptr<Input> open_kept_input(ReadContext& reading, const Source& source, const TargetInfoPtr& target) {
  return std::make_unique<KeptInput>(reading, source, target);
}

std::optional<std::string> why_kept_rows_are_lost(ReadContext& reading, const config::TableRef& target,
                                                  const Source& source, const commit::Offset& offset) {
  return parse_json(offset.json).contains(KeptRows::kKey)
             ? KeptRows(reading, target, source.name, &offset).journal().why_lost()
             : std::nullopt;
}

}  // namespace floeline::sources
