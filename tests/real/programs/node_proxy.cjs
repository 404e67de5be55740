// usage: node node_proxy.cjs PORT BACKEND_PORT [CERTIFICATE]
//
// Passes on HTTP requests, over a pool of connections that all clients share.
const http = require("http");

const [port, backendPort] = process.argv.slice(2).map(Number);
const agent = new http.Agent({ keepAlive: true });

function serve(request, response) {
  const options = { agent, host: "127.0.0.1", port: backendPort, path: request.url };
  http.get(options, (reply) => {
    response.writeHead(reply.statusCode, reply.headers);
    reply.pipe(response);
  });
}

const pem = process.argv[4] && require("fs").readFileSync(process.argv[4]);
const server = pem ? require("https").createServer({ key: pem, cert: pem }, serve)
                   : http.createServer(serve);
server.keepAliveTimeout = 0;
server.listen(port, "127.0.0.1");
