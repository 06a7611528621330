#include "engine/processing.h"

#include <algorithm>
#include <ranges>

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "base/text.h"
#include "data/columns/arrow_types.h"
#include "data/columns/conform.h"
#include "data/columns/conformed_rows.h"
#include "data/columns/row_text.h"
#include "exec/batch_ops.h"
#include "exec/exchange/batch_store.h"
#include "exec/exchange/key_set.h"
#include "exec/reshape.h"

namespace floeline::engine {
namespace {

/// The newest, which has a type for everything that a result may hold. The target's own comes into it later.
constexpr int kAnyFormatVersion = 3;

std::string result_of(const std::string& processor) { return "The result of " + processor; }

/// Empty unless the source has each column, with its type.
std::vector<int> places_of(const arrow::Schema& schema, std::span<const iceberg::Field> key) {
  std::vector<int> places;
  for (const iceberg::Field& field : key) {
    places.push_back(schema.GetFieldIndex(field.name));
    if (places.back() < 0 || !schema.field(places.back())->type()->Equals(data::to_arrow(field.type))) {
      return {};
    }
  }
  return places;
}

std::vector<std::string> scope_of(const exec::Processor& processor, std::size_t input) {
  const auto found = processor.scope.find(processor.inputs[input]);
  return found == processor.scope.end() ? std::vector<std::string>{} : found->second;
}

/// With one input, a result row under any other key would be lost in silence by an incremental run.
void check_scope_holds(const exec::Processor& processor, const exec::KeySet& given, const exec::RowSourcePtr& result,
                       const std::vector<iceberg::Field>& key) {
  exec::for_each_batch(*data::conformed_rows(result, key, result_of(processor.name)), [&](const exec::Batch& batch) {
    const exec::EncodedRows keys(batch->columns());
    for (std::int64_t row = 0; const std::uint64_t hash : keys.hashes()) {
      if (!given.contains(hash, keys[row])) {
        throw Error(ErrorKind::Input, "{} gave a row with {}, which no row of {} has, so its scope does not hold",
                    processor.name, data::describe_row(*batch, row), processor.inputs.front())
            .with_hint("Pass scope columns on unchanged, or leave the scope out.");
      }
      ++row;
    }
  });
}

exec::RowSourcePtr within_piece(const exec::RowSourcePtr& result, const std::vector<iceberg::Field>& key,
                                const std::function<bool(std::uint64_t)>& is_in_piece) {
  const auto keys_of = std::make_shared<data::Conformer>(*result->schema(), key);
  return exec::map_rows(result, result->schema(), [keys_of, &is_in_piece](const exec::Batch& batch) {
    std::vector<std::int32_t> kept;
    for (std::int32_t row = 0;
         const std::uint64_t hash : exec::EncodedRows(keys_of->conform(batch)->columns()).hashes()) {
      if (is_in_piece(hash)) {
        kept.push_back(row);
      }
      ++row;
    }
    return exec::keep(batch, kept);
  });
}

}  // namespace

void check_scope_columns(const exec::Processor& processor, const arrow::Schema& result) {
  for (const auto& [source, columns] : processor.scope) {
    for (const std::string& column : columns) {
      if (result.GetFieldIndex(column) < 0) {
        throw Error(ErrorKind::Config, "The scope of {} names the column {}, which its result lacks", processor.name,
                    printable(column))
            .with_hint("{} A scope column is passed on under its own name.", suggest(column, result.field_names()));
      }
    }
  }
}

Division division_of(const exec::Processor& processor, std::span<const exec::RowSourcePtr> inputs) {
  Division division{.places = std::vector<std::vector<int>>(inputs.size())};
  const auto weight = [&](std::size_t input) {
    return scope_of(processor, input).empty() ? -1 : inputs[input]->estimated_rows();
  };
  const std::size_t largest = std::ranges::max(std::views::iota(std::size_t{0}, inputs.size()), {}, weight);
  for (const std::string& column : scope_of(processor, largest)) {
    const auto field = inputs[largest]->schema()->GetFieldByName(column);
    if (!field) {
      throw Error(ErrorKind::Config, "The scope of {} names the column {}, which {} lacks", processor.name,
                  printable(column), processor.inputs[largest])
          .with_hint("{}", suggest(column, inputs[largest]->schema()->field_names()));
    }
    division.key.push_back({.name = column, .type = data::from_arrow(*field, kAnyFormatVersion)});
  }
  for (std::size_t input = 0; input < inputs.size() && !division.key.empty(); ++input) {
    if (std::ranges::is_permutation(scope_of(processor, input), scope_of(processor, largest))) {
      division.places[input] = places_of(*inputs[input]->schema(), division.key);
      division.rows += division.places[input].empty() ? 0 : inputs[input]->estimated_rows();
    }
  }
  return division;
}

exec::RowSourcePtr call_processor(const Context& context, const exec::Processor& processor,
                                  std::span<const exec::RowSourcePtr> inputs, const std::vector<iceberg::Field>& key,
                                  const std::function<bool(std::uint64_t)>& is_in_piece) {
  const bool checks_scope = inputs.size() == 1 && !key.empty();
  exec::KeySet given;
  std::vector<exec::RowStream> streams;
  for (const exec::RowSourcePtr& input : inputs) {
    // On all threads, where the processor would read them on one.
    const exec::RowSourcePtr rows = exec::materialize(context, "Reading rows", *input);
    if (checks_scope) {
      exec::for_each_batch(*exec::select_columns(rows, places_of(*rows->schema(), key)),
                           [&](const exec::Batch& batch) { given.add(exec::EncodedRows(batch->columns())); });
    }
    streams.push_back({.schema = rows->schema(), .batches = exec::read_in_order(rows)});
  }

  exec::RowStream output = processor.transform(streams);
  exec::RowSourcePtr result =
      in_our_types(exec::share_stream(output.schema, std::move(output.batches), 1), processor.name);
  if (is_in_piece && !checks_scope && output.schema->num_fields() > 0) {
    check_scope_columns(processor, *output.schema);
    result = within_piece(result, key, is_in_piece);
  }
  result = exec::materialize(context, "Processing", *result);
  // A result with no rows may have no columns either, as one that is built from a list.
  if (result->estimated_rows() == 0) {
    return result;
  }
  check_scope_columns(processor, *result->schema());
  if (checks_scope) {
    check_scope_holds(processor, given, result, key);
  }
  return result;
}

exec::RowSourcePtr in_our_types(exec::RowSourcePtr rows, const std::string& processor) {
  std::vector<iceberg::Field> fields;
  for (const auto& field : rows->schema()->fields()) {
    if (std::ranges::contains(fields, field->name(), &iceberg::Field::name)) {
      throw Error(ErrorKind::Config, "{} has two columns named '{}'", result_of(processor), printable(field->name()))
          .with_hint("Rename one, or leave one out.");
    }
    fields.push_back({.name = field->name(), .type = data::from_arrow(*field, kAnyFormatVersion)});
  }
  return data::conformed_rows(std::move(rows), fields, result_of(processor));
}

exec::RowSourcePtr unite_results(std::vector<exec::RowSourcePtr> results, const std::string& processor) {
  // Types that are inferred from no values mean nothing.
  const exec::RowSourcePtr widest =
      std::ranges::max(results, {}, [](const auto& result) { return result->schema()->num_fields(); });
  std::erase_if(results, [](const exec::RowSourcePtr& result) { return result->estimated_rows() == 0; });
  if (results.size() <= 1) {
    return results.empty() ? widest : results.front();
  }
  std::vector<exec::SchemaPtr> schemas;
  std::ranges::transform(results, std::back_inserter(schemas), &exec::RowSource::schema);
  const arrow::Result<exec::SchemaPtr> united = arrow::UnifySchemas(schemas, arrow::Field::MergeOptions::Permissive());
  if (!united.ok()) {
    throw Error(ErrorKind::Input, "{} gave other types for one part of its input than for another: {}", processor,
                printable(united.status().message(), 300))
        .with_hint("Cast its result to fixed types.");
  }
  const std::vector<iceberg::Field> fields = data::from_arrow(**united, kAnyFormatVersion);
  for (exec::RowSourcePtr& result : results) {
    result = data::conformed_rows(result, fields, result_of(processor));
  }
  return exec::concatenate(data::to_arrow(fields), std::move(results));
}

}  // namespace floeline::engine
