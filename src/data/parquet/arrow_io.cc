#include "data/parquet/arrow_io.h"

#include <algorithm>

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>

#include "exec/arrow_status.h"

namespace floeline::data {
namespace {

template <typename Action>
arrow::Status as_status(const Action& action) {
  try {
    action();
    return arrow::Status::OK();
  } catch (...) {
    return exec::to_status(current_error());
  }
}

class Input final : public arrow::io::RandomAccessFile {
 public:
  Input(std::shared_ptr<io::InputFile> file, Events& events) : file_(std::move(file)), events_(events) {}

  arrow::Status Close() override {
    closed_ = true;
    return arrow::Status::OK();
  }
  [[nodiscard]] bool closed() const override { return closed_; }
  arrow::Result<std::int64_t> GetSize() override { return file_->size(); }
  [[nodiscard]] arrow::Result<std::int64_t> Tell() const override { return position_; }
  arrow::Status Seek(std::int64_t position) override {
    position_ = position;
    return arrow::Status::OK();
  }

  arrow::Result<std::int64_t> Read(std::int64_t length, void* out) override {
    ARROW_ASSIGN_OR_RAISE(length, ReadAt(position_, length, out));
    position_ += length;
    return length;
  }

  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(std::int64_t length) override {
    ARROW_ASSIGN_OR_RAISE(auto buffer, ReadAt(position_, length));
    position_ += buffer->size();
    return buffer;
  }

  arrow::Result<std::int64_t> ReadAt(std::int64_t offset, std::int64_t length, void* out) override {
    ARROW_ASSIGN_OR_RAISE(length, available(offset, length));
    if (length > 0) {
      ARROW_RETURN_NOT_OK(as_status([&] {
        events_.count_data_read(length);
        file_->read_at(offset, std::span(static_cast<char*>(out), length));
      }));
    }
    return length;
  }

  arrow::Result<std::shared_ptr<arrow::Buffer>> ReadAt(std::int64_t offset, std::int64_t length) override {
    ARROW_ASSIGN_OR_RAISE(length, available(offset, length));
    ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Buffer> buffer, arrow::AllocateBuffer(length));
    ARROW_RETURN_NOT_OK(ReadAt(offset, length, buffer->mutable_data()));
    return buffer;
  }

 private:
  /// Arrow expects a read past the end to come back short.
  [[nodiscard]] arrow::Result<std::int64_t> available(std::int64_t offset, std::int64_t length) const {
    if (offset < 0 || length < 0) {
      return arrow::Status::Invalid("A byte range is negative");
    }
    return std::clamp(file_->size() - offset, std::int64_t{0}, length);
  }

  std::shared_ptr<io::InputFile> file_;
  Events& events_;
  std::int64_t position_ = 0;
  bool closed_ = false;
};

class Output final : public arrow::io::OutputStream {
 public:
  explicit Output(io::OutputFile& file) : file_(file) {}

  arrow::Status Close() override {
    closed_ = true;
    return arrow::Status::OK();
  }
  [[nodiscard]] bool closed() const override { return closed_; }
  [[nodiscard]] arrow::Result<std::int64_t> Tell() const override { return file_.size(); }

  arrow::Status Write(const void* bytes, std::int64_t length) override {
    if (closed_) {
      return arrow::Status::Invalid("The file is closed");
    }
    return as_status([&] { file_.write(std::string_view(static_cast<const char*>(bytes), length)); });
  }

 private:
  io::OutputFile& file_;
  bool closed_ = false;
};

}  // namespace

std::shared_ptr<arrow::io::RandomAccessFile> as_arrow_input(std::shared_ptr<io::InputFile> file, Events& events) {
  return std::make_shared<Input>(std::move(file), events);
}

std::shared_ptr<arrow::io::OutputStream> as_arrow_output(io::OutputFile& file) {
  return std::make_shared<Output>(file);
}

}  // namespace floeline::data
