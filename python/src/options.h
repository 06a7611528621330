#pragma once

// The API's options from Python's keyword arguments, which floeline/_options.py has made plain. Each needs the GIL.

#include <nanobind/nanobind.h>

#include "floeline/options.h"

namespace floeline::python {

// Text comes as bytes, since a file's name need not be UTF-8.
void read(nanobind::handle value, std::string& text);
void read(nanobind::handle value, Names& names);

void read(nanobind::handle keywords, SessionOptions& options);
void read(nanobind::handle keywords, Pipelines& pipelines);
void read(nanobind::handle keywords, PlanOptions& options);
void read(nanobind::handle keywords, RunOptions& options);
void read(nanobind::handle keywords, LoadOptions& options);
void read(nanobind::handle keywords, QueryOptions& options);
void read(nanobind::handle keywords, SyncOptions& options);
void read(nanobind::handle keywords, WriteOptions& options);
void read(nanobind::handle keywords, ViewOptions& options);
void read(nanobind::handle keywords, ScanOptions& options);
void read(nanobind::handle keywords, ChangesOptions& options);
void read(nanobind::handle keywords, MaintainOptions& options);
void read(nanobind::handle keywords, AlterOptions& options);
void read(nanobind::handle keywords, DropOptions& options);
void read(nanobind::handle keywords, EraseOptions& options);
void read(nanobind::handle keywords, Comments& comments);
void read(nanobind::handle rows, std::shared_ptr<arrow::RecordBatchReader>& reader);

template <typename Value>
void read(nanobind::handle value, std::optional<Value>& maybe) {
  if (!value.is_none()) {
    read(value, maybe.emplace());
  }
}

}  // namespace floeline::python
