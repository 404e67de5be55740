// Runs one query on a trace in Perfetto's trace processor, which is built for a browser's worker.
// usage: node trace_processor.js FOLDER TRACE QUERY
// FOLDER has engine_bundle.js and trace_processor.wasm. The query gives one text, which is printed.
'use strict';

const fs = require('fs');
const path = require('path');

const [folder, trace, query] = process.argv.slice(2);

// From Perfetto's trace_processor.proto.
const STREAM_MESSAGE = 1;
const RPC = {seq: 1, request: 2, appendTraceData: 101, queryArgs: 103, appendResult: 201,
    queryResult: 203};
const METHOD = {append: 1, finalize: 2, query: 3};
const QUERY_SQL = 1, APPEND_ERROR = 2, RESULT_ERROR = 2, RESULT_BATCH = 3, BATCH_STRINGS = 5;

function varint(number) {
    return number < 128 ? [number] : [number % 128 + 128, ...varint(Math.floor(number / 128))];
}

function field(number, value) {
    if (typeof value === 'number')
        return Buffer.from([...varint(number * 8), ...varint(value)]);
    return Buffer.concat([Buffer.from([...varint(number * 8 + 2), ...varint(value.length)]), value]);
}

// The contents of the fields with that number. The replies have only numbers and bytes.
function fields(message, number) {
    const found = [];
    let at = 0;
    function readVarint() {
        const byte = message[at++];
        return byte < 128 ? byte : byte - 128 + 128 * readVarint();
    }
    while (at < message.length) {
        const tag = readVarint(), value = readVarint();
        if (tag === number * 8 + 2)
            found.push(message.subarray(at, at + value));
        at += tag % 8 === 2 ? value : 0;
    }
    return found;
}

function nested(message, ...numbers) {
    return Buffer.concat(numbers.reduce((messages, number) =>
        messages.flatMap(outer => fields(outer, number)), [message]));
}

function startWorker(port) {
    globalThis.self = {location: {href: ''}};
    globalThis.importScripts = () => {};
    globalThis.XMLHttpRequest = class {
        open(_, name) {
            this.response = fs.readFileSync(path.join(folder, name));
        }
        send() {}
    };
    require('vm').runInThisContext(fs.readFileSync(path.join(folder, 'engine_bundle.js'), 'utf8'));
    globalThis.self.onmessage({data: port});
}

function main(port, replies) {
    let sequence = 0;
    function call(method, ...more) {
        const request = Buffer.concat([field(RPC.seq, sequence++), field(RPC.request, method), ...more]);
        port.onmessage({data: field(STREAM_MESSAGE, request)});
    }
    const bytes = fs.readFileSync(trace), PIECE = 1 << 24;
    for (let at = 0; at < bytes.length; at += PIECE)
        call(METHOD.append, field(RPC.appendTraceData, bytes.subarray(at, at + PIECE)));
    call(METHOD.finalize);
    call(METHOD.query, field(RPC.queryArgs, field(QUERY_SQL, Buffer.from(query))));

    const stream = Buffer.concat(replies);
    const errors = nested(stream, STREAM_MESSAGE, RPC.appendResult, APPEND_ERROR).toString() +
        nested(stream, STREAM_MESSAGE, RPC.queryResult, RESULT_ERROR).toString();
    if (errors)
        throw new Error(errors);
    const cells = nested(stream, STREAM_MESSAGE, RPC.queryResult, RESULT_BATCH, BATCH_STRINGS);
    process.stdout.write(cells.subarray(0, cells.indexOf(0)));
}

const replies = [], port = {postMessage: reply => replies.push(reply)};
startWorker(port);
setImmediate(() => main(port, replies));
