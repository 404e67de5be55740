// Makes functions and has them collected, so that their addresses are used again. The function
// made_N writes N bytes to a pipe, which is the standard output. Those from 70 to 99 come before
// any collection and are kept, so they alone ever have their addresses.
const fs = require("fs");

const pause = new Int32Array(new SharedArrayBuffer(4));

function round(first) {
  return Array.from({length: 30}, (_, index) => {
    const size = first + index;
    const made = new Function("fs", `return function made_${size}() { fs.writeSync(1, ".".repeat(${size})); }`)(fs);
    made();
    return made;
  });
}

global.kept = round(70);
for (let first = 100; first < 250; first += 30) {
  round(first);
  Atomics.wait(pause, 0, 0, first < 160 ? 250 : 0);
  global.gc();
  global.gc();
}
