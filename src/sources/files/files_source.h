#pragma once

#include "io/text_options.h"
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

/// The files that match a pattern. Each is taken once.
class FilesSource final : public Source {
 public:
  /// A relative pattern is taken from `folder`.
  FilesSource(std::string name, std::string folder, std::string pattern, FileFormat format, std::string place)
      : Source({.kind = "files", .unit = "file", .gives_batches = true, .can_give_all = true}, std::move(name),
               std::move(place)),
        format(std::move(format)),
        folder_(std::move(folder)),
        pattern_(std::move(pattern)) {}

  [[nodiscard]] std::string address() const override { return pattern_; }
  [[nodiscard]] std::vector<Dataset> lineage() const override;
  [[nodiscard]] std::unique_ptr<Input> open(ReadContext& reading, TargetInfoPtr target, Use use) const override;
  [[nodiscard]] Backlog backlog(ReadContext& reading, const iceberg::Table& target,
                                const commit::Offset* offset) const override;
  [[nodiscard]] std::expected<RestoredOffset, std::string> restore(ReadContext& reading, const iceberg::Table& target,
                                                                   const commit::Offset& offset) const override;
  [[nodiscard]] StandIn stand_in(const Context& context, const std::string& folder) const override;

  /// Sorted. A file of no bytes is passed over, since its writer may have only just created it.
  [[nodiscard]] std::vector<std::string> matching_files() const;

  const FileFormat format;

 private:
  std::string folder_;
  std::string pattern_;
};

/// Writes a test's rows as a file in a new sub-folder, whose name sorts after the earlier ones. Gives its path.
std::string write_fixture_file(const std::string& folder, const config::FixtureRows& rows);

}  // namespace floeline::sources
