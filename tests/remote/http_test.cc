#include "remote/http.h"

#include "remote/base64.h"
#include "remote/scripted_server.h"
#include "remote/url.h"

namespace floeline::remote {
namespace {

using test::ScriptedServer;

class Http : public ::testing::Test {
 protected:
  static constexpr auto reply = [](const auto&... parts) { return ScriptedServer::reply(parts...); };

  /// How long the request waited between tries.
  std::int64_t waited_ms(const HttpRequest& request) {
    const std::int64_t start_ms = world.clock.now_ms();
    client.send(request);
    return world.clock.now_ms() - start_ms;
  }

  test::World world;
  HttpClient client{world.context, {.max_response_bytes = 100}};
};

TEST_F(Http, SendsRequestsAsTheyAreOverOneConnection) {
  ScriptedServer server({reply(200, "first", "ETag: x\r\n"), reply(404, "second")});
  std::atomic<std::int64_t> tries = 0;
  const HttpResponse first =
      client.send({.method = "PUT", .url = server.url + "/a/../%2F?b=+", .headers = {{"x-empty", ""}}, .body = "abc"},
                  {.tries = &tries});
  EXPECT_EQ(first.body, "first");
  EXPECT_EQ(first.headers.at("etag"), "x");
  EXPECT_EQ(client.send({.url = server.url}).status, 404);
  EXPECT_THAT(server.requests()[0], ::testing::StartsWith("PUT /a/../%2F?b=+ HTTP/1.1"));
  EXPECT_THAT(server.requests()[0], ::testing::HasSubstr("x-empty:\r\n"));
  EXPECT_FALSE(to_lower(server.requests()[0]).contains("content-type"));
  EXPECT_EQ(server.connections, 1);
  EXPECT_EQ(tries, 1);
  EXPECT_EQ(world.events.traffic.bytes_sent, 3);
  EXPECT_EQ(world.events.traffic.bytes_received, 11);
}

TEST_F(Http, RetriesWhatPassesAndAuthorizesEachTry) {
  ScriptedServer server({reply(503), "<close>", "HTTP/1.1 200 X\r\ncontent-length: 9\r\n\r\nhalf<close>", reply(429),
                         reply(200, "whole")});
  int number = 0;
  const auto authorize = [&](HttpRequest& request) { request.headers.emplace("x-try", std::to_string(++number)); };
  const HttpResponse response = client.send({.url = server.url}, {.authorize = authorize});
  EXPECT_EQ(response.body, "whole");
  EXPECT_EQ(response.earlier_tries, 4);
  EXPECT_THAT(server.requests().back(), ::testing::HasSubstr("x-try: 5"));
  EXPECT_EQ(world.events.traffic.retries, 4);
}

TEST_F(Http, NeverResendsUnaskedWhenAReusedConnectionCloses) {
  ScriptedServer server({reply(200), "<close>", reply(409)});
  client.send({.url = server.url});
  const HttpResponse response = client.send({.method = "POST", .url = server.url, .body = "commit"},
                                            {.should_retry = [](const HttpResponse&) { return false; }});
  EXPECT_EQ(response.status, 0);
  EXPECT_FALSE(response.was_not_sent);
  EXPECT_EQ(server.requests().size(), 2);
}

TEST_F(Http, RetriesAStalledTransfer) {
  ScriptedServer server({"HTTP/1.1 200 X\r\ncontent-length: 9\r\n\r\nhalf", reply(200, "whole")});
  EXPECT_EQ(HttpClient(world.context, {.stall_timeout_ms = 200}).send({.url = server.url}).body, "whole");
}

TEST_F(Http, GivesUpSoonOnlyOnAServerThatNeverAnswered) {
  const ScriptedServer absent({});
  EXPECT_LT(waited_ms({.url = absent.url}), 3'000);
  const HttpResponse refused = client.send({.url = absent.url});
  EXPECT_TRUE(refused.was_not_sent);
  EXPECT_EQ(refused.earlier_tries, 0);

  const ScriptedServer failing({reply(200), "<close>"});
  client.send({.url = failing.url});
  EXPECT_GT(waited_ms({.url = failing.url}), 50'000);
  EXPECT_LT(waited_ms({.url = failing.url}), 3'000);
}

TEST_F(Http, WaitsForAFailingServerOnceUntilItRecovers) {
  const std::string busy = reply(503, "", "Retry-After: 30\r\n");
  const ScriptedServer server({busy, busy, busy, busy, busy, reply(200), busy, busy, reply(200)});
  EXPECT_GT(waited_ms({.url = server.url}), 50'000);
  EXPECT_LT(waited_ms({.url = server.url}), 3'000);
  EXPECT_EQ(client.send({.url = server.url}).status, 200);
  EXPECT_EQ(client.send({.url = server.url}).status, 200);
}

TEST_F(Http, HonoursRetryAfter) {
  const ScriptedServer server({reply(429, "", "Retry-After: 7\r\n"), reply(200)});
  EXPECT_GE(waited_ms({.url = server.url}), 7'000);
}

TEST_F(Http, StopsWhileItWaitsForAReply) {
  ScriptedServer server({reply(200), "", reply(204)});
  client.send({.url = server.url});
  const std::jthread stopper([&] {
    while (server.requests().size() < 2) {
      std::this_thread::yield();
    }
    world.stop_requested = true;
  });
  EXPECT_TRUE(test::fails_with(ErrorKind::Interrupted, "signal", [&] { client.send({.url = server.url}); }));
  EXPECT_EQ(client.send({.url = server.url}, {.is_cleanup = true}).status, 204);
}

TEST_F(Http, FollowsNoRedirectAndTakesNoEndlessReply) {
  ScriptedServer server({reply(307, "", "Location: /elsewhere\r\n"), reply(200, std::string(101, 'x'))});
  EXPECT_EQ(client.send({.url = server.url}).status, 307);
  EXPECT_THAT(client.send({.url = server.url}).failure, ::testing::HasSubstr("limit"));
  EXPECT_EQ(server.requests().size(), 2);
}

TEST_F(Http, RefusesALineBreakInAHeader) {
  ScriptedServer server({reply(200)});
  EXPECT_TRUE(test::fails_with(ErrorKind::Config, "'authorization'", [&] {
    client.send({.url = server.url, .headers = {{"authorization", "Bearer token\n"}}});
  }));
  EXPECT_EQ(server.connections, 0);
}

TEST(Url, DecodesWhatItEncodes) {
  for (int byte = 0; byte < 256; ++byte) {
    const std::string text = {'%', static_cast<char>(byte)};
    EXPECT_EQ(percent_decode(percent_encode(text)), text);
  }
  EXPECT_EQ(percent_decode("%4 %zz %-1 %4"), "%4 %zz %-1 %4");
  EXPECT_EQ(percent_decode(std::string_view("abc").substr(0, 0)), "");
  EXPECT_EQ(percent_encode("a-._~ /:é", "/"), "a-._~%20/%3A%C3%A9");
}

TEST(Url, GivesItsSchemeAndHost) {
  for (const auto& [url, scheme, host] :
       {std::tuple{"https://user:secret@store.test:443/a?b", "https", "store.test:443"},
        {"http://[::1]:9000", "http", "[::1]:9000"},
        {"s3://a_b--table-s3/c d/é", "s3", "a_b--table-s3"},
        {"store.test:9000", "", ""},
        {"http:/store.test", "", ""},
        {"http:///api", "", ""}}) {
    EXPECT_EQ(split_url(url).scheme, scheme) << url;
    EXPECT_EQ(split_url(url).host, host) << url;
  }
}

TEST(Base64, PadsItsLastGroup) {
  EXPECT_EQ(to_base64(""), "");
  EXPECT_EQ(to_base64("f"), "Zg==");
  EXPECT_EQ(to_base64({"\0\xFB\xFF\xFF\0", 5}), "APv//wA=");
}

}  // namespace
}  // namespace floeline::remote
