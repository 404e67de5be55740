// Makes functions and has them collected, so that their addresses are used again. The function
// made_N writes N bytes to a pipe, which is the standard output.
const fs = require("fs");

const pause = new Int32Array(new SharedArrayBuffer(4));

function round(first) {
  for (let size = first; size < first + 30; size++)
    new Function("fs", `return function made_${size}() { fs.writeSync(1, ".".repeat(${size})); }`)(fs)();
}

for (let first = 100; first < 250; first += 30) {
  round(first);
  Atomics.wait(pause, 0, 0, first < 160 ? 250 : 0);
  global.gc();
  global.gc();
}
