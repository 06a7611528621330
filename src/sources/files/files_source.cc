#include "sources/files/files_source.h"

#include <algorithm>
#include <filesystem>

#include <sys/stat.h>

#include "config/values.h"
#include "formats/find_files.h"
#include "iceberg/metadata/metadata_json.h"
#include "io/local_storage.h"
#include "sources/files/file_ledger.h"
#include "sources/files/files_input.h"
#include "sources/offset.h"

namespace floeline::sources {
namespace {

namespace fs = std::filesystem;
using config::Node;

io::TextOptions read_text_options(const Node& source) {
  io::TextOptions options;
  for (const Node& node : source.items) {
    if (!std::ranges::contains(io::kTextOptionKeys, node.key)) {
      continue;
    }
    const bool lists_nulls = node.key == "null_values";
    for (const Node& item : lists_nulls&& node.kind == Node::Kind::List ? items_of(node) : std::span(&node, 1)) {
      // To YAML, NULL is no word.
      const std::string value = lists_nulls && item.kind == Node::Kind::Null ? item.raw : value_of(item);
      try {
        options.set(node.key, value);
      } catch (const Error& error) {
        throw blame(item, error);
      }
    }
  }
  return options;
}

SourcePtr read_files_source(const Node& node, const std::string& folder) {
  const Node& files = required(node, "files");
  std::string pattern = text_of(files);
  FileFormat format{.text = read_text_options(node)};
  if (pattern.contains("://")) {
    throw config::unsupported(fmt::format("Reading files from '{}'", shown(files)))
        .with_hint("Give a local path, such as incoming/*.csv.")
        .at(files.place());
  }
  if (const Node* columns = node.find("columns")) {
    format.columns = columns_of(*columns);
  }
  if (const Node* on_error = node.find("on_error")) {
    format.quarantine_bad_rows = choice_of(*on_error, {"fail", "quarantine"}) == 1;
  }
  return std::make_shared<FilesSource>(node.key, folder, std::move(pattern), std::move(format), node.place());
}

struct Arrival {
  std::int64_t time_ms = 0;
  std::int64_t bytes = 0;
};

/// By the change time, which a copy or a move cannot set back as it can the modification time.
Arrival arrival_of(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) {
    return {};
  }
  return {.time_ms = (status.st_ctim.tv_sec * 1000) + (status.st_ctim.tv_nsec / 1'000'000), .bytes = status.st_size};
}

/// A run leaves such a file until others come, so it must not count as lag.
bool has_no_rows(const Context& context, const std::string& path, std::int64_t bytes, const io::TextOptions& text) {
  constexpr std::int64_t kLongestHeaderBytes = 64 << 10;
  // What there is to say about the file is for the run to say.
  Events unheard;
  const Context quiet{context.clock, context.random, context.pool, context.memory, unheard, context.stop_requested};
  try {
    return bytes < kLongestHeaderBytes && formats::open_files(quiet, {path}, {.text = text})->evidence().is_empty;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

SourceKind files_kind() {
  SourceKind kind{"a file source", {"files", "columns", "on_error"}, "ledger", read_files_source};
  kind.keys.append_range(io::kTextOptionKeys);
  return kind;
}

std::string FileFormat::logic() const { return iceberg::serialize_schema({.fields = columns}) + text.fingerprint(); }

std::vector<std::string> FilesSource::matching_files() const {
  std::vector<std::string> found = [&] {
    SystemClock clock;
    SystemRandom random;
    ThreadPool pool(1);
    MemoryBudget memory(1 << 20);
    Events events;
    const std::atomic<bool> stop = false;
    io::LocalStorage storage;
    std::vector<std::string> paths;
    formats::find_files({clock, random, pool, memory, events, stop}, storage, folder_, pattern_,
                        [&](formats::FoundFile file) { paths.push_back(std::move(file.location)); });
    std::ranges::sort(paths);
    return paths;
  }();
  std::erase_if(found, [](const std::string& path) {
    std::error_code reported_when_read;
    return fs::file_size(path, reported_when_read) == 0;
  });
  return found;
}

std::vector<Dataset> FilesSource::lineage() const {
  return {{"file", (fs::path(folder_) / pattern_).lexically_normal()}};
}

std::unique_ptr<Input> FilesSource::open(ReadContext& reading, TargetInfoPtr target, Use /*use*/) const {
  return open_files_input(reading, *this, std::move(target));
}

Backlog FilesSource::backlog(ReadContext& reading, const iceberg::Table& target, const commit::Offset* offset) const {
  Backlog backlog;
  for (const std::string& path : FileLedger(target, offset).take(reading.context, matching_files())) {
    if (const Arrival arrival = arrival_of(path); !has_no_rows(reading.context, path, arrival.bytes, format.text)) {
      ++backlog.pending;
      backlog.since_ms = std::min(arrival.time_ms, backlog.since_ms.value_or(INT64_MAX));
    }
  }
  return backlog;
}

std::expected<RestoredOffset, std::string> FilesSource::restore(ReadContext& reading, const iceberg::Table& target,
                                                                const commit::Offset& offset) const {
  // The source may have been of another kind then.
  if (!parse_json(offset.json).contains("ledger")) {
    return RestoredOffset{offset};
  }
  // A copy, since the old list may expire with its snapshot before the rollback is committed.
  FileLedger ledger(target, &offset);
  ledger.remember(ledger.columns());
  return RestoredOffset{ledger.store(reading.context, target)};
}

StandIn FilesSource::stand_in(const Context& /*context*/, const std::string& folder) const {
  const fs::path own(folder);
  return {.source = std::make_shared<FilesSource>(name, own.parent_path(), own.filename() / "*/*", format, place),
          .give = [folder](const config::FixtureRows& rows) {
            if (!rows.is_empty()) {
              write_fixture_file(folder, rows);
            }
          }};
}

std::string write_fixture_file(const std::string& folder, const config::FixtureRows& rows) {
  constexpr std::int64_t kMaxFixtureBytes = std::int64_t{1} << 30;
  std::error_code none_yet;
  const auto earlier = std::ranges::distance(fs::directory_iterator(folder, none_yet));
  const std::string path = fs::path(folder) / fmt::format("{:06}", earlier + 1) /
                           (rows.file ? fs::path(*rows.file).filename() : "rows.jsonl");
  io::LocalStorage storage;
  storage.write(path, rows.file ? storage.read(*rows.file, kMaxFixtureBytes) : rows.json_lines);
  return path;
}

}  // namespace floeline::sources
