#pragma once

// How the columns of files meet those of a target, for loads and pipelines alike.

#include "sources/files/files_source.h"

namespace floeline::sources {

/// How the target reads files of that format, before what its query changes in that. The rows end with their take.
formats::FileOptions file_options_for(const ReadContext& reading, const TargetInfo& target, const FileFormat& format);

/// The files, in parts that lack the same columns, of their own and of `stored`. There is at least one part. JSON, and
/// files with no rows, lack nothing.
Batch batch_of(const std::shared_ptr<formats::FileRowSource>& files, std::span<const iceberg::Field> stored);

/// No rows, in these columns and then a take. Untyped ones are left out unless the query names them, so that no table
/// gains them.
Batch empty_batch(std::vector<iceberg::Field> shown, std::span<const std::string> added, const sql::OutputNames& names);

/// The batch with its files read once, so that every bad row is found, and found once.
Batch read_once(engine::Engine& engine, Batch batch, bool by_part);

/// Throws Config if TargetInfo::guesses_text_sequence().
void refuse_guessed_text_sequence(const TargetInfo& target, const formats::FileRowSource& files,
                                  std::span<const iceberg::Field> declared);

}  // namespace floeline::sources
