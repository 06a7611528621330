#pragma once

#include "data/index/index_search.h"
#include "data/scan/file_reader.h"

namespace floeline::data {

/// Those of `columns` that only the data file has.
std::vector<iceberg::Field> unknown_columns(const FoundRows& found, std::span<const iceberg::Field> columns);

/// As FileReader::read(), for a selection among the `found` rows, whose keys are taken from there. If nothing else is
/// wanted the file is not opened. The reader and `found` must outlive the stream.
exec::BatchStream read_found_rows(const Tuning& tuning, const FileReader& reader, const iceberg::DataFile& file,
                                  const FoundRows& found, std::vector<iceberg::Field> columns, RowSelection rows);

}  // namespace floeline::data
