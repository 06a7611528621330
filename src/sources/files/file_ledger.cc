#include "sources/files/file_ledger.h"

#include <algorithm>

#include "base/hash.h"
#include "base/text.h"
#include "formats/file_bytes.h"
#include "formats/find_files.h"
#include "io/local_storage.h"
#include "sources/offset.h"

namespace floeline::sources {
namespace {

using iceberg::Field;
using iceberg::TypeId;

// A header, the columns as JSON, one fingerprint a line, and a last line that shows the list is whole.
constexpr std::string_view kHeader = "floeline-files 2";
constexpr std::string_view kEnd = "end";
constexpr std::int64_t kMaxLedgerBytes = std::int64_t{1} << 30;

Json to_json(std::span<const Field> fields) {
  Json list = Json::array();
  for (const Field& field : fields) {
    Json entry = {{"name", field.name}};
    if (field.type.is_nested()) {
      entry["type"] = field.type.id == TypeId::Struct ? "struct" : field.type.id == TypeId::List ? "list" : "map";
      entry["fields"] = to_json(field.type.fields);
    } else {
      entry["type"] = iceberg::to_string(field.type);
    }
    list.push_back(std::move(entry));
  }
  return list;
}

std::optional<std::vector<Field>> fields_from(const Json& list, int depth);

std::optional<iceberg::Type> type_from(const Json& entry, int depth) {
  const std::string name = entry.at("type");
  if (!entry.contains("fields")) {
    return iceberg::parse_primitive_type(name);
  }
  auto fields = fields_from(entry.at("fields"), depth + 1);
  if (!fields) {
    return std::nullopt;
  }
  if (name == "map" && fields->size() == 2) {
    fields->front().required = true;
    return iceberg::Type{.id = TypeId::Map, .fields = std::move(*fields)};
  }
  if (name == "struct" || (name == "list" && fields->size() == 1)) {
    return iceberg::Type{.id = name == "list" ? TypeId::List : TypeId::Struct, .fields = std::move(*fields)};
  }
  return std::nullopt;
}

std::optional<std::vector<Field>> fields_from(const Json& list, int depth) {
  if (!list.is_array() || depth > iceberg::kMaxTypeDepth) {
    return std::nullopt;
  }
  std::vector<Field> fields;
  for (const Json& entry : list) {
    auto type = type_from(entry, depth);
    if (!type) {
      return std::nullopt;
    }
    fields.push_back({.name = entry.at("name").get<std::string>(), .type = std::move(*type)});
  }
  return fields;
}

std::optional<std::vector<Field>> parse_columns(const std::string& line) {
  try {
    return fields_from(Json::parse(line), 0);
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

commit::Offset offset_of_ledger(const std::string& location) { return {dump_json({{"ledger", location}})}; }

}  // namespace

FileLedger::FileLedger(const iceberg::Table& target, const commit::Offset* offset)
    : stored_(parse_offset(offset, "ledger", [](const Json& json) {
                return json.at("ledger").get<std::string>();
              }).value_or("")) {
  if (stored_->empty()) {
    return;
  }
  try {
    const std::vector<std::string> lines = split(trim(target.storage->read(*stored_, kMaxLedgerBytes)), '\n');
    auto columns = lines.size() < 3 ? std::nullopt : parse_columns(lines[1]);
    if (!columns || lines.front() != kHeader || lines.back() != kEnd) {
      throw Error(ErrorKind::Corrupt, "{} is damaged, or from another release", *stored_);
    }
    columns_ = std::move(*columns);
    fingerprints_.insert(lines.begin() + 2, lines.end() - 1);
  } catch (const Error& error) {
    throw error.at(fmt::format("Cannot tell which files {} has taken", target.name))
        .with_hint("Restore that file. Without it, files would be taken twice.");
  }
}

std::vector<std::string> FileLedger::take(const Context& context, std::span<const std::string> paths) {
  std::vector<std::string> fingerprints(paths.size());
  context.pool.for_each(paths.size(), [&](std::size_t i) {
    io::LocalStorage storage;
    const formats::FoundFile file = formats::local_file(paths[i]);
    fingerprints[i] = formats::content_fingerprint(context, storage, file, file.size).hex();
  });
  std::vector<std::string> taken;
  for (std::size_t i = 0; i < paths.size(); ++i) {
    contents_[paths[i]] = fingerprints[i];
    if (fingerprints_.insert(fingerprints[i]).second) {
      taken.push_back(paths[i]);
      stored_.reset();
    }
  }
  return taken;
}

std::string FileLedger::fingerprint() const {
  Fingerprinter all;
  std::ranges::for_each(fingerprints_, [&](const std::string& file) { all.add(file); });
  return all.result().hex();
}

void FileLedger::remember(std::vector<Field> columns) {
  columns_ = std::move(columns);
  stored_.reset();
}

commit::Offset FileLedger::store(const Context& context, const iceberg::Table& target) const {
  if (stored_) {
    return offset_of_ledger(*stored_);
  }
  // Java's removal of orphan files passes over folders whose names start with an underscore.
  const std::string location =
      fmt::format("{}/_floeline/files-{}.txt", target.metadata->location, context.random.uuid());
  std::string text =
      fmt::format("{}\n{}\n", kHeader, to_json(columns_).dump(-1, ' ', false, Json::error_handler_t::replace));
  for (const std::string& fingerprint : fingerprints_) {
    text.append(fingerprint).push_back('\n');
  }
  target.storage->write(location, fmt::format("{}{}\n", text, kEnd));
  return offset_of_ledger(location);
}

}  // namespace floeline::sources
