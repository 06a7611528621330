#include "io/read_only_storage.h"

#include "io/wrapped_storage.h"

namespace floeline::io {
namespace {

class ReadOnlyStorage final : public WrappedStorage {
 public:
  ReadOnlyStorage(std::shared_ptr<Storage> storage, Error refusal)
      : WrappedStorage(std::move(storage)), refusal_(std::move(refusal)) {}

  std::unique_ptr<OutputFile> create(const std::string& /*location*/) override { throw Error(refusal_); }
  void remove(const std::string& /*location*/) override { throw Error(refusal_); }
  bool write_if_absent(const std::string& /*location*/, std::string_view /*bytes*/) override { throw Error(refusal_); }

 private:
  Error refusal_;
};

}  // namespace

std::shared_ptr<Storage> read_only(std::shared_ptr<Storage> storage, Error refusal) {
  return std::make_shared<ReadOnlyStorage>(std::move(storage), std::move(refusal));
}

}  // namespace floeline::io
