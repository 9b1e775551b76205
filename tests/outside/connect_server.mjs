// A connect-node server for test_connect.py: node connect_server.mjs DESCRIPTORS h1|h2 [KEY CERT]
import { readFileSync } from "node:fs";
import http from "node:http";
import http2 from "node:http2";
import { createRequire } from "node:module";

const require = createRequire(new URL("../../target/tools/", import.meta.url));
const { createFileRegistry, fromBinary } = require("@bufbuild/protobuf");
const { FileDescriptorSetSchema } = require("@bufbuild/protobuf/wkt");
const { ConnectError } = require("@connectrpc/connect");
const { connectNodeAdapter } = require("@connectrpc/connect-node");

const [descriptors, version, key, cert] = process.argv.slice(2);
const registry = createFileRegistry(fromBinary(FileDescriptorSetSchema, readFileSync(descriptors)));

function throwRequestedError({ code }) {
  if (code) throw new ConnectError("as asked: é", code, { "x-trailer": "1" });
}

const adapter = connectNodeAdapter({
  compressMinBytes: 0,
  requireConnectProtocolHeader: true,
  routes: (router) =>
    router.service(registry.getService("demo.Echo"), {
      say(request, context) {
        throwRequestedError(request);
        return { text: request.text, http: context.requestHeader.get("x-http") };
      },
      async *repeat(request, context) {
        const http = context.requestHeader.get("x-http");
        for (let index = 1; index <= request.count; index++) yield { text: request.text, http, index };
        throwRequestedError(request);
      },
    }),
});

function handleRequest(request, response) {
  request.headers["x-http"] = request.httpVersion;
  adapter(request, response);
}

const server = key
  ? http2.createSecureServer({ key: readFileSync(key), cert: readFileSync(cert), allowHTTP1: true }, handleRequest)
  : (version === "h2" ? http2 : http).createServer(handleRequest);
server.listen(0, "127.0.0.1", () => console.log(`${key ? "https" : "http"}://127.0.0.1:${server.address().port}`));
