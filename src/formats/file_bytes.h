#pragma once

// What the bytes of a file say about its versions. Each of these throws Transient if the file is not as it was listed.

#include "formats/files.h"

namespace floeline::formats {

/// Of the file's first `length` bytes. The pieces of a large one are hashed on all threads.
Fingerprint content_fingerprint(const Context& context, io::Storage& storage, const FoundFile& file,
                                std::int64_t length);

/// Whether its first lines can be read without the rest. Not so for Parquet, a JSON array, compressed text, or bad
/// content.
bool can_be_cut_at_lines(const FoundFile& file, const FileOptions& options);

/// The length of the file, up to its `size`, without a last record that has no line end or an open quote yet. At least
/// `begin`. It is `size` where bytes cannot be cut at lines and, to spare a pass, for a file with no `begin` that ends
/// with a line end.
std::int64_t whole_records_length(const Context& context, const FoundFile& file, const FileOptions& options);

/// For a file that has grown from `begin` to `size`: whether the new bytes go on with the record or header that the
/// old ones ended in, as when "3" has become "34", or a quote that was open has closed. Also true if the old bytes
/// cannot be read by themselves (Parquet, a JSON array, a gzip member cut short).
bool continues_last_record(const Context& context, const FoundFile& file, const FileOptions& options);

}  // namespace floeline::formats
