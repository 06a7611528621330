#pragma once

#include <memory>

#include "io/lookahead.h"

namespace floeline::io {

/// Passes every call on to another storage, for a subclass to change some.
class WrappedStorage : public DistantStorage {
 public:
  explicit WrappedStorage(std::shared_ptr<Storage> inner) : inner(std::move(inner)) {}

  std::shared_ptr<InputFile> open(const std::string& location) override { return inner->open(location); }
  std::unique_ptr<OutputFile> create(const std::string& location) override { return inner->create(location); }
  void remove(const std::string& location) override { inner->remove(location); }
  bool write_if_absent(const std::string& location, std::string_view bytes) override {
    return inner->write_if_absent(location, bytes);
  }
  void list(const std::string& folder, const std::function<void(const ListedFile&)>& visit) override {
    inner->list(folder, visit);
  }
  void open_soon(const std::string& location) override {
    if (auto* distant = dynamic_cast<DistantStorage*>(inner.get())) {
      distant->open_soon(location);
    }
  }

  const std::shared_ptr<Storage> inner;
};

}  // namespace floeline::io
