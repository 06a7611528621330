#include "sources/topic/debezium/key_changes.h"

#include <algorithm>
#include <ranges>

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>

#include "base/text.h"
#include "data/columns/row_text.h"
#include "data/columns/unavailable.h"
#include "exec/batch_ops.h"
#include "exec/reshape.h"
#include "formats/json/name_index.h"
#include "iceberg/types/schema_evolution.h"
#include "sources/topic/debezium/missing_values.h"
#include "sources/topic/topic_keys.h"

namespace floeline::sources {
namespace {

using formats::EventMark;

bool may_lack(const EventMark& mark) { return mark.lacks_values || mark.may_lack_values; }

class ValueCarrier {
 public:
  ValueCarrier(engine::Engine& engine, const TargetInfo& target, const formats::DecodedBatch& decoded,
               std::span<const iceberg::Field> fields, ChangeLogReading& reading)
      : engine_(engine.local()),
        target_(target),
        decoded_(decoded),
        marks_(decoded.marks),
        fields_(fields),
        reading_(reading) {}

  bool carry() {
    link_records();
    if (wanted_.empty()) {
      return false;
    }
    gather_records();
    const bool reads_table = !reading_.key_changes.empty() && target_.holds_rows() && read_stored_rows();
    std::ranges::for_each(wanted_, [&](std::size_t mark) { complete(mark); });
    return reads_table;
  }

 private:
  /// A row of a batch.
  struct Place {
    exec::Batch rows;
    std::int64_t row = 0;
  };

  /// Null if it is not known.
  struct Found {
    exec::Array column;
    std::int64_t row = 0;
  };

  void link_records() {
    std::map<Fingerprint, std::size_t> last;
    for (std::size_t i = 0; i < marks_.size(); ++i) {
      if (!reading_.is_skipped[i] && marks_[i].rows > 0) {
        if (const auto [found, is_new] = last.try_emplace(marks_[i].row, i); !is_new) {
          previous_[i] = std::exchange(found->second, i);
        }
      }
    }
    for (const auto [removal, creation] : reading_.key_changes) {
      previous_.erase(creation);
      if (marks_[removal].rows > 0) {
        previous_[creation] = removal;
      }
      if (may_lack(marks_[creation]) && marks_[creation].rows > 0) {
        wanted_.push_back(creation);
      }
    }
    // A query may drop the record that gave a value, and the merge would then keep an older one.
    for (const std::size_t i : std::views::values(last)) {
      if (!target_.config.is_copy() && marks_[i].op == EventMark::Op::Update && marks_[i].lacks_values &&
          previous_.contains(i) && !reading_.edits.contains(i)) {
        wanted_.push_back(i);
      }
    }
  }

  /// Those that a value may have to be followed back through.
  void gather_records() {
    for (const std::size_t mark : wanted_) {
      for (std::size_t i = mark; records_.try_emplace(i).second; i = previous_[i]) {
        if (!previous_.contains(i) || !(may_lack(marks_[i]) || marks_[i].op == EventMark::Op::Delete)) {
          break;
        }
      }
    }
    std::vector<std::int64_t> ends;
    for (const EventMark& mark : marks_) {
      ends.push_back((ends.empty() ? 0 : ends.back()) + mark.rows);
    }
    auto wanted = records_.begin();
    std::int64_t first = 0;
    exec::for_each_batch(*decoded_.rows, [&](const exec::Batch& batch) {
      const auto begin = wanted;
      std::vector<std::int32_t> rows;
      for (; wanted != records_.end() && ends[wanted->first] <= first + batch->num_rows(); ++wanted) {
        rows.push_back(static_cast<std::int32_t>(ends[wanted->first] - 1 - first));
      }
      const exec::Batch kept = exec::keep(batch, rows);
      for (std::int64_t row = 0; Place& place : std::views::values(std::ranges::subrange(begin, wanted))) {
        place = {kept, row++};
      }
      first += batch->num_rows();
    });
  }

  /// The table's columns in the records' types: the identifier, then those with values to find. Nothing if the query
  /// computes the identifier.
  std::optional<iceberg::Schema> lookup_schema() {
    const std::vector<iceberg::Field> stored = target_.stored_fields();
    iceberg::Schema schema;
    const auto add = [&](const iceberg::Field* column, const iceberg::Field* sent) {
      const bool fits = column != nullptr && sent != nullptr &&
                        (column->type.is_nested() || column->type == sent->type ||
                         iceberg::is_promotion(column->type, sent->type, target_.format_version()));
      if (fits) {
        schema.fields.push_back(*column);
        schema.fields.back().name = sent->name;
        schema.fields.back().type = column->type.is_nested() ? column->type : sent->type;
      }
      return fits;
    };
    for (const std::string& name : target_.identifier) {
      const iceberg::Field* sent = formats::find_field(fields_, record_column_behind(target_, name).value_or(""));
      if (!add(formats::find_field(stored, name), sent)) {
        return std::nullopt;
      }
      key_.push_back(static_cast<int>(sent - fields_.data()));
    }
    for (const iceberg::Field& field : fields_) {
      if (decoded_.unavailable.by_placeholder.contains(field.name) ||
          decoded_.unavailable.by_null.contains(field.name)) {
        add(formats::find_field(stored, field.name), &field);
      }
    }
    return schema;
  }

  [[nodiscard]] std::vector<exec::Array> key_of(const Place& place) const {
    return exec::columns_of(place.rows->Slice(place.row, 1), key_);
  }

