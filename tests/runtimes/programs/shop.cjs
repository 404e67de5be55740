// usage: node shop.cjs PORT
const fs = require("fs");
const http = require("http");

const journal = fs.openSync("journal", "w");

function checkout(request, response) {
  fs.fsyncSync(journal);
  response.end("1");
}

http.createServer(checkout).listen(Number(process.argv[2]), "127.0.0.1");
