#include "remote/base64.h"

#include <aws/core/utils/HashingUtils.h>

namespace floeline::remote {

std::string to_base64(std::string_view bytes) {
  return Aws::Utils::HashingUtils::Base64Encode({reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size()});
}

}  // namespace floeline::remote
