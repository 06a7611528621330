#pragma once

// Our storage as Arrow's file interfaces. Errors pass through Arrow intact: see exec::to_status().

#include <arrow/io/type_fwd.h>

#include "base/events.h"
#include "io/storage.h"

namespace floeline::data {

/// The file adds the bytes read from it to `events.data_bytes_read`.
std::shared_ptr<arrow::io::RandomAccessFile> as_arrow_input(std::shared_ptr<io::InputFile> file, Events& events);

/// Closing the stream does not finish the file, which must outlive it.
std::shared_ptr<arrow::io::OutputStream> as_arrow_output(io::OutputFile& file);

}  // namespace floeline::data
