// usage: node node_proxy.cjs PORT BACKEND_PORT
//
// Passes on HTTP requests, over a pool of connections that all clients share.
const http = require("http");

const [port, backendPort] = process.argv.slice(2).map(Number);
const agent = new http.Agent({ keepAlive: true });

const server = http.createServer((request, response) => {
  const options = { agent, host: "127.0.0.1", port: backendPort, path: request.url };
  http.get(options, (reply) => {
    response.writeHead(reply.statusCode, reply.headers);
    reply.pipe(response);
  });
});
server.keepAliveTimeout = 0;
server.listen(port, "127.0.0.1");
