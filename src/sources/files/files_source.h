#pragma once

#include "io/text_options.h"
#include "sources/files/file_changes.h"
#include "sources/source.h"

namespace floeline::sources {

/// How files are read, by a pipeline or a load.
struct FileFormat {
  io::TextOptions text;
  /// Declared types.
  std::vector<iceberg::Field> columns;
  bool quarantine_bad_rows = false;

  /// As Input::logic().
  [[nodiscard]] std::string logic() const;
};

struct FilesSettings {
  /// A relative pattern is taken from `folder`.
  std::string folder;
  std::string pattern;
  FileFormat format;
  std::optional<OnRewrite> on_rewrite;
  /// `on_delete: remove`
  bool removes_gone = false;
};

/// The files that match a pattern.
class FilesSource final : public Source {
 public:
  FilesSource(std::string name, FilesSettings settings, std::string place)
      : Source({.kind = "files", .unit = "file", .gives_batches = true, .withdraws_rows = settings.removes_gone},
               std::move(name), std::move(place)),
        settings(std::move(settings)) {}

  [[nodiscard]] std::string address() const override { return settings.pattern; }
  [[nodiscard]] std::vector<Dataset> lineage() const override;
  [[nodiscard]] std::unique_ptr<Input> open(ReadContext& reading, TargetInfoPtr target, Use use) const override;
  [[nodiscard]] Backlog backlog(ReadContext& reading, const StoredTarget& target,
                                const commit::Offset* offset) const override;
  [[nodiscard]] std::expected<RestoredOffset, std::string> restore(ReadContext& reading, const StoredTarget& target,
                                                                   const commit::Offset& offset) const override;
  [[nodiscard]] StandIn stand_in(const Context& context, const std::string& folder) const override;

  /// A file's path in the ledger is as the pattern spells it, so that a project can be moved or copied.
  [[nodiscard]] FileFinder finder(const Context& context, io::Storage& storage) const;
  /// Throws NotFound if the pattern is a URL whose folder holds no object, which is as near as a store has to none.
  void refuse_vanished_prefix(io::Storage& storage) const;

  const FilesSettings settings;
};

/// Of a path or a URL.
Dataset dataset_of_file(const std::string& location);

/// Writes a test's rows as a file in a new sub-folder, whose name sorts after the earlier ones. Gives its path.
std::string write_fixture_file(const std::string& folder, const config::FixtureRows& rows);

}  // namespace floeline::sources
