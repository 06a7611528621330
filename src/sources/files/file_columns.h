#pragma once

// How the columns of files meet those of a target, for loads and pipelines alike.

#include "formats/files.h"
#include "pipeline/table/target_table.h"

namespace floeline::pipeline {

/// How to read files whose columns go into the target as they are.
formats::FileOptions file_options_for(const TargetTable& target, std::span<const std::string> identifier,
                                      std::vector<iceberg::Field> declared);

/// Consecutive files that lack the same columns.
struct FilePart {
  exec::RowSourcePtr rows;
  /// Those of the source's columns that its files have not, and of `stored` that the source has not. JSON lacks none.
  std::vector<std::string> lacked;
  /// Whether its files name their columns.
  bool has_header = false;
};

/// At least one. Files with no rows lack nothing.
std::vector<FilePart> parts_of(const std::shared_ptr<formats::FileRowSource>& files,
                               std::span<const iceberg::Field> stored);

/// Throws Config if the sequence column is new, and text only because its values show no other type.
void refuse_guessed_text_sequence(const TargetTable& target, const formats::FileRowSource& files,
                                  std::span<const iceberg::Field> declared);

/// Says why files with no rows leave the target as it is.
void tell_of_no_rows(const Context& context, const TargetTable& target);

/// Warns of those of the files' untyped columns that the shaped target is about to store as strings.
void warn_of_untyped(const Context& context, const TargetTable& target, std::span<const std::string> untyped);

/// No rows, in the files' columns. Untyped ones are left out unless they are needed, so that no table gains them.
exec::RowSourcePtr no_rows_like(const formats::FileRowSource& files,
                                const std::function<bool(const std::string&)>& is_needed);

}  // namespace floeline::pipeline