  bool read_stored_rows() {
    std::optional<iceberg::Schema> schema = lookup_schema();
    if (!schema) {
      return false;
    }
    if (target_.mode.keeps_versions) {
      schema->fields.push_back(*target_.table.metadata->schema().find(kValidToColumn));
    }
    std::vector<iceberg::TypeId> types;
    for (std::size_t i = 0; i < key_.size(); ++i) {
      types.push_back(schema->fields[i].type.id);
    }
    std::vector<exec::Batch> wanted;
    for (const auto& [mark, place] : records_) {
      if (!previous_.contains(mark)) {
        wanted.push_back(exec::select_columns(place.rows->Slice(place.row, 1), key_));
      }
    }
    const exec::RowSourcePtr keys =
        exec::rows_of(exec::select_columns(decoded_.rows, key_)->schema(), std::move(wanted));
    std::vector<iceberg::Expression> terms;
    for (std::size_t i = 0; const data::ValueRanges& ranges : engine_.ranges(keys, types)) {
      terms.push_back(ranges.covering(schema->fields[i++].id));
    }
    const std::vector<int> leading = exec::leading_columns(key_.size());
    const exec::RowSourcePtr rows =
        engine_.scan(target_.table, target_.head(), *schema, iceberg::Expression::all_of(std::move(terms)),
                     engine::KeyMatch{.keys = keys, .columns = leading});
    exec::for_each_batch(*rows, [&](const exec::Batch& batch) {
      const exec::EncodedRows found(exec::columns_of(batch, leading));
      for (std::int64_t row = 0; row < batch->num_rows(); ++row) {
        if (!target_.mode.keeps_versions || batch->columns().back()->IsNull(row)) {
          stored_[std::string(found[row])] = {batch, row};
        }
      }
    });
    return true;
  }

  [[nodiscard]] bool lacks(std::size_t mark, const std::string& name) const {
    const auto& [rows, row] = records_.at(mark);
    const exec::Array column = rows->GetColumnByName(name);
    return data::is_unavailable(*column, row) ||
           (marks_[mark].may_lack_values && column->IsNull(row) && decoded_.unavailable.by_null.contains(name));
  }

  /// What the column held before the record.
  Found value_before(std::size_t mark, const std::string& name) {
    // Records that contradict each other could lead in a circle.
    for (std::size_t steps = 0; steps <= records_.size(); ++steps) {
      if (const auto known = carried_.find({mark, name}); known != carried_.end()) {
        return known->second;
      }
      const bool is_creation = marks_[mark].op == EventMark::Op::Create;
      if (!previous_.contains(mark)) {
        const auto stored = is_creation || stored_.empty()
                                ? stored_.end()
                                : stored_.find(std::string(exec::EncodedRows(key_of(records_.at(mark)))[0]));
        return stored == stored_.end() ? Found{}
                                       : Found{stored->second.rows->GetColumnByName(name), stored->second.row};
      }
      mark = previous_[mark];
      const bool is_removal = marks_[mark].op == EventMark::Op::Delete;
      if (marks_[mark].op == EventMark::Op::Tombstone || (is_removal && !is_creation)) {
        break;
      }
      if (!is_removal && !lacks(mark, name)) {
        return {records_.at(mark).rows->GetColumnByName(name), records_.at(mark).row};
      }
    }
    return {};
  }

  void complete(std::size_t mark) {
    std::string values;
    for (const iceberg::Field& field : fields_) {
      if (!lacks(mark, field.name)) {
        continue;
      }
      const Found found = carried_[{mark, field.name}] = value_before(mark, field.name);
      const Place& own = records_.at(mark);
      if (!found.column || found.column->IsNull(found.row)) {
        continue;
      }
      if (!own.rows->GetColumnByName(field.name)->IsNull(own.row)) {
        values += values.empty() ? '{' : ',';
        data::append_json_string(values, field.name);
        values += ':';
        data::append_json(values, *found.column, found.row);
      } else if (data::may_be_toasted(*found.column, found.row) &&
                 (!target_.exists() || formats::find_field(target_.stored_fields(), field.name) != nullptr)) {
        reading_.edit(mark, formats::RecordEdit::Kind::Refuse, why_null_is_doubtful(field.name));
        return;
      }
    }
    if (!values.empty()) {
      reading_.edit(mark, formats::RecordEdit::Kind::Supply, values + '}');
    }
  }

  engine::Engine& engine_;
  const TargetInfo& target_;
  const formats::DecodedBatch& decoded_;
  std::span<const EventMark> marks_;
  std::span<const iceberg::Field> fields_;
  ChangeLogReading& reading_;
  /// By mark: the last before it of the same row, or for the create of a key change its delete.
  std::map<std::size_t, std::size_t> previous_;
  /// The marks of the records to complete.
  std::vector<std::size_t> wanted_;
  std::map<std::size_t, Place> records_;
  /// The places of the identifier among the records' columns.
  std::vector<int> key_;
  std::map<std::string, Place> stored_;
  std::map<std::pair<std::size_t, std::string>, Found> carried_;
};

}  // namespace

bool carry_values_over(engine::Engine& engine, const TargetInfo& target, const formats::DecodedBatch& decoded,
                       std::span<const iceberg::Field> fields, ChangeLogReading& reading) {
  const auto needs_values = [&](const KeyChange& change) { return may_lack(decoded.marks[change.creation]); };
  const bool may_drop_values = !target.config.is_copy() && !decoded.unavailable.by_placeholder.empty();
  return (may_drop_values || std::ranges::any_of(reading.key_changes, needs_values)) &&
         ValueCarrier(engine, target, decoded, fields, reading).carry();
}

}  // namespace floeline::sources
