#include "sources/files/files_source.h"

#include <algorithm>
#include <filesystem>

#include <sys/stat.h>

#include "config/values.h"
#include "formats/find_files.h"
#include "formats/path_pattern.h"
#include "iceberg/metadata/metadata_json.h"
#include "io/local_storage.h"
#include "remote/locations.h"
#include "sources/files/files_input.h"
#include "sources/kinds.h"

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
  FilesSettings settings{.folder = folder, .pattern = text_of(files), .format = {.text = read_text_options(node)}};
  if (settings.pattern.contains("://") && !remote::is_object_location(settings.pattern)) {
    throw config::unsupported(fmt::format("Reading files from '{}'", shown(files)))
        .with_hint("Give a local path, such as incoming/*.csv, or one that starts with s3://, gs:// or abfss://.")
        .at(files.place());
  }
  remote::refuse_sas_token(settings.pattern);
  if (const Node* columns = node.find("columns")) {
    settings.format.columns = columns_of(*columns);
  }
  if (const Node* on_error = node.find("on_error")) {
    settings.format.quarantine_bad_rows = choice_of(*on_error, {"fail", "quarantine"}) == 1;
  }
  if (const Node* on_rewrite = node.find("on_rewrite")) {
    settings.on_rewrite = static_cast<OnRewrite>(choice_of(*on_rewrite, {"fail", "replace", "append"}));
  }
  if (const Node* on_delete = node.find("on_delete")) {
    settings.removes_gone = choice_of(*on_delete, {"keep", "remove"}) == 1;
  }
  return std::make_shared<FilesSource>(node.key, std::move(settings), node.place());
}

/// By a local file's change time, which a copy or a move cannot set back as it can the modification time.
std::int64_t arrival_ms_of(const formats::FoundFile& file) {
  struct stat status{};
  if (::stat(file.location.c_str(), &status) != 0) {
    return file.modified_ns / 1'000'000;
  }
  return (status.st_ctim.tv_sec * 1000) + (status.st_ctim.tv_nsec / 1'000'000);
}

/// A run leaves such a file until others come, so it must not count as lag.
bool has_no_rows(const Context& context, const formats::FoundFile& file, const formats::FileOptions& options) {
  constexpr std::int64_t kLongestHeaderBytes = 64 << 10;
  try {
    return file.size < kLongestHeaderBytes &&
           formats::open_files(context, std::vector{file}, options)->evidence().is_empty;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

SourceKind files_kind() {
  SourceKind kind{"a file source",
                  {"files", "columns", "on_error", "on_rewrite", "on_delete"},
                  {FilesOffset::kKey, FilesOffset::kTakesKey, FilesOffset::kReleasedKey},
                  read_files_source};
  kind.keys.append_range(io::kTextOptionKeys);
  return kind;
}

std::string FileFormat::logic() const { return iceberg::serialize_schema({.fields = columns}) + text.fingerprint(); }

FileFinder FilesSource::finder(const Context& context, io::Storage& storage) const {
  return [&context, &storage, this](const auto& visit) {
    // It may be a share that is not mounted.
    const std::string fixed = settings.pattern.substr(0, settings.pattern.find_first_of("*?["));
    if (const fs::path root = (fs::path(settings.folder) / fixed).parent_path();
        settings.removes_gone && !fixed.contains("://") && !fs::is_directory(root)) {
      throw Error(ErrorKind::NotFound, "{}: there is no folder {}, and on_delete: remove would remove all its rows",
                  place, root.string())
          .with_hint("If that is meant, make an empty folder there.");
    }
    formats::find_files(context, storage, settings.folder, settings.pattern, [&](formats::FoundFile file) {
      std::string path = file.name;
      visit(std::move(file), std::move(path));
    });
  };
}

void FilesSource::refuse_vanished_prefix(io::Storage& storage) const {
  const std::string fixed = formats::fixed_prefix(settings.pattern);
  if (!fixed.contains("://")) {
    return;
  }
  const std::string root = fixed.substr(0, fixed.rfind('/') + 1);
  bool has_any = false;
  storage.list_starting_with(root, [&](const io::ListedFile& /*file*/) { has_any = true; });
  if (!has_any) {
    throw Error(ErrorKind::NotFound, "{}: there is nothing in {}, and on_delete: remove would remove all its rows",
                place, printable(root, 1200))
        .with_hint("If that is meant, put a file named .keep there.");
  }
}

std::vector<Dataset> FilesSource::lineage() const {
  return {dataset_of_file(settings.pattern.contains("://") ? settings.pattern
                                                           : (fs::path(settings.folder) / settings.pattern).string())};
}

std::unique_ptr<Input> FilesSource::open(ReadContext& reading, TargetInfoPtr target, Use /*use*/) const {
  return open_files_input(reading, *this, std::move(target));
}

Backlog FilesSource::backlog(ReadContext& reading, const StoredTarget& target, const commit::Offset* offset) const {
  const Context& loud = reading.context;
  // What there is to say about a file is for the run to say.
  Events unheard;
  const Context context{loud.clock, loud.random, loud.pool, loud.memory, unheard, loud.stop_requested};
  const formats::FileOptions options{.text = settings.format.text, .storage = reading.catalogs.open_storage()};
  FileLedger ledger(reading, target.name, target.table, name, FilesOffset::parse(offset));
  ledger.read();
  Backlog backlog;
  for (const formats::FoundFile& file :
       take_changes(context, ledger, finder(context, *options.storage), {.on_rewrite = OnRewrite::Append}, options)
           .to_read) {
    if (!has_no_rows(context, file, options)) {
      ++backlog.pending;
      backlog.since_ms = std::min(arrival_ms_of(file), backlog.since_ms.value_or(INT64_MAX));
    }
  }
  return backlog;
}

std::expected<RestoredOffset, std::string> FilesSource::restore(ReadContext& reading, const StoredTarget& target,
                                                                const commit::Offset& offset) const {
  FileLedger ledger(reading, target.name, target.table, name, FilesOffset::parse(&offset));
  if (ledger.why_lost()) {
    return std::unexpected("it could not go on from there, since " + *ledger.why_lost());
  }
  if (ledger.offset().released_list.empty()) {
    return RestoredOffset{offset};
  }
  // A copy, since the old list may expire with its snapshot before the rollback is committed.
  const std::string copy =
      fmt::format("{}/_floeline/files-{}.txt", target.table.metadata->location, reading.context.random.uuid());
  target.table.storage->write(copy, target.table.storage->read(ledger.offset().released_list, INT64_MAX));
  return RestoredOffset{FilesOffset{.released_list = copy}.stored()};
}

StandIn FilesSource::stand_in(const Context& /*context*/, const std::string& folder) const {
  FilesSettings own = settings;
  own.folder = fs::path(folder).parent_path();
  own.pattern = fs::path(folder).filename() / "*/*";
  return {.source = std::make_shared<FilesSource>(name, std::move(own), place),
          .give = [folder](const config::FixtureRows& rows) {
            if (!rows.is_empty()) {
              write_fixture_file(folder, rows);
            }
          }};
}

Dataset dataset_of_file(const std::string& location) {
  if (const std::size_t scheme_end = location.find("://"); scheme_end != std::string::npos) {
    const std::size_t slash = std::min(location.find('/', scheme_end + 3), location.size());
    return {location.substr(0, slash), location.substr(std::min(slash + 1, location.size()))};
  }
  return {"file", fs::absolute(location).lexically_normal()};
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
