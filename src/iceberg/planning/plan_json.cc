#include "iceberg/planning/plan_json.h"

#include <algorithm>
#include <unordered_map>

#include "base/json/json_optional.h"

namespace floeline::iceberg {
namespace {

/// Numbers the delete files of a list of data files.
class DeleteNumbers {
 public:
  Json of(const DeleteFiles& deletes) {
    Json numbers = Json::array();
    for (const auto& file : deletes) {
      const auto [entry, is_new] = numbers_.try_emplace(file.get(), numbers_.size());
      if (is_new) {
        files_.push_back(*file);
      }
      numbers.push_back(entry->second);
    }
    return numbers;
  }

  Json take_files() { return std::move(files_); }

 private:
  std::unordered_map<const DataFile*, std::size_t> numbers_;
  Json files_ = Json::array();
};

DeleteFiles all_deletes_in(const Json& json) {
  DeleteFiles deletes;
  for (const Json& file : json.at("deletes")) {
    deletes.push_back(std::make_shared<const DataFile>(file.get<DataFile>()));
  }
  return deletes;
}

DeleteFiles deletes_numbered(const Json& numbers, const DeleteFiles& all) {
  DeleteFiles deletes;
  for (const std::size_t number : numbers) {
    deletes.push_back(all.at(number));
  }
  return deletes;
}

}  // namespace

void to_json(Json& json, const Field& field) {
  json = {{"id", field.id},
          {"name", field.name},
          {"required", field.required},
          {"initial-default", json_or_null(field.initial_default)},
          {"write-default", json_or_null(field.write_default)},
          {"type", field.type.id},
          {"precision", field.type.precision},
          {"scale", field.type.scale},
          {"length", field.type.length},
          {"parameters", field.type.parameters},
          {"fields", field.type.fields}};
}

void from_json(const Json& json, Field& field) {
  field = {.id = json.at("id"),
           .name = json.at("name"),
           .type = {.id = json.at("type"),
                    .precision = json.at("precision"),
                    .scale = json.at("scale"),
                    .length = json.at("length"),
                    .parameters = json.at("parameters"),
                    .fields = json.at("fields")},
           .required = json.at("required"),
           .initial_default = optional_from<std::string>(json.at("initial-default")),
           .write_default = optional_from<std::string>(json.at("write-default"))};
}

void to_json(Json& json, const Schema& schema) {
  json = {{"id", schema.id}, {"fields", schema.fields}, {"identifier", schema.identifier_ids}};
}

void from_json(const Json& json, Schema& schema) {
  schema = {.id = json.at("id"), .fields = json.at("fields"), .identifier_ids = json.at("identifier")};
}

void to_json(Json& json, const Expression& filter) {
  json = Json::array({filter.op, filter.field_id, untyped_json(filter.value), filter.children});
  if (filter.values) {
    std::ranges::transform(*filter.values, std::back_inserter(json.emplace_back(Json::array())), untyped_json);
  }
}

void from_json(const Json& json, Expression& filter) {
  filter = {
      .op = json.at(0), .field_id = json.at(1), .value = value_from_untyped_json(json.at(2)), .children = json.at(3)};
  if (filter.op == Expression::Op::In) {
    auto values = std::make_shared<std::vector<Value>>();
    std::ranges::transform(json.at(4), std::back_inserter(*values), value_from_untyped_json);
    filter.values = std::move(values);
  }
}

Json json_of(std::span<const LiveFile> files) {
  DeleteNumbers numbers;
  Json entries = Json::array();
  for (const LiveFile& live : files) {
    entries.push_back({{"file", live.file}, {"deletes", numbers.of(live.deletes)}});
  }
  return {{"files", std::move(entries)}, {"deletes", numbers.take_files()}};
}

std::vector<LiveFile> live_files_from_json(const Json& json) {
  const DeleteFiles deletes = all_deletes_in(json);
  std::vector<LiveFile> files;
  for (const Json& entry : json.at("files")) {
    files.push_back({.file = entry.at("file"), .deletes = deletes_numbered(entry.at("deletes"), deletes)});
  }
  return files;
}

Json json_of(std::span<const ChangedFile> files) {
  DeleteNumbers numbers;
  const auto end_of = [&](const std::optional<DeleteFiles>& deletes) {
    return deletes ? numbers.of(*deletes) : Json();
  };
  Json entries = Json::array();
  for (const ChangedFile& changed : files) {
    entries.push_back({{"file", changed.file},
                       {"before", end_of(changed.deletes_before)},
                       {"after", end_of(changed.deletes_after)},
                       {"piece", changed.piece}});
  }
  return {{"files", std::move(entries)}, {"deletes", numbers.take_files()}};
}

std::vector<ChangedFile> changed_files_from_json(const Json& json) {
  const DeleteFiles deletes = all_deletes_in(json);
  const auto end_of = [&](const Json& numbers) {
    return numbers.is_null() ? std::nullopt : std::optional(deletes_numbered(numbers, deletes));
  };
  std::vector<ChangedFile> files;
  for (const Json& entry : json.at("files")) {
    files.push_back({.file = entry.at("file"),
                     .deletes_before = end_of(entry.at("before")),
                     .deletes_after = end_of(entry.at("after")),
                     .piece = entry.at("piece")});
  }
  return files;
}

}  // namespace floeline::iceberg
