#include "api/rows.h"

#include <atomic>

#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>

#include "base/text.h"
#include "bridge.h"
#include "exec/arrow_status.h"

namespace floeline::python {
namespace {

constexpr const char* kStreamCapsule = "arrow_array_stream";
constexpr const char* kSchemaCapsule = "arrow_schema";

/// Some libraries ask for a stream just to see its schema, so many may exist. The first to be read gets the rows.
class OnceReader final : public arrow::RecordBatchReader {
 public:
  struct Shared {
    exec::RowStream rows;
    std::atomic<bool> is_taken = false;
  };

  explicit OnceReader(std::shared_ptr<Shared> shared) : shared_(std::move(shared)) {}

  [[nodiscard]] exec::SchemaPtr schema() const override { return shared_->rows.schema; }

  arrow::Status ReadNext(exec::Batch* batch) override {
    if (!has_taken_ && shared_->is_taken.exchange(true)) {
      return arrow::Status::Invalid("These rows have been read already. To read them twice, keep pyarrow.table(rows).");
    }
    has_taken_ = true;
    try {
      *batch = batches() ? batches()() : nullptr;
      if (*batch == nullptr) {
        // Destroying the stream ends its threads and connections.
        batches() = nullptr;
      }
      return arrow::Status::OK();
    } catch (...) {
      return exec::to_status(current_error());
    }
  }

 private:
  exec::BatchStream& batches() { return shared_->rows.batches; }

  std::shared_ptr<Shared> shared_;
  bool has_taken_ = false;
};

struct BoundRows {
  std::shared_ptr<OnceReader::Shared> shared;
};

template <typename Exported>
nb::capsule capsule_of(std::unique_ptr<Exported> exported, const char* name) {
  return nb::capsule(exported.release(), name, [](void* pointer) noexcept {
    const std::unique_ptr<Exported> owned(static_cast<Exported*>(pointer));
    if (owned->release != nullptr) {
      owned->release(owned.get());
    }
  });
}

nb::capsule export_stream(const BoundRows& rows, nb::handle /*requested_schema*/) {
  auto stream = std::make_unique<ArrowArrayStream>();
  exec::check(arrow::ExportRecordBatchReader(std::make_shared<OnceReader>(rows.shared), stream.get()));
  return capsule_of(std::move(stream), kStreamCapsule);
}

nb::capsule export_schema(const BoundRows& rows) {
  auto schema = std::make_unique<ArrowSchema>();
  exec::check(arrow::ExportSchema(*rows.shared->rows.schema, schema.get()));
  return capsule_of(std::move(schema), kSchemaCapsule);
}

/// Unlike a library that reads the stream, it raises our own exceptions.
nb::object read_all(const BoundRows& rows) {
  exec::RowStream whole;
  {
    const nb::gil_scoped_release released;
    exec::RowStream stream = api::stream_of(std::make_shared<OnceReader>(rows.shared));
    whole = api::stream_of(api::table_of(stream));
  }
  return nb::module_::import_("pyarrow").attr("table")(to_python(std::move(whole)));
}

Error unreadable(const arrow::Status& status, const std::string& origin) {
  // pyarrow appends the whole traceback to an exception's message, so that is cut off.
  const std::string text = status.message().substr(0, status.message().find(". Detail: Python exception"));
  return {text.contains("KeyboardInterrupt") ? ErrorKind::Interrupted : ErrorKind::Input,
          "Cannot read the rows of {}: {}", origin, printable(text, 600)};
}

}  // namespace

nb::object to_python(exec::RowStream rows) {
  return nb::cast(BoundRows{std::make_shared<OnceReader::Shared>(std::move(rows))});
}

exec::RowStream from_python(nb::handle rows, const std::string& origin) {
  const nb::object capsule = rows.attr("__arrow_c_stream__")();
  auto* stream = static_cast<ArrowArrayStream*>(PyCapsule_GetPointer(capsule.ptr(), kStreamCapsule));
  if (stream == nullptr) {
    throw nb::python_error();
  }
  // Keep the Python object alive, since a relation or a lazy frame may need it while its stream is read.
  SharedObject owner = share(nb::borrow(rows));
  const nb::gil_scoped_release released;
  const auto imported = arrow::ImportRecordBatchReader(stream);
  if (!imported.ok()) {
    throw unreadable(imported.status(), origin);
  }
  struct Reading {
    SharedObject owner;
    std::shared_ptr<arrow::RecordBatchReader> reader;
    std::string origin;

    exec::Batch operator()() const {
      exec::Batch batch;
      do {
        if (const arrow::Status status = reader->ReadNext(&batch); !status.ok()) {
          throw unreadable(status, origin);
        }
      } while (batch && batch->num_rows() == 0);
      return batch;
    }
  };
  return {.schema = (*imported)->schema(),
          .batches = Reading{.owner = std::move(owner), .reader = *imported, .origin = origin}};
}

void bind_rows(nb::module_& module) {
  nb::class_<BoundRows>(module, "Rows", "A stream of Arrow rows, which can be read once.")
      .def("__arrow_c_stream__", export_stream, nb::arg("requested_schema").none() = nb::none())
      .def("read_all", read_all)
      .def("__arrow_c_schema__", export_schema);
}

}  // namespace floeline::python
