#pragma once

// How the columns of files meet those of a target, for loads and pipelines alike.

#include "sources/input.h"

namespace floeline::sources {

/// The files in runs that lack the same columns, of their own and of `stored`. There is at least one part. JSON, and
/// files with no rows, lack nothing.
std::vector<Batch::Part> parts_of(const std::shared_ptr<formats::FileRowSource>& files,
                                  std::span<const iceberg::Field> stored);

/// Throws Config if TargetInfo::guesses_text_sequence().
void refuse_guessed_text_sequence(const TargetInfo& target, const formats::FileRowSource& files,
                                  std::span<const iceberg::Field> declared);

/// No rows, in the files' columns. Untyped ones are left out unless the query names them, so that no table gains them.
exec::RowSourcePtr no_rows_like(const formats::FileRowSource& files, const sql::OutputNames& names);

}  // namespace floeline::sources
